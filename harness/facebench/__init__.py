"""A plugin-based evaluation harness for face recognition."""

import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Code that changed on disk after this moment may differ from the code in memory.
IMPORTED_AT = time.time()

if TYPE_CHECKING:
    from facebench.contracts.abilities import Basis as Basis
    from facebench.contracts.arrays import Array as Array
    from facebench.contracts.datasets import Dataset as Dataset
    from facebench.contracts.datasets import Faces as Faces
    from facebench.contracts.datasets import Origin as Origin
    from facebench.contracts.detectors import Detector as Detector
    from facebench.contracts.detectors import Finder as Finder
    from facebench.contracts.detectors import Scenes as Scenes
    from facebench.contracts.draws import Draws as Draws
    from facebench.contracts.embedding import Embedder as Embedder
    from facebench.contracts.embedding import Projection as Projection
    from facebench.contracts.exporters import Exporter as Exporter
    from facebench.contracts.parameters import Size as Size
    from facebench.contracts.parameters import parameter as parameter
    from facebench.contracts.protocols import Census as Census
    from facebench.contracts.protocols import Fold as Fold
    from facebench.contracts.protocols import Protocol as Protocol
    from facebench.contracts.protocols import Training as Training
    from facebench.contracts.recognizers import Gallery as Gallery
    from facebench.contracts.recognizers import Model as Model
    from facebench.contracts.recognizers import Recognizer as Recognizer
    from facebench.contracts.steps import Perturbation as Perturbation
    from facebench.contracts.steps import Preprocessor as Preprocessor
    from facebench.errors import InputError as InputError
    from facebench.errors import Skip as Skip
    from facebench.registry.hooks import hookimpl as hookimpl
    from facebench.results.base import Results as Results
    from facebench.workflows.align import align as align
    from facebench.workflows.basis import basis as basis
    from facebench.workflows.conformance import assert_conforms as assert_conforms
    from facebench.workflows.detect import detect as detect
    from facebench.workflows.enroll import enroll as enroll
    from facebench.workflows.export import load as load
    from facebench.workflows.find import find as find
    from facebench.workflows.identify import identify as identify
    from facebench.workflows.morph import morph as morph
    from facebench.workflows.preview import preview as preview
    from facebench.workflows.reconstruct import reconstruct as reconstruct
    from facebench.workflows.run import run as run
    from facebench.workflows.survey import check_data as check_data
    from facebench.workflows.verify import verify as verify

# Imported on first use, so that `facebench --help` does not wait for NumPy.
_EXPORTS = {
    "contracts.abilities": "Basis",
    "contracts.arrays": "Array",
    "contracts.datasets": "Dataset Faces Origin",
    "contracts.detectors": "Detector Finder Scenes",
    "contracts.draws": "Draws",
    "contracts.embedding": "Embedder Projection",
    "contracts.exporters": "Exporter",
    "contracts.parameters": "Size parameter",
    "contracts.protocols": "Census Fold Protocol Training",
    "contracts.recognizers": "Gallery Model Recognizer",
    "contracts.steps": "Perturbation Preprocessor",
    "errors": "InputError Skip",
    "registry.hooks": "hookimpl",
    "results.base": "Results",
    "workflows.align": "align",
    "workflows.basis": "basis",
    "workflows.conformance": "assert_conforms",
    "workflows.detect": "detect",
    "workflows.enroll": "enroll",
    "workflows.export": "load",
    "workflows.find": "find",
    "workflows.identify": "identify",
    "workflows.morph": "morph",
    "workflows.preview": "preview",
    "workflows.reconstruct": "reconstruct",
    "workflows.run": "run",
    "workflows.survey": "check_data",
    "workflows.verify": "verify",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'facebench' has no attribute {name!r}")
        return getattr(import_module(f"facebench.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__

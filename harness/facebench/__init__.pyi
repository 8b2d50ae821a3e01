# `lazy_loader` reads these lines, and imports each name on first use.
from .contracts.abilities import Basis as Basis
from .contracts.arrays import Array as Array
from .contracts.datasets import Dataset as Dataset
from .contracts.datasets import Faces as Faces
from .contracts.datasets import Origin as Origin
from .contracts.detectors import Detector as Detector
from .contracts.detectors import Finder as Finder
from .contracts.detectors import Scenes as Scenes
from .contracts.draws import Draws as Draws
from .contracts.embedding import Embedder as Embedder
from .contracts.embedding import Projection as Projection
from .contracts.exporters import Exporter as Exporter
from .contracts.frames import Frame as Frame
from .contracts.parameters import Size as Size
from .contracts.parameters import parameter as parameter
from .contracts.protocols import Census as Census
from .contracts.protocols import Fold as Fold
from .contracts.protocols import Protocol as Protocol
from .contracts.protocols import Training as Training
from .contracts.recognizers import Gallery as Gallery
from .contracts.recognizers import Model as Model
from .contracts.recognizers import Recognizer as Recognizer
from .contracts.steps import Perturbation as Perturbation
from .contracts.steps import Preprocessor as Preprocessor
from .errors import InputError as InputError
from .errors import Skip as Skip
from .registry.hooks import hookimpl as hookimpl
from .views.results import Results as Results
from .workflows.align import align as align
from .workflows.basis import basis as basis
from .workflows.compare import detect as detect
from .workflows.compare import run as run
from .workflows.compare import verify as verify
from .workflows.conformance import assert_conforms as assert_conforms
from .workflows.enroll import enroll as enroll
from .workflows.export import load as load
from .workflows.find import find as find
from .workflows.identify import identify as identify
from .workflows.morph import morph as morph
from .workflows.preview import preview as preview
from .workflows.reconstruct import reconstruct as reconstruct
from .workflows.survey import check_data as check_data

__version__: str
IMPORTED_AT: float

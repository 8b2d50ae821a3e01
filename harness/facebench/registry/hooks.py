"""The hooks. Each returns a mapping from name to class, or to "module:Class" to defer import."""

from collections.abc import Mapping
from typing import Protocol

import pluggy

hookspec = pluggy.HookspecMarker("facebench")
hookimpl = pluggy.HookimplMarker("facebench")

Offer = Mapping[str, type | str]


class Hooks(Protocol):
    @hookspec
    def facebench_datasets(self) -> Offer:
        """Sources of faces: subclasses of `facebench.Dataset`."""

    @hookspec
    def facebench_recognizers(self) -> Offer:
        """Methods to compare: subclasses of `facebench.Recognizer` or `facebench.Embedder`."""

    @hookspec
    def facebench_perturbations(self) -> Offer:
        """Damage done to probes: subclasses of `facebench.Perturbation`."""

    @hookspec
    def facebench_detectors(self) -> Offer:
        """Face finders: subclasses of `facebench.Detector`."""

    @hookspec
    def facebench_preprocessors(self) -> Offer:
        """Steps applied to every image: subclasses of `facebench.Preprocessor`."""

    @hookspec
    def facebench_protocols(self) -> Offer:
        """Ways to split a dataset: subclasses of `facebench.Protocol`."""

    @hookspec
    def facebench_exporters(self) -> Offer:
        """Output formats: subclasses of `facebench.Exporter`."""

"""Running detectors over scenes. A photograph is read and perturbed once for all of them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

from facebench.contracts.arrays import Array
from facebench.engine.detection.perturbing import Scene, perturbed
from facebench.engine.detection.scenes import SceneSet
from facebench.engine.detection.search import FaceSizes, Search, fit, load_crops
from facebench.errors import InputError, PluginError, Skip
from facebench.metrics.detection import as_boxes, match
from facebench.registry.specs import Chain, Spec, chain_label
from facebench.results.base import Status
from facebench.results.detection.comparison import DetectionCell, Searched


@dataclass(frozen=True)
class Trial:
    detectors: Sequence[Spec]
    scenes: Sequence[Spec]
    faces: Sequence[Spec]
    perturb: Sequence[Chain]
    sizes: FaceSizes
    seed: int


@dataclass
class _Work:
    """A cell in the making."""

    labels: dict[str, str]
    search: Search | None = None
    status: Status = "ok"
    reason: str = ""
    searched: list[Searched] = field(default_factory=list)


def measure(trial: Trial, progress: Callable[[int, int], None] | None) -> list[DetectionCell]:
    sets = [SceneSet(spec, trial.seed) for spec in trial.scenes]
    crops = [(faces, load_crops(faces)) for faces in trial.faces]
    fitted = [_fitted(x, faces, own) for faces, own in crops for x in trial.detectors]
    done, total = 0, len(trial.perturb) * sum(len(each.photos.names) for each in sets)
    cells = []
    for scenes, chain in product(sets, trial.perturb):
        works = [replace(work, searched=[]) for work in fitted]
        for at in range(len(scenes.photos.names)):
            if going := [work for work in works if work.status == "ok"]:
                original = scenes.scene(at)
                with _stopping(going):
                    scene = perturbed(chain, original, at, trial.seed)
                    for work in going:
                        _search(work, scene, trial.sizes)
            done += 1
            if progress:
                progress(done, total)
        cells += [_cell(work, scenes, chain) for work in works]
    return cells


def _fitted(detector: Spec, faces: Spec, crops: Sequence[Array]) -> _Work:
    work = _Work({"faces": faces.label, "detector": detector.label})
    with _stopping([work]):
        work.search = fit(detector, crops)
    return work


def _search(work: _Work, scene: Scene, sizes: FaceSizes) -> None:
    assert work.search
    with _stopping([work]):
        started = time.perf_counter()
        found = work.search.candidates(scene.pixels, sizes)
        seconds = time.perf_counter() - started
        taken = match(found, scene.faces, scene.ignored)
        work.searched.append(Searched(found, taken, as_boxes(scene.faces), seconds))


@contextmanager
def _stopping(works: Sequence[_Work]) -> Iterator[None]:
    """Whatever a plugin raises stops these cells, and no others."""
    try:
        yield
    except (Skip, PluginError, InputError) as error:
        for work in works:
            work.status = "skipped" if isinstance(error, Skip) else "failed"
            work.reason, work.searched = str(error), []


def _cell(work: _Work, scenes: SceneSet, chain: Chain) -> DetectionCell:
    faces, detector = work.labels.values()
    return DetectionCell(
        labels={
            "dataset": scenes.label,
            "faces": faces,
            "perturb": chain_label(chain),
            "detector": detector,
        },
        status=work.status,
        reason=work.reason,
        seconds=sum(each.seconds for each in work.searched) if work.searched else None,
        photos=scenes.photos,
        searched=work.searched,
        threshold=work.search.threshold if work.search else None,
        pixels=partial(scenes.pixels, chain=chain),
    )

"""The contracts of datasets, protocols, detectors and exporters."""

import numpy as np

from facebench.contracts.datasets import Faces
from facebench.contracts.detectors import Scenes
from facebench.engine.loading import load
from facebench.engine.splits import make_split, trainings
from facebench.engine.spot_checks import agree
from facebench.errors import InputError, PluginError, blame
from facebench.results.exporting import render
from facebench.specs import Spec
from facebench.workflows.conformance.common import faces_in, require, sample, untouched
from facebench.workflows.options import Arrays
from facebench.workflows.run import run


def check_dataset(spec: Spec) -> None:
    with blame(spec.label, "load"):
        first, second = spec.plugin.load(), spec.plugin.load()
    require(isinstance(first, Faces | Scenes), "load() must return facebench.Faces or Scenes.")
    if isinstance(first, Scenes):
        require(len(first.images) == len(first.faces), "It needs one array of faces an image.")
        same = all(
            map(np.array_equal, [*first.images, *first.faces], [*second.images, *second.faces])
        )
    else:
        try:
            one, other = (load(_named(spec, each), None)[0] for each in (first, second))
        except InputError as error:
            raise PluginError(str(error)) from error
        same = one.key == other.key
    require(same, "Two loads differ. Sort any listing of files, and seed any randomness.")


def _named(spec: Spec, faces: Faces) -> Spec:
    return Spec(spec.name, spec.label, Arrays(faces))


def check_protocol(spec: Spec) -> None:
    # Enough people for protocols that set some aside.
    people, each = 24, 10
    images = np.random.default_rng(0).integers(0, 256, (people * each, 4, 4), np.uint8)
    labels, groups = np.repeat(np.arange(people), each), np.tile(np.arange(each) // 4 + 1, people)
    (data,) = load(_named(spec, Faces(images, labels, groups)), None)
    training = trainings(None, data, spec)[0][1]

    def folds() -> list[list[list[int]]]:
        rounds = make_split(data.census, spec, training, None, 0, 1).rounds
        return [
            [x.tolist() for x in (r.fold.train, r.fold.enrolled, r.fold.probes)] for r in rounds
        ]

    require(folds() == folds(), "One seed gave different folds. Take all randomness from `rng`.")


def check_detector(spec: Spec) -> None:
    crops = faces_in(1, spec.plugin.colour)[0]
    face = faces_in(2, spec.plugin.colour)[0][0]
    height, width = face.shape[:2]
    scene = np.random.default_rng(0).uniform(0.3, 0.36, (3 * height, 4 * width, *face.shape[2:]))
    scene = scene.astype(np.float32)
    scene[height : 2 * height, 2 * width : 3 * width] = face

    def boxes() -> np.ndarray:
        with blame(spec.label, "fit"):
            finder = untouched(lambda batch: spec.plugin.fit(list(batch)), crops)
        for name in ("find", "window", "threshold"):
            require(hasattr(finder, name), f"fit() must return a finder, which has `{name}`.")
        with blame(spec.label, "find"):
            require(
                not len(untouched(finder.find, scene[:3, :3])), "It found a face in 3x3 pixels."
            )
            return np.asarray(untouched(finder.find, scene), float)

    found = boxes()
    require(
        found.shape[1:] == (5,), f"find() must give rows of x, y, w, h, score, not {found.shape}."
    )
    require(np.isfinite(found).all(), "find() gave NaN or infinity: guard each division.")
    require((found[:, 2:4] > 0).all(), "Each box needs a width and a height above 0.")
    require((np.diff(found[:, 4]) <= 0).all(), "Put the best box first. A higher score is better.")
    require(not len(found) or agree(found, boxes()), "Two fits differ: seed any randomness.")


def check_exporter(spec: Spec) -> None:
    recognizers = ["euclidean", "eigen:components=99"]  # One finishes, and one is skipped.
    results = run(recognizers, sample(), test="2,3", keep_scores=True, cache=False)
    before = results.rows()
    content = render(results, spec)
    require(content, "export() returned nothing.")
    require(results.rows() == before, "export() changed the results. Only read them.")
    require(content == render(results, spec), "Two exports differ. Leave out dates and random ids.")
    require(
        all(x.startswith(".") and x == x.lower() for x in getattr(spec.plugin, "extensions", ())),
        'Write extensions as a tuple, in lower case with the dot: extensions = (".txt",).',
    )

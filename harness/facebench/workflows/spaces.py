"""The options that the commands on face spaces share: which space, and which faces."""

from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError, PluginError, unknown
from facebench.images import read_image, stored_form
from facebench.registry.discovery import Registry
from facebench.registry.specs import Chain, Spec, resolve_chains, resolve_one
from facebench.samples.loading import Loaded, load
from facebench.samples.splits import trainings
from facebench.samples.table import Samples
from facebench.spaces.calibration import Calibration, calibrate
from facebench.spaces.crops import Crops
from facebench.spaces.method import Method, revived
from facebench.spaces.space import FaceSpace
from facebench.spaces.storage import Stored, read_space
from facebench.workflows.options import DEFAULT_PROTOCOL, alternatives, one_dataset, parse_size

EIGENFACES = "eigen"
EVERY_EIGENFACE = "eigen:variance=1"
ALL = "all"


def _one_chain(registry: Registry, given: Any) -> Chain:
    chains = resolve_chains(registry, "preprocessor", [given])
    if len(chains) > 1:
        raise InputError(f"{given} is a sweep of {len(chains)}, and this takes one --preprocess.")
    return chains[0]


def new_method(registry: Registry, recognizer: Any, preprocess: Any) -> Method:
    return Method(resolve_one(registry, "recognizer", recognizer), _one_chain(registry, preprocess))


def stored_method(
    registry: Registry, stored: Stored, path: Path, recognizer: Any, preprocess: Any
) -> Method:
    """The method that a file names, but for what the user gives in its place."""
    method = Method(
        revived(registry, "recognizer", stored.recognizer, path)
        if recognizer is None
        else resolve_one(registry, "recognizer", recognizer),
        tuple(revived(registry, "preprocessor", step, path) for step in stored.preprocess)
        if preprocess is None
        else _one_chain(registry, preprocess),
        stored.detector,
        stored.frame,
    )
    own = method.recognizer.plugin.frame
    if own and stored.frame and (tuple(own.size), own.landmarks) != astuple(stored.frame):
        raise InputError(
            f"{method.recognizer.label} wants faces that are cropped otherwise than those in "
            f"{path}. Enroll the people into a new file."
        )
    if method.colour != stored.crops.colour:
        kind = "colour" if stored.crops.colour else "grey"
        raise InputError(
            f"{path} holds {kind} faces, which {method.recognizer.label} does not take. "
            "Enroll the people into a new file."
        )
    return method


def own_detector(registry: Registry, method: Method, path: Path, given: Any) -> Spec:
    """The one that cut a space's faces. It is `given` again for the sake of its paths."""
    assert method.detector
    if given is None:
        return revived(registry, "detector", method.detector, path)
    if (spec := resolve_one(registry, "detector", given)).name != method.detector["name"]:
        raise InputError(
            f"The faces in {path} were cut by {method.detector['name']}, and those of {spec.name} "
            "would not match them. Leave out --detector, or enroll everyone into a new file."
        )
    return spec


def open_space(
    path: Path,
    registry: Registry,
    recognizer: Any = None,
    preprocess: Any = None,
) -> tuple[FaceSpace, Calibration, list[str]]:
    """A saved space, a calibration that is true of it now, and what the user should know."""
    stored = read_space(path)
    method = stored_method(registry, stored, path, recognizer, preprocess)
    as_saved = recognizer is None and preprocess is None
    space = FaceSpace(method, stored.crops, stored.state if as_saved else None)
    if _answers_as_before(space, stored.witness):
        return space, stored.calibration, []
    note = (
        f"{method.label} does not give the distances that {path.name} was calibrated on, so it "
        "was fitted and calibrated again. `facebench enroll` with the same options saves that."
    )
    space = FaceSpace(method, stored.crops)
    return space, calibrate(space, stored.calibration.false_accepts), [note]


def _answers_as_before(space: FaceSpace, witness: Array) -> bool:
    try:
        now = space.witness()
    except PluginError:
        if space.saved_state:  # The plugin has changed what it saves. The crops still serve.
            return False
        raise
    return now.shape == witness.shape and np.abs(now - witness).max() <= 1e-3 * np.abs(now).max()


def chosen_images(registry: Registry, data: Loaded, train: Any) -> tuple[Array, str]:
    """A mask of the images that `--train` names, and those in words."""
    if train == ALL and ALL not in data.census.group_names:
        return np.ones(len(data.census), bool), "all images"
    protocol = resolve_one(registry, "protocol", DEFAULT_PROTOCOL)
    text = ",".join(map(str, train)) if isinstance(train, tuple | list) else train
    (_, training), *more = trainings(None if text is None else str(text), data, protocol)
    if more:
        raise InputError(f"--train {text} is a sweep of {len(more) + 1}, and this takes one.")
    return training.mask(data.census), training.describe(data.census)


@dataclass(frozen=True, eq=False)
class ShownSpace:
    """A space to look at, among whose crops are also those that it was not trained on."""

    space: FaceSpace
    source: str
    chosen: bool = True  # by the user, and not for want of -d and --space

    @property
    def title(self) -> str:
        return self.space.describe(self.source)

    def face(self, given: str | Path | Array) -> tuple[str, Array]:
        """An array, a file, an image of the dataset by name, or a person's first image."""
        if isinstance(given, np.ndarray) or Path(given).is_file():
            return self._own_picture(given)
        text, crops = str(given).replace("\\", "/"), self.space.crops
        names, subjects = crops.names.tolist(), crops.subjects.tolist()
        for known in (names, subjects, [name.rpartition(".")[0] for name in names]):
            if text in known:
                return names[known.index(text)], crops.pixels[known.index(text)]
        error = unknown("face", text, [*dict.fromkeys(subjects), *names])
        raise InputError(f"There is no file {given}, and no such image or person. {error}")

    def _own_picture(self, given: str | Path | Array) -> tuple[str, Array]:
        if not self.chosen:
            raise InputError(
                f"{'An array' if isinstance(given, np.ndarray) else given} would be drawn with "
                "the synthetic faces of the default dataset, and look like a stranger. Name faces "
                "that are cropped like it, with -d deck, -d folder:path=PATH or --space FILE."
            )
        if isinstance(given, np.ndarray):
            return "array", stored_form(given, "the face")
        return Path(given).name, read_image(Path(given))

    def trained_on(self, picture: Array) -> bool:
        space, crop = self.space, self.space.as_crop(picture)
        trained = space.crops.pixels[space.crops.trained]
        return any(np.array_equal(space.as_crop(each), crop) for each in trained)


def shown_space(
    default: str,
    recognizer: Any,
    dataset: Any,
    train: Any,
    size: Any,
    preprocess: Any,
    space: str | Path | None,
    plugin: Any,
) -> ShownSpace:
    """The space that is saved in a file, or else one that is fitted on a dataset's training set."""
    registry = Registry(alternatives(plugin))
    if space is not None:
        if any(given is not None for given in (dataset, train, size)):
            raise InputError("--space brings its own faces: leave out -d, --train and --size.")
        stored = read_space(path := Path(space))
        method = stored_method(registry, stored, path, recognizer, preprocess)
        return ShownSpace(FaceSpace(method, stored.crops), path.name)
    method = new_method(registry, default if recognizer is None else recognizer, preprocess)
    data = load(Samples(one_dataset(registry, dataset)), parse_size(size), [method.colour])
    chosen, words = chosen_images(registry, data, train)
    faces = replace(Crops.of(data), trained=chosen, enrolled=chosen)
    source = f"{data.census.title}, {words}"
    return ShownSpace(FaceSpace(method, faces), source, bool(alternatives(dataset)))

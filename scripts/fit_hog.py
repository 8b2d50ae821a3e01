"""Rebuild the state that the hog detector ships with, from the people of LFW's folds 1 to 5.

    python scripts/fit_hog.py $FACEBENCH_DATA/lfw

The folder holds `pairs.txt` and `lfw/`, in the aligned edition LFW-a (Huang, Ramesh, Berg and
Learned-Miller 2007; Wolf, Hassner and Taigman 2011). It needs scikit-learn, and about 10 GB.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from facebench import Array
from facebench.images import read_image, resize, resize_all, to_grey, to_unit
from facebench.scanning import overlaps
from facebench_plugins.detectors.hog.clutter import clutter
from facebench_plugins.detectors.hog.examples import Camera
from facebench_plugins.detectors.hog.features import describe
from facebench_plugins.detectors.hog.network import Network
from facebench_plugins.detectors.hog.scan import candidates, close_ups, coarse_windows, score_maps
from facebench_plugins.detectors.hog.templates import Templates
from facebench_plugins.detectors.hog.windows import COARSE, FINE, Window, posed, sample

STATE = Path(__file__).parents[1] / "plugins/facebench_plugins/detectors/hog/lfw.npz"
SIDE = 250  # of a photo
CENTRE, WIDTH = np.array([125.5, 131]), 108  # of the face's box in every aligned photo
FACE = np.array([[*(CENTRE - WIDTH / 2), WIDTH, WIDTH]])
BOX = COARSE.face, COARSE.face
UNITS, BATCH = 96, 256
SHIFT = 0.3  # added to every score, so that the default threshold suits this state too


def photos_of(folder: Path, folds: int) -> list[Array]:
    """The photos that the pairs of the first folds name."""
    names = set()
    for line in (folder / "pairs.txt").read_text("utf-8").splitlines()[1 : 1 + 600 * folds]:
        first, i, *second, j = line.split()
        names |= {(first, int(i)), (second[0] if second else first, int(j))}
    files = [folder / "lfw" / name / f"{name}_{at:04}.jpg" for name, at in sorted(names)]
    return [to_grey(read_image(file)) for file in files]


def features_of(patches: Array, camera: Camera) -> Array:
    """Half are degraded, faces or not, so that a poor picture is no evidence either way."""
    patches[..., ::2] = camera.degraded(patches[..., ::2])
    return np.ascontiguousarray(describe(patches))


def faces(photos: list[Array], camera: Camera, copies: int) -> tuple[Array, Array]:
    """Features of faces about as far off as the scan leaves them, and the moves that undo that."""
    rng, rows, moves = camera.rng, [], []
    for _ in range(copies):
        for batch in np.array_split(rng.permutation(len(photos)), len(photos) // 128):
            count, zoom = len(batch), rng.uniform(-0.2, 0.2)
            # Some are smaller than a level would show them, as in a blurred photo.
            side = round(SIDE * COARSE.face / WIDTH * np.exp(-zoom) * rng.choice([1, 1, 1, 0.7]))
            small = to_unit(np.array(resize_all([photos[at] for at in batch], (side, side))))
            shift = rng.normal(0, 0.045, (count, 2))
            x, y = camera.window.grid()
            x, y = x - shift[:, 0].astype(np.float32), y - shift[:, 1].astype(np.float32)
            stretch = rng.lognormal(0, 0.04, count).astype(np.float32)
            mirror = rng.choice(np.array([-1, 1], np.float32), count)
            poses = np.zeros((count, 4))
            poses[:, 2], poses[:, 3] = zoom, rng.normal(0, 0.17, count)
            x, y = posed(x * stretch * mirror, y / stretch, poses)
            across, down = (CENTRE / SIDE * side).tolist()
            width = WIDTH / SIDE * side
            patches = sample(small, np.arange(count), across + width * x, down + width * y)
            rows.append(features_of(patches, camera))
            moves.append(np.column_stack([shift, -poses[:, 2]]))
    return np.concatenate(rows), np.concatenate(moves, dtype=np.float32)


def faceless(photos: list[Array], rng: np.random.Generator) -> Iterator[Array]:
    """Mosaics of photos that lie on their side or their head, and scenes of clutter."""
    for at in range(0, len(photos) - 15, 16):
        tiles = [np.rot90(photo, int(rng.integers(1, 4))) for photo in photos[at : at + 16]]
        mosaic = np.block([tiles[row : row + 4] for row in range(0, 16, 4)])
        side = int(rng.integers(500, 800))  # Shrunk, since the photos are enlarged and blurred.
        pixels = to_unit(resize(mosaic, (side, side)))
        yield 1 - pixels if rng.random() < 0.3 else pixels
        if at % 48 == 0:  # LFW has few hard edges, which print and scans are full of.
            yield (1 + np.tanh(12 * (pixels - pixels.mean()))) / 2
        if at % 32 == 0:
            yield clutter(rng)


def alarms(scene: Array, coarse: Templates, window: Window, floor: float) -> tuple[Array, Array]:
    """Patches at the first stage's peaks, and their boxes."""
    patches, boxes = [], []
    for level, scores in score_maps(scene, coarse, BOX, per_octave=3):
        x, y, first = candidates(scores, floor, 3 + scores.size // 100)
        patches.append(close_ups(level, x, y, window))
        boxes.append(level.boxes(x - BOX[0] / 2, y - BOX[1] / 2, BOX, first))
    return np.dstack(patches), np.concatenate(boxes)


def mistakes(scenes: Iterable[Array], coarse: Templates, camera: Camera) -> Array:
    found = (alarms(scene, coarse, camera.window, 0.5)[0] for scene in scenes)
    return np.concatenate([features_of(patches, camera) for patches in found])


def surroundings(photos: list[Array], coarse: Templates, camera: Camera, judge: Network) -> Array:
    """Mistakes in upright photos: collars, hands, parts of the face and the background."""
    rows = []
    for photo in photos:
        patches, boxes = alarms(to_unit(photo), coarse, FINE, 1.5)
        # Bystanders are not marked, so whatever the judge is sure of is left out.
        others = boxes[judge.assess(describe(patches))[:, 0] > 0]
        others = others[overlaps(others, FACE)[:, 0] < 0.02] if len(others) else others
        wrong = (overlaps(boxes, np.vstack([FACE, others[:, :4]])) < 0.25).all(axis=1)
        rows.append(patches[..., wrong])
    batches = (np.dstack(rows[at : at + 20]) for at in range(0, len(rows), 20))
    return np.concatenate([features_of(patches, camera) for patches in batches])


def first_stage(photos: list[Array], camera: Camera) -> Templates:
    """Logistic regression against any window, and then against its own mistakes as well."""
    right, _ = faces(photos, camera, 4)
    scenes = list(faceless(photos[:480], camera.rng))
    wrong = np.concatenate([coarse_windows(scene)[::25] for scene in scenes])

    def fitted() -> Templates:
        labels = np.arange(len(right) + len(wrong)) < len(right)
        rows = np.concatenate([right, wrong])
        mean = rows.mean(axis=0)
        model = LogisticRegression(C=0.03, max_iter=60).fit(rows - mean, labels)
        weights = model.coef_.astype(np.float32) / 2  # It weighs less than the network.
        # The scan passes scores above 2, which 95% of these faces then reach.
        return Templates(weights, np.quantile(right @ weights.T, 0.05, axis=0) - np.float32(2))

    wrong = np.concatenate([wrong, mistakes(scenes, fitted(), camera)])
    return fitted()


def second_stage(
    right: Array, moves: Array, wrong: Array, steps: int, rng: np.random.Generator
) -> Network:
    """AdamW on the logistic loss of the score, and on the squared error of the faces' moves."""
    mean, half, gain = right.mean(axis=0), BATCH // 2, 4
    hidden = rng.normal(0, 0.03, (len(mean) + 1, UNITS)).astype(np.float32)
    output = rng.normal(0, 0.05, (UNITS + 1, 4)).astype(np.float32)
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in (hidden, output)]
    dropout = gain * (rng.random((8192, len(mean))) > 0.15) / np.float32(0.85)
    dropout, mirror = dropout.astype(np.float32), FINE.mirror()
    for step in range(steps):
        chosen = rng.integers(0, len(right), half)
        others = wrong[rng.integers(0, len(wrong), BATCH + half)]
        rows = np.concatenate([right[chosen], others.take(mirror, axis=1) if step % 2 else others])
        rows -= mean
        rows *= dropout[rng.integers(len(dropout) - len(rows)) :][: len(rows)]
        units = np.maximum(rows @ hidden[:-1] + hidden[-1], 0)
        answers = units @ output[:-1] + output[-1]
        errors = np.zeros_like(answers)
        errors[:, 0] = (1 + np.tanh(answers[:, 0].clip(-20, 20) / 2)) / 2
        errors[:half, 0] -= 1
        errors[:half, 1:] = 0.1 * (answers[:half, 1:] - 10 * moves[chosen])
        back = errors @ output[:-1].T * (units > 0)
        slopes = (np.vstack([x.T @ e, e.sum(axis=0)]) for x, e in ((rows, back), (units, errors)))
        rate = 2e-3 * min(step / 200, 1 - step / steps)
        for weights, slope, (drift, power) in zip((hidden, output), slopes, moments, strict=True):
            drift += 0.1 * (slope + 1e-12 - drift)  # The constants keep clear of denormal numbers.
            power += 0.01 * (slope * slope + 1e-12 - power)
            weights -= rate * (drift / np.sqrt(power) + 0.1 * weights)
    hidden[:-1] *= gain
    hidden[-1] -= mean @ hidden[:-1]
    return Network(hidden, output / np.array([1, 10, 10, 10], np.float32))


def fit(photos: list[Array]) -> tuple[Templates, Network]:
    rng = np.random.default_rng(0)
    photos = [photos[at] for at in rng.permutation(len(photos))]
    scene = clutter(rng)
    coarse, camera = first_stage(photos, Camera(scene, COARSE, rng)), Camera(scene, FINE, rng)
    right, moves = faces(photos, camera, 50)
    wrong = mistakes(faceless(photos, rng), coarse, camera)
    draft = second_stage(right, moves, wrong, 1500, rng)
    wrong = np.concatenate([wrong, surroundings(photos, coarse, camera, draft)])
    # Most are easy, so the hardest tenth is shown more often.
    scores = draft.assess(wrong)[:, 0]
    wrong = np.concatenate([wrong, *[wrong[scores > np.quantile(scores, 0.9)]] * 4])
    return coarse, second_stage(right, moves, wrong, 8000, rng)


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the hog detector's shipped state.")
    parser.add_argument("lfw", type=Path, help="the folder of pairs.txt and lfw/")
    parser.add_argument("--folds", type=int, choices=range(1, 6), default=5, help="4 spares fold 5")
    parser.add_argument("--output", type=Path, default=STATE)
    given = parser.parse_args()
    coarse, network = fit(photos_of(given.lfw, given.folds))
    network.output[-1, 0] += SHIFT
    np.savez_compressed(
        given.output,
        weights=coarse.weights,
        offsets=coarse.offsets,
        hidden=network.hidden.astype(np.float16),
        output=network.output,
        source="Fitted on LFW-a: Huang, Ramesh, Berg, Learned-Miller 2007; "
        "Wolf, Hassner, Taigman 2011",
    )


if __name__ == "__main__":
    main()

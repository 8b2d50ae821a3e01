"""Finding pictures that are copies of each other, without comparing every two.

Equal fingerprints tell exact copies. For the others, a coarse sketch of every picture picks the few
suspects, and only those are read again and compared closely.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import chain

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import listed
from facebench.images import resize, to_unit
from facebench.linalg import blocks, linked, unit_rows

Reader = Callable[[int], Array]  # a grey picture, by its index

SKETCH_SIDE = 8
# Thumbnails of 32x32 correlate above this for nearly all JPEG copies at quality 75, and for no two
# distinct images of ORL, Yale, Yale B or LFW.
_RECOMPRESSED, _THUMBNAIL_SIDE = 0.9995, 32
_RESIZED = 0.999
# Averaging over large blocks removes nearly all the error of compression, and most of resampling.
_SUSPECT, _SUSPECT_IF_ALTERED = 0.9997, 0.99
# Smaller pictures are alike by chance, so only their exact copies count.
_LEAST_SIDE = 16
_LEAF = 700


def sketch(grey: Array) -> Array:
    """The means of 8x8 blocks, centred and of unit length. Zeros for a flat or tiny picture."""
    height, width = grey.shape
    if min(height, width) < _LEAST_SIDE:
        return np.zeros(SKETCH_SIDE**2)
    means = _averager(height) @ grey.astype(np.float32) @ _averager(width).T
    return _standardised(means)


@cache
def _averager(length: int) -> Array:
    """(8, length): each row averages an eighth of a line, counting cut pixels by their share."""
    edges = np.linspace(0, length, SKETCH_SIDE + 1)[:, None] - np.arange(length)
    return np.diff(edges.clip(0, 1), axis=0).astype(np.float32) * (SKETCH_SIDE / length)


def _standardised(pixels: Array) -> Array:
    values = pixels.ravel()
    mean = float(values.sum()) / len(values)
    centred = values - mean
    length = float(centred @ centred) ** 0.5
    # Below this, the length is rounding error in a flat picture.
    return centred / length if length > 1e-4 * abs(mean) else np.zeros_like(centred)


def exact_copies(fingerprints: Sequence[object]) -> Array:
    """For each picture, the first with its fingerprint. An empty one is of an unread picture."""
    firsts: dict[object, int] = {}
    return np.array(
        [firsts.setdefault(each, at) if each else at for at, each in enumerate(fingerprints)], int
    )


def with_recompressed(originals: Array, sketches: Array, read: Reader) -> Array:
    """`exact_copies`, extended to pictures that differ only as a lossy format makes them."""
    distinct = np.flatnonzero((originals == np.arange(len(originals))) & sketches.any(axis=1))
    suspected = np.zeros(len(distinct), bool)
    for pairs in _alike(sketches[distinct], _SUSPECT):
        suspected[pairs] = True
    if not len(suspects := distinct[suspected]):
        return originals
    thumbnails = np.array([_thumbnail(read(at), _THUMBNAIL_SIDE) for at in suspects.tolist()])
    firsts = np.arange(len(originals))
    for pairs in _alike(thumbnails, _RECOMPRESSED):
        firsts = linked(firsts, suspects[pairs])  # Copies of copies are copies.
    return firsts[originals]


def altered_copies(
    originals: Array, sketches: Array, read: Reader, second_set: int | None = None
) -> list[tuple[int, int, str]]:
    """Among the `originals`: a picture, a later one, and how that was resized or mirrored.

    If a `second_set` starts at some place, only copies from one set to the other are looked for.
    """
    distinct = np.flatnonzero((originals == np.arange(len(originals))) & sketches.any(axis=1))
    upright = sketches[distinct]
    mirrors = upright.reshape(-1, SKETCH_SIDE, SKETCH_SIDE)[..., ::-1].reshape(upright.shape)
    read = lru_cache(maxsize=16)(read)
    found: dict[tuple[int, int], str] = {}
    for pairs in _alike(np.concatenate([upright, mirrors]), _SUSPECT_IF_ALTERED):
        for one, other in pairs[:, pairs[0] < pairs[1] % len(distinct)].T.tolist():
            mirrored, other = divmod(other, len(distinct))
            first, second = int(distinct[one]), int(distinct[other])
            if second_set is not None and not first < second_set <= second:
                continue
            a, b = read(first), read(second)[:, :: -1 if mirrored else 1]
            if a.shape != b.shape and _is_resized(*sorted((a, b), key=np.size)):
                found.setdefault((first, second), "resized" + " and mirrored" * mirrored)
            elif mirrored and _correlation(a, b, _THUMBNAIL_SIDE) > _RECOMPRESSED:
                found.setdefault((first, second), "mirrored")
    return [(first, second, how) for (first, second), how in sorted(found.items())]


def _is_resized(small: Array, large: Array) -> bool:
    # Filters differ in the finest detail of the smaller picture, so that is left out.
    side = int(np.clip(min(small.shape) // 3, SKETCH_SIDE, _THUMBNAIL_SIDE // 2))
    # A resize with no filter keeps the first or the middle pixel of each block.
    picked = (
        large[np.ix_(*map(partial(_picks, offset), small.shape, large.shape))]
        for offset in (0, 0.5)
    )
    return any(_correlation(small, each, side) > _RESIZED for each in chain([large], picked))


def _picks(offset: float, count: int, length: int) -> Array:
    return ((np.arange(count) + offset) * length / count).astype(int)


def _correlation(one: Array, other: Array, side: int) -> float:
    return float(_thumbnail(one, side) @ _thumbnail(other, side))


def _thumbnail(grey: Array, side: int) -> Array:
    return _standardised(resize(np.ascontiguousarray(to_unit(grey)), (side, side)))


def _alike(rows: Array, least: float) -> Iterator[Array]:
    """Blocks of (2, pairs): the unit rows that correlate above `least`. A pair may come twice."""
    rows, reach = unit_rows(rows.astype(np.float32)), np.sqrt(2 - 2 * least)
    waiting = [np.arange(len(rows))]
    while waiting:
        members = waiting.pop()
        points = rows[members]
        if len(members) > _LEAF:
            # Halve them along their widest direction. The halves overlap, so no pair is parted.
            sample = points[:: len(points) // 256] - points.mean(axis=0)
            along = points @ unit_rows(np.linalg.eigh(sample @ sample.T)[1][:, -1] @ sample)
            along -= np.median(along)
            halves = members[along <= reach / 2], members[along >= -reach / 2]
            if max(map(len, halves)) < 0.7 * len(members):
                waiting += halves
                continue
        for part in blocks(len(members), _LEAF**2 // max(len(members), 1)):
            products = points[part] @ points[part.start :].T
            pairs = np.array(np.divmod(np.flatnonzero(products > least), products.shape[1]))
            yield members[part.start + pairs[:, pairs[0] < pairs[1]]]


def families(originals: Array, names: Sequence[str], among: Array) -> list[list[str]]:
    """The names of the pictures of a mask that are copies of each other."""
    found: dict[int, list[str]] = {}
    repeated = np.bincount(originals[among], minlength=len(originals)) > 1
    for at in np.flatnonzero(among & repeated[originals]).tolist():
        found.setdefault(originals[at], []).append(names[at])
    return list(found.values())


def in_words(groups: Sequence[Sequence[str]]) -> str:
    return listed((" = ".join(names[:4]) + " = ..." * (len(names) > 4) for names in groups), 10)


def disputed(originals: Array, labels: Array) -> Array:
    """A mask of the images whose picture is filed under more than one person."""
    found = np.zeros(len(originals), bool)
    found[originals[labels != labels[originals]]] = True
    return found[originals]

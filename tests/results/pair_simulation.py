"""Pairs in which each person and each image takes part many times. Run it to print its figures."""

import itertools

import numpy as np
from scipy.special import ndtri

from facebench.results.statistics import ALPHA, PairCounts, disparity, intervals, sign_flip
from facebench.tasks.verification.metrics import Scored

# The shares of a score's variance: from each of its people, from each of its images, and from the
# two people's likeness. The rest is noise.
EFFECTS = {"weak": (0.03, 0.03, 0.1), "strong": (0.15, 0.1, 0.4)}
# People, the images of each, and the false accept rate. These give from 2 to 2,000 false accepts.
DESIGNS = [
    (20, 8, 1e-2),
    (20, 8, 1e-3),
    (100, 2, 1e-2),
    (100, 2, 1e-4),
    (60, "unequal", 1e-1),
    (60, "unequal", 1e-3),
]
# The last is how far those who are hard to match with themselves are also taken for others.
GRID = list(itertools.product(DESIGNS, EFFECTS, (0, 0.8)))
TRUE_TAR = 0.85
GROUPS = list(
    itertools.product([(10, 10), (8, 50), (6, 12, 20, 30)], (4, "unequal"), (1e-3, 3e-2), EFFECTS)
)


def drawn(rng, people, images, rate, effects, link, methods=1):
    """Every two images, for equally good methods whose true TAR at this rate is `TRUE_TAR`."""
    sizes = (
        np.minimum(rng.geometric(0.25, people), 20)
        if images == "unequal"
        else np.full(people, images)
    )
    labels = np.repeat(np.arange(people), sizes)
    first, second = np.triu_indices(len(labels), 1)
    claimed, person = labels[first], labels[second]
    of_person, of_image, likeness = np.sqrt(EFFECTS[effects])
    noise = np.sqrt(1 - 2 * of_person**2 - 2 * of_image**2 - likeness**2)
    for _ in range(methods):
        common, image = rng.normal(size=people), of_image * rng.normal(size=len(labels))
        hard = -link * common + np.sqrt(1 - link**2) * rng.normal(size=people)
        between = of_person * np.add.outer(common, common) + likeness * rng.normal(
            size=(people, people)
        )
        gap = ndtri(rate) - ndtri(TRUE_TAR)
        np.fill_diagonal(between, gap + np.sqrt(2 * of_person**2 + likeness**2) * hard)
        distances = between[claimed, person] + image[first] + image[second]
        yield Scored(distances + noise * rng.normal(size=len(first)), person, claimed)


def coverage(design, effects, link, draws):
    """Of the interval, and of one that takes the threshold as given; and the median width."""
    rng, rate, found, given = np.random.default_rng(0), design[2], [], []
    for _ in range(draws):
        (scored,) = drawn(rng, *design, effects, link)
        found.append(scored.tar(rate)["interval"])
        given.append(scored.errors(scored.curve.threshold_for(rate)).tar())
    covered = (
        np.mean([low <= TRUE_TAR <= high for low, high in x]) for x in (found, intervals(given))
    )
    return *covered, np.median(np.diff(found))


def called_different(design, effects, link, draws):
    rng, gaps = np.random.default_rng(1), []
    for _ in range(draws):
        one, other = (
            x.tar(design[2])["tally"] for x in drawn(rng, *design, effects, link, methods=2)
        )
        gaps.append(one.counts - other.counts)
    return np.mean(np.array(sign_flip(np.array(gaps))) < ALPHA)


def groups_called_different(sizes, images, rate, effects, draws):
    """How often equal groups of so many people are, by their FMR and by their FNMR."""
    rng, found = np.random.default_rng(2), []
    threshold, groups = ndtri(rate), np.repeat(np.arange(len(sizes)), sizes)
    for _ in range(draws):
        (scored,) = drawn(rng, sum(sizes), images, rate, effects, 0)
        parts = [
            scored.within((groups[scored.person] == x) & (groups[scored.claimed] == x))
            for x in range(len(sizes))
        ]
        errors = [part.errors(threshold, either_kind=True) for part in parts]
        kinds = (
            [x.false_accepts(threshold) for x in parts],
            [PairCounts(x.rejects, x.mated) for x in errors if x.mated.any()],
        )
        found.append(
            [bool(len(kind) > 1 and (x := disparity(kind)) and x.p < ALPHA) for kind in kinds]
        )
    return np.mean(found, axis=0)


if __name__ == "__main__":
    for point in GRID:
        ours, given, width = coverage(*point, 1000)
        print(
            f"{point}: covers {ours:.1%} ({given:.1%} at a given threshold), width {width:.2f}, "
            f"equal methods differ {called_different(*point, 1000):.1%}"
        )
    for point in GROUPS:
        print(
            f"{point}: equal groups differ in FMR and FNMR {groups_called_different(*point, 1000)}"
        )

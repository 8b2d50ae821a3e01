"""What is kept of each probe: its rank, its mated distance and its top five."""

import numpy as np

from facebench.contracts.arrays import Array

TOP = 5
# Distances this close, relatively, differ only by float64 rounding.
TIE = 1e-9
# The rank of a probe that could not be compared with its own person: beyond any gallery.
FAILED = 2**31 - 1

TRIAL = np.dtype(
    [
        ("image", "<i4"),  # the probe, as an index into the dataset
        ("repeat", "<i4"),
        ("fold", "<i4"),
        ("rank", "<i4"),  # of the true person, from 1; 0 if they are not enrolled
        ("mated", "<f8"),  # the distance to the true person; NaN if not enrolled
        ("top_people", "<i4", TOP),  # nearest first; -1 beyond the size of the gallery
        ("top_distances", "<f8", TOP),
        ("match_image", "<i4"),  # the gallery image of top_people[0] that matched; -1 if unknown
        ("mate_image", "<i4"),  # the same for the true person
    ]
)


def rank_probes(distances: Array, mates: Array) -> Array:
    """Trials from (probes, people) distances and each probe's own column, or -1 if it has none.

    A tie counts against the true person, and so does a failure, which is an infinite distance.
    `top_people` holds columns.
    """
    distances = np.array(distances, np.float64, order="C")
    probes = np.arange(len(distances))
    enrolled = mates >= 0
    mated = np.where(enrolled, distances[probes, mates], np.nan)
    limits = mated + TIE * np.abs(mated)
    trials = np.zeros(len(distances), TRIAL)
    trials["mated"] = mated
    trials["rank"] = np.count_nonzero(distances <= limits[:, None], axis=1)
    trials["rank"][mated == np.inf] = FAILED
    trials["match_image"] = trials["mate_image"] = trials["top_people"] = -1
    trials["top_distances"] = np.nan

    # For the order alone, put the true person behind all who tie with them.
    distances[probes[enrolled], mates[enrolled]] = np.nextafter(limits[enrolled], np.inf)
    for place in range(min(TOP, distances.shape[1])):
        nearest = distances.argmin(axis=1)
        least = distances[probes, nearest]
        trials["top_people"][:, place] = np.where(least < np.inf, nearest, -1)
        trials["top_distances"][:, place] = np.where(
            least < np.inf, np.where(nearest == mates, mated, least), np.nan if place else np.inf
        )
        distances[probes, nearest] = np.inf
    return trials


def share_farther(trials: Array, people: int) -> Array:
    """For each enrolled probe, the share of the other people who are farther than its own."""
    trials = trials[(trials["rank"] > 0) & (trials["rank"] < FAILED)]
    # A tie tells nothing, though it counts against the true person.
    tied = (trials["top_distances"] == trials["mated"][:, None]).sum(axis=1) > 1
    return np.where(tied, 0.5, (people - trials["rank"]) / max(people - 1, 1))[
        : len(trials) * (people > 1)
    ]

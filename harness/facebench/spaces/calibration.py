"""Choosing the distance beyond which a face is a stranger's, from the enrolled people alone.

They take turns as strangers. For each turn the recognizer is fitted afresh without them, because
a model places the faces that it was trained on quite unlike those that it has never seen.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Fold
from facebench.errors import Skip, counted
from facebench.spaces.crops import Crops
from facebench.spaces.space import FaceSpace
from facebench.tasks.fitting import fit_and_enroll
from facebench.tasks.inputs import Inputs, Request, inputs_for

Progress = Callable[[int, int], None]

_STRANGER_TURNS, _MEMBER_TURNS = 10, 5
_MOST_PROBES_A_TURN = 200
_ENOUGH_PEOPLE, _ENOUGH_MEMBERS = 10, 20
_NEAR_MISSES = 0.15  # the further share of strangers that may be called "probably" somebody


@dataclass(frozen=True)
class Calibration:
    false_accepts: float  # the share of strangers that may be given a name
    threshold: float | None = None  # a face is named when its distance is at most this
    reason: str = ""  # why there is no threshold
    people: int = 0  # who took turns as strangers
    strangers: int = 0  # their faces
    members: int = 0  # held-out faces of enrolled people that were tried against it
    members_named: int = 0  # and those of them that got the right name
    near_miss: float | None = None  # up to this distance, a face is probably the nearest person

    def describe(self) -> list[str]:
        if self.threshold is None:
            return [f"There is no threshold, so strangers cannot be told apart: {self.reason}."]
        lines = [
            f"Threshold {self.threshold:.4g}: up to about {100 * self.false_accepts:g}% of "
            f"strangers will wrongly get a name, judging by {counted(self.strangers, 'face')} of "
            "people left out in turn."
        ]
        if self.people < _ENOUGH_PEOPLE:
            lines.append(f"With fewer than {_ENOUGH_PEOPLE} people, that share is only a guess.")
        if self.members:
            lines.append(
                f"It names {self.members_named:,} of {counted(self.members, 'held-out face')} "
                "of enrolled people rightly."
            )
        if 2 * self.members_named < self.members:
            lines.append("To name more: more images, another -r, or a higher --false-accepts.")
        return lines


def calibrate(
    space: FaceSpace, false_accepts: float, progress: Progress | None = None
) -> Calibration:
    crops, people = space.crops, len(space.crops.people)
    if people < 2:
        return Calibration(false_accepts, reason="it takes at least two enrolled people")
    inputs = inputs_for([space.method.recognizer], space.inputs.pipeline, np.arange(len(crops)))
    groups = min(people, _STRANGER_TURNS)
    as_strangers = [np.isin(crops.subjects, crops.people[at::groups]) for at in range(groups)]
    turns, outcomes = as_strangers + _member_turns(crops), []
    try:
        for held_out in turns:
            outcomes.append(_nearest(space, inputs, held_out))
            if progress:
                progress(len(outcomes), len(turns))
    except Skip as reason:
        if len(outcomes) < groups:
            return Calibration(false_accepts, reason=f"with some people left out, {reason}")
        del outcomes[groups:]
    strangers = np.concatenate([distances for distances, _ in outcomes[:groups]])
    if len(strangers := strangers[strangers < np.inf]) < 2:
        return Calibration(false_accepts, reason="too few faces gave features")
    # Each turn's gallery lacks some people, and so offers a stranger fewer chances of a match.
    threshold, near_miss = (
        _threshold(strangers, people, rate * (groups - 1) / groups)
        for rate in (false_accepts, min(false_accepts + _NEAR_MISSES, 1))
    )
    needs = [x for far, right in outcomes[groups:] for x in np.where(right, far, np.inf)]
    if len(needs) >= _ENOUGH_MEMBERS:
        # Where enrolled people lie well inside it, half of that room is better spent on strangers.
        threshold = min(
            threshold, (threshold + float(np.quantile(needs, 0.95, method="nearest"))) / 2
        )
    named = [each for far, right in outcomes[groups:] for each in right & (far <= threshold)]
    return Calibration(
        false_accepts, threshold, "", people, len(strangers), len(named), int(sum(named)), near_miss
    )


def _threshold(strangers: Array, people: int, rate: float) -> float:
    """The distance within which a share `rate` of new strangers will come."""
    from scipy.special import stdtrit

    # A new stranger is nearer than the kth nearest of n others with probability k / (n + 1).
    kth = np.sort(strangers)[max(math.floor(rate * (len(strangers) + 1)), 1) - 1]
    # But one person's faces are alike, and a few people say little about the tail. Student's
    # prediction limit, with a degree of freedom for each person, reaches beyond what they show.
    positive = strangers.min() > 0
    values = np.log(strangers) if positive else strangers
    reach = stdtrit(people - 1, rate) * math.sqrt(1 + 1 / people)
    limit = values.mean() + reach * values.std(ddof=1)
    return float(min(kth - 1e-9 * abs(kth) - math.ulp(0), np.exp(limit) if positive else limit))


def _member_turns(crops: Crops) -> list[Array]:
    """Masks of some images of each person. They forecast how many will be named."""
    turn_of = np.full(len(crops), -1)
    for person in crops.people:
        if len(own := np.flatnonzero(crops.enrolled & (crops.subjects == person))) > 1:
            turn_of[own] = np.arange(len(own)) % _MEMBER_TURNS
    return [turn_of == turn for turn in range(turn_of.max() + 1)]


def _nearest(space: FaceSpace, inputs: Inputs, held_out: Array) -> tuple[Array, Array]:
    """Fit and enroll without some crops, and probe with them.

    Returns the distance to the nearest person, and whether that is the right one.
    """
    crops = space.crops
    train, gallery = (np.flatnonzero(x & ~held_out) for x in (crops.trained, crops.enrolled))
    probes = np.flatnonzero(crops.enrolled & held_out)
    count = min(len(probes), _MOST_PROBES_A_TURN)
    probes = probes[np.arange(count) * len(probes) // count]
    if not len(train):
        raise Skip("no training image remains")
    fold = Fold(train, probes, None if np.array_equal(train, gallery) else gallery)
    (enrolled,) = fit_and_enroll([space.method.recognizer], inputs, space.labels, fold).values()
    if isinstance(enrolled, Exception):
        raise enrolled
    distances = enrolled.match(Request(probes)).distances
    return distances.min(axis=1), enrolled.people[distances.argmin(axis=1)] == space.labels[probes]

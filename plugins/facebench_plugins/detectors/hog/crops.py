"""The given crops: a choice of the usable ones, at one size, brought into line with each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facebench import Array, Skip
from facebench.images import resize
from facebench_plugins.detectors.hog.features import describe
from facebench_plugins.detectors.hog.templates import Background
from facebench_plugins.detectors.hog.windows import COARSE, posed, sample, summit

_WIDTH = 40
_MOST_SEEN, _MOST_KEPT = 400, 96
_BEST_LIT = 0.7  # the share of crops that stay, if the others are in shadow
_STEPS = np.array([0.05, 0.05, 0.1, 0.14])  # of a pose, in the first round of alignment
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class TrainingFaces:
    pixels: Array  # (n, h, w), each of mean 0.5
    poses: Array  # (n, 4): where the face is in each

    @classmethod
    def choose(cls, faces: Sequence[Array], rng: np.random.Generator) -> "TrainingFaces":
        """A bounded number, so that thousands cost no more, and without those deep in shadow."""
        seen = [faces[at] for at in rng.permutation(len(faces))[:_MOST_SEEN]]
        seen = [face for face in seen if face.max() > face.min()]
        if not seen:
            raise Skip("it needs at least one crop of a face that is not blank")
        aspect = float(np.median([face.shape[0] / face.shape[1] for face in seen]))
        if not 0.5 <= aspect <= 2:
            raise Skip(f"it needs crops shaped like a face, not {aspect:.2g} times as tall as wide")
        pixels = np.stack([resize(face, (_WIDTH, round(_WIDTH * aspect))) for face in seen])
        pixels /= 2 * pixels.mean(axis=(1, 2), keepdims=True)
        shadow = (pixels < 0.1).mean(axis=(1, 2))
        pixels = pixels[shadow <= max(np.quantile(shadow, _BEST_LIT), 0.1)][:_MOST_KEPT]
        return cls(pixels, np.zeros((len(pixels), 4)))

    def __len__(self) -> int:
        return len(self.pixels)

    @property
    def aspect(self) -> float:
        """Height over width."""
        return self.pixels.shape[1] / _WIDTH

    def at(self, which: Array, x: Array, y: Array) -> Array:
        """Patches (h, w, n) of the crops numbered `which`, at places on the aligned face."""
        x, y = posed(x, y, self.poses[which])
        return sample(self.pixels, which, _WIDTH * (x + 0.5), _WIDTH * (y + self.aspect / 2))

    def aligned(self, background: Background) -> "TrainingFaces":
        """Move each crop to fit a template of all the others and of their mirror images."""
        if len(self) < 3:
            return self
        crops = self
        for steps in (_STEPS * 0.75**done for done in range(_ROUNDS)):
            plain = crops._features()
            own = (plain + plain[:, COARSE.mirror()]) / 2
            others = background.templates((own.sum(axis=0) - own) / (len(self) - 1)).weights
            back, forth = (
                np.column_stack([crops._fits(move, others) for move in np.diag(sign * steps)])
                for sign in (-1, 1)
            )
            poses = crops.poses + steps * summit(back, np.vecdot(plain, others)[:, None], forth)
            crops = TrainingFaces(
                self.pixels, poses - poses.mean(axis=0)
            )  # The framing stays the user's.
        return crops

    def _features(self) -> Array:
        return describe(self.at(np.arange(len(self)), *COARSE.grid()))

    def _fits(self, move: Array, templates: Array) -> Array:
        """Each crop's score on its own template, after a change of pose."""
        return np.vecdot(TrainingFaces(self.pixels, self.poses + move)._features(), templates)

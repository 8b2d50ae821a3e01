"""How a face is to be cut from a photograph, for a recognizer that wants its own crop."""

from collections.abc import Mapping
from dataclasses import dataclass, field

# Places by their names, as (x, y) in pixels, with (0, 0) at the centre of the top left pixel.
# The usual names are left_eye, right_eye, nose (its tip), left_mouth and right_mouth, where left
# is the left of the picture. Any others serve too, if a detector and a frame agree on them.
Landmarks = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Frame:
    """A crop of `size`, as (width, height), and where the face lies in it.

    A photograph is turned, scaled and shifted so that the landmarks that both the detector and the
    frame name come nearest to these. With fewer than two of those, the eyes are guessed from
    the detector's box. If the frame does not name the eyes either, the box fills its width.
    """

    size: tuple[int, int]
    landmarks: Landmarks = field(default_factory=dict)

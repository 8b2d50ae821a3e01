"""Cropping picture after picture, with an account of those that the user must hear of."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from facebench.alignment.eyes import EyeRow, Original
from facebench.alignment.plausible import doubt, impossibility, usual_distances
from facebench.alignment.warp import Eyes, Frame
from facebench.contracts.arrays import Array
from facebench.contracts.parameters import Size
from facebench.images import fingerprint
from facebench.results.entries import grouped


class Cropper:
    """Rows are judged against `peers`, all pictures with their rows. With None, none is doubted."""

    def __init__(
        self, frame: Frame, peers: Sequence[tuple[Original, EyeRow | None]] | None
    ) -> None:
        self._frame = frame
        pairs = {(each.subject, row) for each, row in peers or () if row}
        self._usual = {
            person: usual_distances([row.eyes.apart for _, row in own])
            for person, own in grouped(pairs, lambda pair: pair[0]).items()
        }
        self._firsts: dict[tuple[str, str], Eyes] = {}
        self.crops: list[tuple[Original, bytes]] = []
        self.refused: list[tuple[Original, str]] = []
        self.cut_off: list[str] = []
        self.copies: list[str] = []

    def add(self, original: Original, pixels: Array, row: EyeRow) -> None:
        eyes, extent = row.eyes, Size(*pixels.shape[1::-1])
        usual = self._usual.get(original.subject)
        if why := impossibility(eyes, extent, self._frame) or (usual and doubt(eyes, usual)):
            self.refused.append((original, f"line {row.line}: {why}"))
            return
        # Two clicks on one eye differ by a pixel. Copies would then differ too, and one could be
        # trained on and the other probed, unnoticed.
        first = self._firsts.setdefault((original.subject, fingerprint(pixels)), eyes)
        if first != eyes and np.abs(np.subtract(first, eyes)).max() < eyes.apart / 4:
            eyes = first
            self.copies.append(original.name)
        if self._frame.share_outside(extent, eyes):
            self.cut_off.append(original.name)
        self.crops.append((original, _as_png(self._frame.crop(pixels, eyes), pixels.dtype)))


def _as_png(crop: Array, source: np.dtype) -> bytes:
    """8 bits a sample, or 16 for a grey picture that had more."""
    depth = np.uint16 if source != np.uint8 and crop.ndim == 2 else np.uint8
    content = io.BytesIO()
    Image.fromarray(np.rint(crop * np.iinfo(depth).max).astype(depth)).save(content, "PNG")
    return content.getvalue()

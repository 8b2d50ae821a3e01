"""Face finding: facespace against OpenCV's matchTemplate, hog against haar, and a phone photo.

    python benchmarks/detection.py

It needs `course` and `mit-cmu` in FACEBENCH_DATA. Scans run on one thread, in this process.
"""

import statistics
import tempfile
import time
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from tabulate import tabulate
from threadpoolctl import threadpool_limits
from timing import FACEBENCH, race

from facebench.images import pictures_under, read_image, to_grey, to_unit
from facebench.io.files import data_folder
from facebench.workflows.find import fit_finder
from facebench_plugins.detectors.facespace import scores

COURSE_METHOD = "facespace:size=25x25,components=10,weighting=variance,contrast=0,skin=0"


class OnOpenCV(scores.Space):
    """The same scan, with every filter and correlation done by OpenCV."""

    def scores(self, grey):
        grey, faces = grey - np.float32(0.5), self.faces
        if radius := self.contrast:
            blur = partial(cv2.blur, ksize=(2 * radius + 1,) * 2, borderType=cv2.BORDER_REPLICATE)
            mean = blur(grey)
            grey = (grey - mean) / np.sqrt(blur(grey * grey) - mean**2 + scores.LEAST_CONTRAST**2)
        height, width = faces.shape[1:]
        sums, squares = (
            table[height:, width:] - table[:-height, width:]
            - table[height:, :-width] + table[:-height, :-width]
            for table in cv2.integral2(grey, sdepth=cv2.CV_64F, sqdepth=cv2.CV_64F)
        )  # fmt: skip
        products = (cv2.matchTemplate(grey, face, cv2.TM_CCORR) for face in faces)
        return self.scores_from(sums, squares, products)


def seconds(finders, photos, runs=3):
    """The median time that each finder takes over all the photos. They take turns."""
    times = [[] for _ in finders]
    for _ in range(runs):
        for finder, taken in zip(finders, times, strict=True):
            started = time.process_time()
            for photo in photos:
                finder.find(photo)
            taken.append(time.process_time() - started)
    return [statistics.median(taken) for taken in times]


def scans():
    paths = pictures_under(data_folder() / "mit-cmu")[::5]
    photos = [to_unit(to_grey(read_image(path))) for path in paths]
    megapixels = sum(photo.size for photo in photos) / 1e6
    pairs = {}
    for name, spec in ("facespace", "facespace"), ("facespace, as taught", COURSE_METHOD):
        ours = fit_finder(spec, "course").finder
        peer = replace(ours, space=OnOpenCV(*astuple(ours.space)))
        np.testing.assert_allclose(ours.find(photos[0])[0], peer.find(photos[0])[0], atol=0.01)
        pairs[name, "matchTemplate"] = ours, peer
    pairs["hog", "haar"] = fit_finder("hog", "course").finder, fit_finder("haar").finder
    rows = []
    for (name, peer_name), finders in pairs.items():
        ours, peer = (taken / megapixels for taken in seconds(finders, photos))
        rows.append([name, ours, peer_name, peer, f"{peer / ours:.2f}x"])
    headers = ["detector", "s/megapixel", "peer", "s/megapixel", "speed-up"]
    print(tabulate(rows, headers, floatfmt=".3f"))


def phone_photo():
    """The whole command on 12 megapixels that are stored on their side."""
    upright = Image.open(data_folder() / "course" / "group" / "group01.tga").convert("RGB")
    exif = Image.Exif()
    exif[0x0112] = 6
    with tempfile.TemporaryDirectory() as folder:
        photo, marked = Path(folder) / "phone.jpg", Path(folder) / "marked.jpg"
        stored = upright.resize((4242, 2828)).transpose(Image.Transpose.ROTATE_90)
        stored.save(photo, exif=exif, quality=92)
        find = [*FACEBENCH, "find", str(photo)]
        commands = {
            "find": find,
            "find -o marked.jpg": [*find, "-o", str(marked)],
            "find --detector facespace": [*find, "--detector", "facespace"],
            "find --detector haar": [*find, "--detector", "haar"],
        }
        print(tabulate(race(commands, runs=2).items(), ["12 megapixels", "cost"]))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    phone_photo()
    print()
    with threadpool_limits(1):
        scans()

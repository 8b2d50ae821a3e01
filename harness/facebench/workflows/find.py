"""`facebench.find`: the faces in photographs.

For photographs in memory:

    search = fit_finder()            # or fit_finder("hog", faces="course")
    for box in search.faces(photo):  # x, y, width, height, score; best first
        pixels = facebench.scanning.crop(photo, box)
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from facebench import scanning
from facebench.contracts.arrays import Array
from facebench.contracts.parameters import Size
from facebench.errors import InputError, PluginError, counted
from facebench.images import fingerprint, read_image, resize
from facebench.io.writing import Writer, named_in
from facebench.registry.discovery import Registry
from facebench.registry.specs import resolve_one
from facebench.samples.search import FaceSizes, Search, crops_of, fit_detector, is_pretrained
from facebench.sheets import BOX, Mark, displayable, heated, marked, save_picture
from facebench.workflows.destinations import Destination
from facebench.workflows.options import (
    alternatives,
    listed_pictures,
    one_dataset,
    parse_scales,
    parse_size,
)

DEFAULT_DETECTOR = "hog"
DEFAULT_CROPS = Path("crops")
MOST_MARKS = 1000


@dataclass(frozen=True, eq=False)
class Finding:
    image: str
    faces: Array = field(default_factory=lambda: np.empty((0, 5)))  # box and score, best first
    reason: str = ""  # why it has no face, or why it could not be searched
    failed: bool = False
    passed_over: int = 0  # faces other than the one that was cropped
    least: float | None = None  # if it was shrunk, the width of the smallest face looked for
    written: Sequence[Path] = ()


@dataclass(frozen=True, eq=False)
class Findings:
    detector: str
    window: tuple[float, float]
    threshold: float
    photos: Sequence[Finding]

    def rows(self) -> list[dict[str, Any]]:
        """One record for each face: photo by photo, and best first."""
        return [
            {"image": photo.image}
            | dict(zip(BOX, map(round, box), strict=True))
            | {"score": score, "scale": round(self.window[0] / box[2], 4)}
            for photo in self.photos
            for *box, score in photo.faces.tolist()
        ]

    def notes(self) -> list[str]:
        """What the rows do not show."""
        notes = []
        for what, photos in (
            ("No face in", [x for x in self.photos if not len(x.faces) and not x.failed]),
            ("Could not search", [x for x in self.photos if x.failed]),
        ):
            notes += [f"{what} {self._share(photos)}:"] if photos else []
            notes += [f"  {x.reason}" if x.failed else f"  {x.image}: {x.reason}." for x in photos]
        if crowded := [photo for photo in self.photos if photo.passed_over]:
            notes.append(f"More than one face in {self._share(crowded)}. The best was cropped:")
            notes += [f"  {x.image}: {x.passed_over + 1} faces." for x in crowded]
        if widths := [photo.least for photo in self.photos if photo.least]:
            notes.append(
                f"In {counted(len(widths), 'large photo')}, faces narrower than about "
                f"{max(widths):.0f} pixels were not looked for. --min-face sets that width."
            )
        return notes

    def _share(self, photos: Sequence[Finding]) -> str:
        return f"{len(photos):,} of {counted(len(self.photos), 'photo')}"


def fit_finder(detector: Any = None, faces: Any = None, registry: Registry | None = None) -> Search:
    """One detector, fitted on the crops of `faces`. The default is `hog`.

    With no `faces`, a pretrained detector is used as it comes, and any other is fitted on `dome`.
    """
    registry = registry or Registry()
    chosen = resolve_one(registry, "detector", DEFAULT_DETECTOR if detector is None else detector)
    if not alternatives(faces) and is_pretrained(chosen):
        return fit_detector(chosen, None)
    return fit_detector(chosen, crops_of(one_dataset(registry, faces)))


def find(
    photos: Any,
    *,
    detector: Any = None,
    faces: Any = None,
    scale: str | float | Sequence[float] | None = None,
    min_face: float | None = None,
    mark: int | None = None,
    threshold: float | None = None,
    crop: bool = False,
    size: Any = None,
    output: Any = None,
    heatmap: str | Path | None = None,
    plugin: Any = None,
    progress: Callable[[int, int], None] | None = None,
    removed: Callable[[list[Path]], None] | None = None,
) -> Findings:
    """Find the faces in a file, a folder tree, or a list of these.

    `output` is a picture file or a folder, for the marked photos or the crops. The other options
    are those of `facebench find`. Of many photos, one that cannot be searched stops no other.
    `removed` is told of the stale pictures of an earlier run that were deleted.
    """
    _check(mark, threshold, crop, size)
    given = [Path(path) for path in alternatives(photos)]
    if not given:
        raise InputError("Name a photo, or a folder of photos.")
    files, sizes, crop_size = (
        list(listed_pictures(given)),
        FaceSizes(parse_scales(scale), min_face),
        parse_size(size),
    )
    outputs = [Path(path) for path in alternatives(output, *[DEFAULT_CROPS] * crop)]
    crops = (mark or 1) if crop else 0
    pictures = [Destination(place, given, files, crops) for place in outputs]
    heatmaps = [Destination(Path(heatmap), given, files)] if heatmap else []
    writer = Writer(named_in([files, detector, faces, plugin]))
    for place in (*pictures, *heatmaps):
        writer.claim((path for own in place.files.values() for path in own), place.kind)

    search = fit_finder(detector, faces, Registry(alternatives(plugin)))
    if threshold is not None:
        search = replace(search, threshold=threshold)
    if heatmap and not search.maps_heat:
        raise InputError(f"{search.detector.label} has no heat map. Try hog or facespace.")
    job = _Job(search, sizes, mark, crop, crop_size)
    findings = []
    for file in files:
        try:
            photo = read_image(file)
            finding = job.look_at(photo, file.as_posix())
        except (InputError, PluginError) as error:
            if len(files) == 1:
                raise
            reason = str(error) if str(file) in str(error) else f"{file}: {error}"
            findings.append(Finding(file.as_posix(), reason=reason, failed=True))
        else:
            written, pixels = [], fingerprint(photo).partition(":")[2]
            for place, path, picture in job.pictures(photo, file, finding, pictures, heatmaps):
                save_picture(picture, path, place.signature(path, file, pixels), quality=95)
                written.append(path)
            findings.append(replace(finding, written=written))
        if progress:
            progress(len(findings), len(files))
    searched = [file for file, each in zip(files, findings, strict=True) if not each.failed]
    fresh = {path for each in findings for path in each.written}
    stale = [
        path
        for place in (*pictures, *heatmaps)
        for path in place.remove_stale(writer, searched, fresh)
    ]
    if stale and removed:
        removed(stale)
    return Findings(search.detector.label, search.window, search.threshold, findings)


def _check(mark: int | None, threshold: float | None, crop: bool, size: Any) -> None:
    if mark is not None and not 1 <= mark <= MOST_MARKS:
        raise InputError(f"--mark must be from 1 to {MOST_MARKS:,}, not {mark}.")
    if threshold is not None and mark is not None:
        raise InputError("Give --mark or --threshold, not both.")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold must be a score, not {threshold}.")
    if size is not None and not crop:
        raise InputError("--size is the size of the crops, so it needs --crop.")


@dataclass(frozen=True)
class _Job:
    search: Search
    sizes: FaceSizes
    mark: int | None
    crop: bool
    size: Size | None

    def look_at(self, photo: Array, name: str) -> Finding:
        search = self.search
        candidates = search.candidates(photo, self.sizes)
        faces = search.chosen(candidates, self.mark)
        kept = faces[:1] if self.crop and not self.mark else faces
        reason = ""
        if len(candidates) and not len(faces):
            reason = f"the best score, {candidates[0, 4]:.3g}, is under {search.threshold:.3g}"
        elif not len(faces):
            reason = search.obstacle(photo, self.sizes) or "nothing in it is like a face"
        zoom = search.zoom(photo, self.sizes)
        least = search.window[0] / zoom if self.sizes == FaceSizes() and zoom < 1 else None
        return Finding(name, kept, reason, passed_over=len(faces) - len(kept), least=least)

    def pictures(
        self,
        photo: Array,
        file: Path,
        finding: Finding,
        outputs: Sequence[Destination],
        heatmaps: Sequence[Destination],
    ) -> Iterator[tuple[Destination, Path, Image.Image]]:
        for place in outputs:
            if not self.crop:
                marks = [Mark(box, str(rank)) for rank, box in enumerate(finding.faces, 1)]
                yield place, place.files[file][0], marked(photo, marks[::-1])
                continue
            for path, box in zip(place.files[file], finding.faces, strict=False):
                pixels = scanning.crop(photo, box)
                pixels = resize(pixels, self.size) if self.size else pixels
                yield place, path, Image.fromarray(displayable(pixels))
        for place in heatmaps:
            heat = self.search.heatmap(photo, self.sizes)
            yield place, place.files[file][0], heated(photo, heat, self.search.threshold)

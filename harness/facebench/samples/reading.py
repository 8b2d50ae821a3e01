"""One pass over a dataset's pictures: on every core, and with each file decoded once
for all runs.
"""

import math
import os
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import xxhash

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.parameters import Size
from facebench.errors import InputError, blame, listed
from facebench.images import ImageFiles, fingerprint, resize, stored_form, to_colour, to_grey
from facebench.io.cache import IMAGES, Cache
from facebench.io.decoding import decode
from facebench.samples import copies
from facebench.samples.pixels import Pixels
from facebench.samples.table import Samples

_CHUNK = 16
# Pictures that take less than this each, such as PGM files, gain nothing from threads or the cache.
_SLOW_SECONDS = 1e-4
_WORTH_KEEPING = 200  # pictures


class _Seen(NamedTuple):
    """All that a run needs of one picture."""

    fingerprint: str
    grey_fingerprint: str
    sketch: Array
    forms: Sequence[Array]  # resized: one for each of the colours that were asked for


class Reading:
    """What the pictures showed. `pixels` holds them at `size`, grey or in colour as asked.

    Only those of `wanted` are read. Without a `size`, any that is unlike the first is left blank.
    """

    def __init__(
        self,
        samples: Samples,
        size: tuple[int, int] | None = None,
        colours: Sequence[bool] = (),
        wanted: Array | None = None,
        cache: Cache | None = None,
    ) -> None:
        self._samples, self._size, self._colours = samples, size, colours
        self.fingerprints = [""] * len(samples)
        self.unreadable: dict[int, str] = {}  # the cause, by the image's index
        self.pixels: dict[bool, Pixels] = {}
        self._grey_fingerprints = self.fingerprints.copy()
        self._sketches = np.zeros(len(samples), copies.SKETCH)
        self._places = np.arange(len(samples)) if wanted is None else np.flatnonzero(wanted)
        images = samples.faces.images
        with blame(samples.label, "load"):
            if isinstance(images, ImageFiles) and images.plain:
                self._read_files(images, cache)
            else:
                for at in self._places.tolist():
                    self._take(at, self._seen(at, partial(images.__getitem__, at)))

    def _read_files(self, files: ImageFiles, cache: Cache | None) -> None:
        key = self._samples.label, self._size, tuple(self._colours), files.strict
        known = _recalled(cache.get(key, IMAGES) if cache else None)
        digests = np.zeros(len(files), np.uint64)
        contents = self._contents(files, digests, known)

        def decoded(chunk: Sequence[tuple[int, bytes, str]]) -> list[tuple[int, _Seen | str]]:
            return [
                (at, self._seen(at, partial(decode, content, name, files.strict)))
                for at, content, name in chunk
            ]

        # One at a time while that is quick. The very first also pays for imports.
        done, seconds = 0, 0.0
        for first in islice(contents, 2 * _CHUNK):
            started = time.perf_counter()
            self._take(*decoded([first])[0])
            done, seconds = done + 1, seconds + (time.perf_counter() - started) * bool(done)
        slow = seconds > _SLOW_SECONDS * done
        chunks = iter(lambda: list(islice(contents, _CHUNK)), [])
        # Each decoding sets warning filters, which is unsafe in threads. This puts them back.
        with warnings.catch_warnings(action="ignore"):
            for chunk in (_on_every_core if slow else map)(decoded, chunks):
                done += len(chunk)
                for at, seen in chunk:
                    self._take(at, seen)
        if cache and slow and done >= min(_WORTH_KEEPING, len(known) + 1 if known else math.inf):
            self._keep(cache, key, digests)

    def _contents(
        self, files: ImageFiles, digests: Array, known: Mapping[int, _Seen]
    ) -> Iterator[tuple[int, bytes, str]]:
        """The files that must be decoded. The others are taken from `known` on the way."""
        for at in self._places.tolist():
            try:
                content, name = files.content(at)
            except InputError as error:
                self._take(at, str(error))
                continue
            digests[at] = digest = xxhash.xxh3_64_intdigest(content)
            if seen := known.get(digest):
                self._take(at, seen)
            else:
                yield at, content, name

    def _keep(self, cache: Cache, key: object, digests: Array) -> None:
        places = self._places
        size = sum(x.values * x.dtype.itemsize for x in self.pixels.values()) * len(places)
        if self.unreadable or not cache.takes(size) or (not self._size and self.unequal_sizes()):
            return
        texts = np.array([self.fingerprints, self._grey_fingerprints], "S").T[places]
        forms = {
            f"form{at}": self.pixels[colour][places] for at, colour in enumerate(self._colours)
        }
        found = {"digests": digests[places], "texts": texts, "sketches": self._sketches[places]}
        cache.put(key, found | forms, IMAGES)

    def _seen(self, at: int, read: Callable[[], Array]) -> _Seen | str:
        """Or why the picture cannot be read."""
        try:
            given = read()
        except InputError as error:
            return str(error)
        image = stored_form(np.asarray(given), f"{self._samples.label}: {self._samples.names[at]}")
        grey, own = to_grey(image), fingerprint(image)
        size = self._size or (image.shape[1], image.shape[0])
        forms = [resize(to_colour(image) if colour else grey, size) for colour in self._colours]
        return _Seen(own, own if grey is image else fingerprint(grey), copies.sketch(grey), forms)

    def _take(self, at: int, seen: _Seen | str) -> None:
        if isinstance(seen, str):
            self.unreadable[at] = seen
            return
        self.fingerprints[at], self._grey_fingerprints[at], self._sketches[at], forms = seen
        for colour, form in zip(self._colours, forms, strict=True):
            if colour not in self.pixels:
                self.pixels[colour] = self._room(form)
            if form.shape == self.pixels[colour].shape and not self._is_stored(form):
                self.pixels[colour].put(at, form)

    def _is_stored(self, form: Array) -> bool:
        """Whether the dataset's own array already holds its images in this form."""
        images = self._samples.faces.images
        alike = isinstance(images, np.ndarray) and images.shape[1:] == form.shape
        return alike and isinstance(images, np.ndarray) and images.dtype == np.uint8

    def _room(self, first: Array) -> Pixels:
        if self._is_stored(first):
            return Pixels(np.ascontiguousarray(self._samples.faces.images))
        holder = f"At {Size(*first.shape[1::-1])}, {self._samples.label}"
        size, advice = len(self._places) * first.nbytes, "Choose a smaller --size."
        limits.within(size, limits.MOST_SET_BYTES, "bytes", holder, advice)
        return Pixels.blank(len(self._samples), first, len(self._places))

    def exact_copies(self) -> Array:
        """For each image, the first with the same grey pixels."""
        return copies.exact_copies(self._grey_fingerprints)

    def originals(self) -> Array:
        """For each image, the first of which it is an exact or a recompressed copy."""
        return copies.with_recompressed(self.exact_copies(), self._sketches, self._grey)

    def altered_copies(self, originals: Array) -> list[tuple[int, int, str]]:
        return copies.altered_copies(originals, self._sketches, self._grey)

    def _grey(self, at: int) -> Array:
        return to_grey(self._samples.image(at))

    def sizes(self) -> list[str]:
        """Of each image, such as "92x112"; empty if it was not read."""
        return [each.partition(":")[0] for each in self.fingerprints]

    def unequal_sizes(self) -> str:
        """A message, if the images differ in size."""
        sizes = self.sizes()
        if len(counts := Counter(filter(None, sizes))) < 2:
            return ""
        examples = dict(zip(sizes, self._samples.names, strict=True))
        found = [f"{size} ({n:,}, such as {examples[size]})" for size, n in counts.most_common()]
        return (
            f"The images of {self._samples.label} differ in size: {listed(found, 4)}. "
            f"Choose one for all, such as --size {counts.most_common(1)[0][0]}."
        )


def _recalled(arrays: Mapping[str, Array] | None) -> dict[int, _Seen]:
    if not arrays:
        return {}
    digests, texts, sketches, *forms = arrays.values()
    rows = zip(digests.tolist(), texts.astype(str).tolist(), sketches, *forms, strict=True)
    return {digest: _Seen(own, grey, sketch, each) for digest, (own, grey), sketch, *each in rows}


def _on_every_core(work: Callable[[Any], Any], chunks: Iterable[Any]) -> Iterator[Any]:
    """`map`, in threads. Unlike the executor's own, it reads only a little ahead."""
    from concurrent.futures import Future, ThreadPoolExecutor

    threads = min(os.cpu_count() or 1, 8)  # Beyond that, they wait for Python's lock.
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Any]] = deque()
        for chunk in chunks:
            waiting.append(pool.submit(work, chunk))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)

"""One pass over a dataset's pictures, on every core. Each file is decoded once for all runs."""

import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import xxhash

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.parameters import Size
from facebench.errors import InputError, blame, listed
from facebench.images import (
    ImageFiles,
    fingerprint,
    resize,
    resize_all,
    stored_form,
    to_colour,
    to_grey,
)
from facebench.io.cache import IMAGES, Cache
from facebench.io.decoding import decode
from facebench.linalg import blocks, linked
from facebench.samples import copies
from facebench.samples.labels import grouped
from facebench.samples.pixels import Pixels
from facebench.samples.table import Samples
from facebench.threads import in_threads

_CHUNK, _TRIAL = 16, 8
_MOST_HELD_VALUES = 1 << 17  # A larger picture is resized at once, and not with its chunk.
# Pictures that take less than this each, such as PGM files, gain nothing from threads or the cache.
_SLOW_SECONDS = 1e-4
_WORTH_KEEPING = 200  # pictures


class _Seen(NamedTuple):
    """All that a run needs of some pictures, whose forms are of one shape and depth."""

    places: Array
    fingerprints: Sequence[Sequence[str]]  # of each picture as it is, and in grey
    sketches: Array
    forms: Sequence[Array]  # resized: a batch for each of the colours that were asked for


# A picture's place in the dataset, and what decodes it.
_Due = tuple[int, Callable[[], Array]]


class Reading:
    """What the pictures showed. `pixels` holds them at `size`, grey or in colour as asked.

    Without a `size`, any that is unlike the first is left blank. With the mask `listed`, only those
    are read, and only exact copies can be told.
    """

    def __init__(
        self,
        samples: Samples,
        size: tuple[int, int] | None = None,
        colours: Sequence[bool] = (),
        listed: Array | None = None,
        cache: Cache | None = None,
    ) -> None:
        self._samples, self._size, self._colours = samples, size, colours
        self.unreadable: dict[int, str] = {}  # the cause, by the image's index
        self.pixels: dict[bool, Pixels] = {}
        self._fingerprints = np.full((len(samples), 2), "", object)
        self._sketched = listed is None
        self._sketches = np.zeros(
            (len(samples), copies.SKETCH_SIDE**2 * self._sketched), np.float16
        )
        self._wanted = np.ones(len(samples), bool) if listed is None else listed
        self._places = np.flatnonzero(self._wanted)
        # Once it has freed a block this large, glibc stops handing each chunk's memory back to the
        # system, which costs a tenth of the time.
        np.empty(1 << 24, np.uint8)
        images = samples.listed.images
        with blame(samples.label, "load"):
            if isinstance(images, ImageFiles) and images.plain:
                self._read_files(images, cache)
            else:
                due = ((at, partial(images.__getitem__, at)) for at in self._places.tolist())
                self._take(map(self._seen, _chunks(due)))

    @property
    def fingerprints(self) -> list[str]:
        return list(self._fingerprints[:, 0])

    def _read_files(self, files: ImageFiles, cache: Cache | None) -> None:
        key = self._samples.label, self._size, tuple(self._colours), self._sketched, files.strict
        stored = (cache.get(key, IMAGES) if cache else None) or {"digests": np.zeros(0)}
        known = {digest: row for row, digest in enumerate(stored["digests"].tolist())}
        digests: dict[int, int] = {}

        def unknown() -> Iterator[_Due]:
            # All at once: between decodings, each would have to win back Python's lock.
            for at, stamp in [(at, files.stamp(at)) for at in self._places.tolist()]:
                if stamp:
                    digests[at] = stamp
                    if stamp not in known:
                        yield at, partial(files.__getitem__, at)
                    continue
                try:
                    content, name = files.content(at)
                except InputError as error:
                    self.unreadable[at] = str(error)
                    continue
                digests[at] = digest = xxhash.xxh3_64_intdigest(content)
                if digest not in known:
                    yield at, partial(decode, content, name, files.strict)

        due = unknown()
        self._take([self._seen(list(islice(due, _TRIAL)))])  # These also pay for imports.
        trial, started = list(islice(due, _TRIAL)), time.perf_counter()
        self._take([self._seen(trial)])
        slow = time.perf_counter() - started > _SLOW_SECONDS * _TRIAL
        # Each decoding sets warning filters, which is unsafe in threads. This puts them back.
        with warnings.catch_warnings(action="ignore"):
            chunks = _chunks(due)
            self._take(in_threads(self._seen, chunks) if slow else map(self._seen, chunks))
        recalled = {at: known[digest] for at, digest in digests.items() if digest in known}
        self._take(_recalled(stored, recalled))
        if cache and slow and len(digests) - len(recalled) >= _WORTH_KEEPING:
            self._keep(cache, key, np.array(list(digests.values()), np.uint64))

    def _keep(self, cache: Cache, key: object, digests: Array) -> None:
        places = self._places
        size = sum(x.values * x.dtype.itemsize for x in self.pixels.values()) * len(places)
        if (
            self.unreadable
            or not cache.takes(size)
            or (size and not self._size and self.unequal_sizes())
        ):
            return
        texts, sketches = self._fingerprints[places].astype("S"), self._sketches[places]
        forms = {f"form{at}": self.pixels[x].held() for at, x in enumerate(self._colours)}
        cache.put(key, {"digests": digests, "texts": texts, "sketches": sketches} | forms, IMAGES)

    def _seen(self, chunk: Sequence[_Due]) -> list[_Seen]:
        places, fingerprints, sketches, forms = [], [], [], []
        for at, read in chunk:
            try:
                given = read()
            except InputError as error:
                self.unreadable[at] = str(error)
                continue
            image = stored_form(
                np.asarray(given), f"{self._samples.label}: {self._samples.names[at]}"
            )
            grey, own = to_grey(image), fingerprint(image)
            places.append(at)
            fingerprints.append((own, own if grey is image else fingerprint(grey)))
            sketches.append(copies.sketch(grey) if self._sketched else ())
            whole = [to_colour(image) if colour else grey for colour in self._colours]
            size = self._size if image.size > _MOST_HELD_VALUES else None
            forms.append([resize(each, size) for each in whole] if size else whole)
        if self._size and self._colours:
            resized = (resize_all(each, self._size) for each in zip(*forms, strict=True))
            forms = list(map(list, zip(*resized, strict=True)))
        kinds = grouped(
            range(len(places)), lambda at: tuple([(x.shape, x.dtype) for x in forms[at]])
        )
        return [
            _Seen(
                np.take(places, alike),
                [fingerprints[at] for at in alike],
                np.take(sketches, alike, axis=0),
                [np.array(each) for each in zip(*(forms[at] for at in alike), strict=True)],
            )
            for alike in kinds.values()
        ]

    def _take(self, chunks: Iterable[Iterable[_Seen]]) -> None:
        for places, fingerprints, sketches, forms in chain.from_iterable(chunks):
            self._fingerprints[places], self._sketches[places] = fingerprints, sketches
            for colour, batch in zip(self._colours, forms, strict=True):
                if colour not in self.pixels:
                    self.pixels[colour] = self._room(batch[0])
                if batch.shape[1:] == self.pixels[colour].shape and not self._is_stored(batch[0]):
                    self.pixels[colour].put(places, batch)

    def _is_stored(self, form: Array) -> bool:
        """Whether the dataset's own array already holds its images in this form."""
        images = self._samples.listed.images
        alike = isinstance(images, np.ndarray) and images.shape[1:] == form.shape
        return alike and isinstance(images, np.ndarray) and images.dtype == np.uint8

    def _room(self, first: Array) -> Pixels:
        if self._is_stored(first):
            return Pixels(np.ascontiguousarray(self._samples.listed.images))
        holder = f"At {Size(*first.shape[1::-1])}, {self._samples.label}"
        size, advice = len(self._places) * first.nbytes, "Choose a smaller --size."
        limits.within(size, limits.MOST_SET_BYTES, "bytes", holder, advice)
        return Pixels.blank(self._wanted, first)

    def exact_copies(self) -> Array:
        """For each image, the first with the same grey pixels."""
        return copies.exact_copies(self._fingerprints[:, 1].tolist())

    def originals(self) -> Array:
        """For each image, the first of which it is an exact or a recompressed copy."""
        return copies.with_recompressed(self.exact_copies(), self._sketches, self._grey)

    def originals_with(self, other: "Reading") -> list[Array]:
        """`originals` of these images and of the other's, as if they were one set.

        One may be a smaller edition of the other, so altered copies between them count too.
        """
        count = len(self._samples)
        found = copies.exact_copies([*self._fingerprints[:, 1], *other._fingerprints[:, 1]])
        if self._sketched:
            sketches = np.concatenate([self._sketches, other._sketches])

            def read(at: int) -> Array:
                return self._grey(at) if at < count else other._grey(at - count)

            found = copies.with_recompressed(found, sketches, read)
            altered = [x[:2] for x in copies.altered_copies(found, sketches, read, count)]
            found = linked(found, np.array(altered, int).reshape(-1, 2).T)
        return np.split(found, [count])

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


def _chunks(due: Iterator[_Due]) -> Iterator[list[_Due]]:
    return iter(lambda: list(islice(due, _CHUNK)), [])


def _recalled(stored: Mapping[str, Array], rows: Mapping[int, int]) -> Iterator[list[_Seen]]:
    """The cache's rows, by the places of their images."""
    places, own = np.array(list(rows)), np.array(list(rows.values()))
    for part in blocks(len(rows), 8 * _CHUNK):
        _, texts, sketches, *forms = (each[own[part]] for each in stored.values())
        yield [_Seen(places[part], texts.astype(str).tolist(), sketches, forms)]

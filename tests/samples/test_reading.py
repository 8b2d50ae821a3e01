"""Pictures are read only if they are used, decoded once, and need not fit in memory."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import facebench
from facebench.images import read_image, resize_all
from facebench.io import sources
from facebench.samples import pixels, reading
from support import toy_faces


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that are decoded. Every set counts as slow and worth keeping."""
    names, decode = [], reading.decode
    monkeypatch.setattr(reading, "decode", lambda *x: names.append(Path(x[1]).name) or decode(*x))
    monkeypatch.setattr(reading, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(reading, "_WORTH_KEEPING", 1)
    return names


@pytest.fixture
def folder(tmp_path):
    for at, (image, label) in enumerate(
        zip(*toy_faces(10, 8, (20, 24, 3), noise=150), strict=True)
    ):
        (tmp_path / f"faces/p{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / f"faces/p{label}/{at}.png")
    return tmp_path / "faces"


def scores(folder, method, **options):
    spec = f"folder:path={folder}"
    return (
        facebench.run(method, spec, size="12x10", train=3, keep_scores=True, **options)
        .cells[0]
        .scores
    )


def test_only_new_and_changed_files_are_decoded_again(folder, decoded):
    scores(folder, "euclidean")
    assert len(decoded) == 80
    decoded.clear()
    Image.open(folder / "p0/1.png").rotate(180).save(folder / "p0/1.png")
    recalled = scores(folder, "nearest")
    assert decoded == ["1.png"]
    assert (recalled == scores(folder, "nearest", cache=False)).all()


def test_a_list_of_pairs_reads_only_its_images(folder, decoded):
    (folder / "p9/79.png").write_bytes(b"damaged")
    (pairs := folder.with_name("pairs.txt")).write_text("p0 1 2\np0 3 p1 8\n")
    assert facebench.verify("euclidean", f"folder:path={folder}", pairs=pairs).succeeded
    assert sorted(decoded) == ["1.png", "2.png", "3.png", "8.png"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_set_that_is_kept_on_disk_gives_the_same_distances(folder, monkeypatch, jobs):
    deep = np.random.default_rng(0).integers(0, 65536, (20, 24), np.uint16)
    Image.fromarray(deep).save(folder / "p5/41.png")
    resident = scores(folder, "nearest", cache=False)
    monkeypatch.setattr(pixels, "_MOST_RESIDENT_BYTES", 0)
    assert (scores(folder, "nearest", cache=False, jobs=jobs) == resident).all()


def test_pixels_on_disk_are_sent_to_several_workers_at_once_unmixed(monkeypatch):
    monkeypatch.setattr(pixels, "_MOST_RESIDENT_BYTES", 0)
    images = np.random.default_rng(0).integers(0, 256, (2000, 4, 4), np.uint8)
    kept = pixels.Pixels.blank(every := np.ones(len(images), bool), images[0])
    kept.put(np.arange(len(images)), images)
    with ThreadPoolExecutor(4) as pool:  # The second shares the first one's file.
        sent = pool.map(pickle.dumps, [kept, kept.keeping(every, "", kept.marks)] * 4)
    assert all((pickle.loads(each).whole() == images).all() for each in sent)


def test_a_settled_file_is_not_read_again_unless_it_changes(folder, monkeypatch):
    names, read = [], sources.Folder.read
    monkeypatch.setattr(sources.Folder, "read", lambda *x: names.append(x[1]) or read(*x))
    monkeypatch.setattr(sources, "_SETTLED_SECONDS", 0)
    monkeypatch.setattr(reading, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(reading, "_WORTH_KEEPING", 1)
    path = folder / "p0/1.bmp"
    Image.open(folder / "p0/0.png").rotate(90).save(path)
    scores(folder, "euclidean")
    before = path.stat()
    Image.open(path).rotate(180).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    names.clear()
    recalled = scores(folder, "nearest")
    assert names == ["p0/1.bmp"]
    assert (recalled == scores(folder, "nearest", cache=False)).all()


@pytest.mark.parametrize("count", [1, 4, 9, 16])
@pytest.mark.parametrize("size", [(7, 5), (31, 9), (12, 23), (64, 50), (31, 23)])
def test_pictures_that_are_resized_together_have_pillows_pixels(count, size):
    pictures = list(np.random.default_rng(0).integers(0, 256, (count, 23, 31), np.uint8))
    expected = [Image.fromarray(x).resize(size, Image.Resampling.BILINEAR) for x in pictures]
    assert np.array_equal(resize_all(pictures, size), expected)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_has_pillows_pixels(tmp_path, mode, subsampling, progressive):
    noise = np.random.default_rng(0).integers(0, 256, (37, 45, 3), np.uint8)
    path = tmp_path / "a.jpg"
    Image.fromarray(noise).convert(mode).save(
        path, subsampling=subsampling, progressive=progressive
    )
    expected = Image.open(path).convert("L" if mode == "L" else "RGB")
    assert np.array_equal(read_image(path), expected)

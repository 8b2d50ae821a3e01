import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from facebench import InputError
from facebench.images import pictures_under, read_image, stored_form, to_grey, to_unit

GREY = np.random.default_rng(0).integers(0, 256, (6, 4), np.uint8)


@pytest.fixture
def read(tmp_path):
    def written(content):
        (tmp_path / "picture").write_bytes(content)
        return read_image(tmp_path / "picture")

    return written


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [
        *[
            (format, mode, {})
            for format in ("PNG", "BMP", "TIFF", "TGA")
            for mode in ("L", "P", "RGB")
        ],
        ("PNG", "LA", {}),
        ("PNG", "RGBA", {}),
        ("GIF", "L", {}),
        ("PPM", "L", {}),
        ("PPM", "RGB", {}),
        ("TGA", "RGBA", {"rle": True, "orientation": 1}),
        ("TGA", "P", {"rle": True}),
        ("TIFF", "L", {"compression": "tiff_lzw"}),
        ("WEBP", "RGB", {"lossless": True}),
        ("JPEG2000", "L", {}),
    ],
)
def test_content_tells_the_format(tmp_path, format, mode, options):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "face.sad", format, **options)
    assert pictures_under(tmp_path) == [tmp_path / "face.sad"]
    assert np.array_equal(to_grey(read_image(tmp_path / "face.sad")), GREY)


@pytest.mark.parametrize(("descriptor", "rows"), [(0, GREY[::-1]), (0x20, GREY)])
def test_tga_of_either_origin(read, descriptor, rows):
    header = struct.pack("<BBB5x4xHHBB", 0, 0, 3, 4, 6, 8, descriptor)
    assert np.array_equal(read(header + rows.tobytes()), GREY)


@pytest.mark.parametrize(
    "content",
    [
        b"P5 4 6 255 " + GREY.tobytes(),
        b"P5\n# 9 9 9\n4 # wide\n6\n255\n" + GREY.tobytes() + b"\n",
        b"P2\r\n4 6\r\n255\r\n" + " ".join(map(str, GREY.flat)).encode(),
        b"P5\n4 6\n65535\n" + (GREY.astype(int) * 257).astype(">u2").tobytes(),
        b"P5\n4 6\n1020\n" + (GREY.astype(int) * 4).astype(">u2").tobytes(),
        b"P2\n4 6\n1020\n" + " ".join(map(str, (GREY.astype(int) * 4).flat)).encode(),
    ],
)
def test_pgm_is_scaled_by_its_own_white(read, content):
    assert np.array_equal(stored_form(read(content), ""), GREY)


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bits_are_kept(tmp_path, format):
    deep = np.array([[0, 1000], [40001, 65535]], np.uint16)
    Image.fromarray(deep).save(tmp_path / "deep", format)
    assert to_unit(stored_form(read_image(tmp_path / "deep"), "")) == pytest.approx(deep / 65535)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "HEIF"])
def test_a_phone_photo_is_turned_upright(tmp_path, format):
    if format == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    upright = np.zeros((96, 64), np.uint8)
    upright[:32, :32] = 250
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = Image.fromarray(np.rot90(upright)).convert("RGB")
    sideways.save(tmp_path / "photo", format, exif=exif.tobytes())
    assert np.abs(to_grey(read_image(tmp_path / "photo")) - upright.astype(int)).mean() < 4


def png_header(width, height):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"<html>Not found</html>", "damaged, or is not PGM"),
        (b"P5\n4 6\n255\n" + GREY.tobytes()[:-1], "cut short, with 23 of its 24"),
        (b"P5\n4 5\n255\n" + GREY.tobytes(), "24 bytes of pixels, and its header says 20"),
        (b"\x89PNG\r\n\x1a\nxxxxxxxx", "picture"),
        (png_header(4, 6), "truncated"),
        (png_header(13_000, 13_000), "limit is 150,000,000"),
        (png_header(90_000, 90_000), "limit of 150,000,000"),
        (b"P5\n90000 90000\n255\n", "limit is 150,000,000"),
    ],
)
def test_a_bad_picture_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_odd_files_from_public_copies(data, deck):
    odd = data("odd")
    assert np.array_equal(read_image(odd / "header-comment-s1-1.pgm"), deck[0])
    assert np.array_equal(read_image(odd / "subject02.sad"), Image.open(odd / "subject02.sad"))
    assert read_image(odd / "shrunk-yaleB01_P00A+000E+00.pgm").shape == (24, 24)
    for shot in (6, 7):
        with pytest.raises(InputError, match=f"s1-{shot}.pgm: its newlines were converted"):
            read_image(odd / f"newlines-converted-s1-{shot}.pgm")

import struct
import zlib

import numpy as np
import pytest
import tifffile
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
        (b"Not found", "damaged, or is not PGM"),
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


def packed_tiff(levels, bits, order, photometric):
    """Written from the specification: rows are padded to a byte, high bits first."""
    rows = ["".join(f"{value:0{bits}b}" for value in row.flat) for row in levels]
    length = -(-len(rows[0]) // 8)
    strip = b"".join(int(row.ljust(8 * length, "0"), 2).to_bytes(length) for row in rows)
    tags = {256: levels.shape[1], 257: len(levels), 258: bits, 259: 1, 262: photometric, 273: 8}
    tags |= {277: levels[0, 0].size, 278: len(levels), 279: len(strip)}
    entries = b"".join(struct.pack(f"{order}HHIH2x", tag, 3, 1, x) for tag, x in tags.items())
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(strip))
    return header + strip + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("bits", [1, 2, 4, 6, 8, 10, 12, 14])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("photometric", [0, 1, 2])
def test_a_tiff_of_any_depth_and_polarity(read, bits, order, photometric):
    levels = np.random.default_rng(bits).integers(0, 2**bits, (6, 5, 3)[: 2 + (photometric == 2)])
    unit = levels / (2**bits - 1)
    found = to_unit(read(packed_tiff(levels, bits, order, photometric)))
    assert found == pytest.approx(unit if photometric else 1 - unit, abs=1e-6)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f2", "f4", "f8"])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite", "rgb"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bigtiff": True},
        {"byteorder": ">", "rowsperstrip": 7},
        {"byteorder": ">", "compression": "zlib", "predictor": True, "rowsperstrip": 7},
        {"tile": (16, 16), "compression": "zlib"},
        {"tile": (16, 16), "planarconfig": "separate"},
        {"byteorder": ">", "planarconfig": "separate", "rowsperstrip": 7},
    ],
)
def test_a_tiff_as_tifffile_writes_it(tmp_path, dtype, photometric, options):
    white = {"u1": 255, "u2": 65535}.get(dtype, 1)
    shape = (20, 35, 3) if photometric == "rgb" else (20, 35)
    values = (np.random.default_rng(0).random(shape) * white).astype(dtype)
    planar = photometric == "rgb" and "planarconfig" in options
    options = options | {"planarconfig": "separate" if planar else None}
    options["predictor"] = white > 1 and "predictor" in options
    stored = np.moveaxis(values, 2, 0) if planar else values
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric=photometric, **options)
    unit = values.astype(float) / white
    expected = 1 - unit if photometric == "miniswhite" else unit
    found = to_unit(read_image(tmp_path / "a.tif"))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3 if dtype == "f2" else 1e-7)


@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits", "tiff_adobe_deflate"])
@pytest.mark.parametrize("predicted", [False, True])
def test_a_tiff_as_libtiff_compresses_it(tmp_path, compression, predicted):
    for values, predictor in ((GREY * np.uint16(251), 2), (GREY / np.float32(256), 3)):
        tags = {317: predictor} if predicted and compression != "packbits" else {}
        Image.fromarray(values).save(tmp_path / "a.tif", compression=compression, tiffinfo=tags)
        assert np.array_equal(read_image(tmp_path / "a.tif"), values)


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        *[(GREY.astype(x), {}, "signed or 32-bit integers") for x in ("i1", "i2", "i4", "u4")],
        (GREY.astype("f4"), {}, "floats are not in 0..1"),
        (np.full((6, 4), np.nan), {}, "floats are not in 0..1"),
        (GREY, {"subfiletype": 1}, "only a preview"),
        (np.zeros((6, 5, 4), "u2"), {"photometric": "separated"}, "cannot be read at this depth"),
    ],
)
def test_a_tiff_that_cannot_be_read_rightly_is_refused(tmp_path, values, options, cause):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / "a.tif")


def test_half_a_deep_tiff_is_refused(read, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY.astype("u2"))
    with pytest.raises(InputError, match="cut short"):
        read((tmp_path / "a.tif").read_bytes()[:-3])

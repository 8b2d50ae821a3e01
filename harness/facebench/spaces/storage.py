"""The face-space file: a zip of `space.json` and `.npy` arrays. docs/finding.md specifies it.

The crops are the truth, and all else can be made again from them. Every later release must read
version 1: add keys and members freely, and raise the version only if an old reader would be wrong.
So only a space whose faces were cut by a detector is of version 2.
"""

import json
import math
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

import facebench
from facebench.contracts.arrays import Array
from facebench.contracts.frames import Frame
from facebench.errors import InputError, describe
from facebench.io.writing import SPACE_HEADER, Writer, atomically
from facebench.spaces.calibration import Calibration
from facebench.spaces.crops import Crops
from facebench.spaces.space import FaceSpace

FORMAT, VERSION = "facebench face space", 2
MOST_BYTES = 2 << 30

_STATE = "state/"
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError,
    RuntimeError, MemoryError, OSError,
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Stored:
    """What a file holds. No plugin is looked up to read it."""

    recognizer: dict[str, Any]
    preprocess: list[dict[str, Any]]
    crops: Crops
    learns_from_gallery: bool
    calibration: Calibration
    witness: Array
    state: dict[str, Array]
    detector: dict[str, Any] | None
    frame: Frame | None


def write_space(
    path: Path,
    space: FaceSpace,
    calibration: Calibration,
    learns_from_gallery: bool,
    last_check: Callable[[], None],
) -> None:
    """`last_check` runs just before the old file is replaced, and may raise to keep it."""
    crops = space.crops
    header = {
        "format": FORMAT,
        "version": VERSION if space.method.detector else 1,
        "written_by": f"facebench {facebench.__version__}",
        **space.method.stored(),
        "learns_from_gallery": learns_from_gallery,
        "calibration": asdict(calibration),
        "subjects": crops.subjects.tolist(),
        "names": crops.names.tolist(),
    }
    arrays = {
        "crops": crops.pixels,
        "trained": crops.trained,
        "enrolled": crops.enrolled,
        "aspects": crops.aspects,
        "witness": space.witness(),
    } | {_STATE + name: array for name, array in space.state().items()}
    text = json.dumps(header, indent=1)
    if len(text) + sum(array.nbytes + 256 for array in arrays.values()) > MOST_BYTES:
        raise InputError(
            f"{path} would hold more than {MOST_BYTES >> 30} GiB, which is the limit. "
            "Enroll fewer images, or start a space with a smaller --size."
        )
    Writer().claim([] if path.exists() else [path])  # One that exists was read as a space.
    with atomically(path) as file:
        # A bare ZipInfo has a fixed date, so that equal spaces have equal bytes.
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(SPACE_HEADER), text)
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.save(member, array, allow_pickle=False)
        last_check()


def read_space(path: Path) -> Stored:
    if not path.is_file():
        raise InputError(f"There is no face space {path}. Make one with `facebench enroll`.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise InputError(f"{path} unpacks to more than {MOST_BYTES >> 30} GiB, the limit.")
            header = json.loads(archive.read(SPACE_HEADER))
            if header["format"] != FORMAT:
                raise ValueError("it is of another format")
            if header["version"] > VERSION:
                raise InputError(
                    f"{path} is a face space of version {header['version']}, and this facebench "
                    f"reads up to version {VERSION}. Install a newer one."
                )
            arrays = {
                name.removesuffix(".npy"): _array(archive, name)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
        return _checked(header, arrays)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a face space ({describe(error)}). It was left as it is. "
            "Restore it from a copy, or enroll the people again into a new file."
        ) from error


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # The checksum is compared only at a member's end.
            raise ValueError(f"{name} is longer than its array")
    return array


def _checked(header: dict[str, Any], arrays: dict[str, Array]) -> Stored:
    pixels, roles = arrays["crops"], (arrays["trained"], arrays["enrolled"])
    texts = np.array(header["subjects"], str), np.array(header["names"], str)
    aspects = arrays["aspects"].astype(float)
    known = {field.name for field in fields(Calibration)}
    calibration = Calibration(**{k: v for k, v in header["calibration"].items() if k in known})
    counts = (
        calibration.people,
        calibration.strangers,
        calibration.members,
        calibration.members_named,
    )
    detector, frame = header.get("detector"), None
    if detector:
        landmarks = {name: (float(x), float(y)) for name, (x, y) in header["landmarks"].items()}
        frame = Frame((pixels.shape[2], pixels.shape[1]), landmarks)
    checks = {
        "detector or landmarks": not frame
        or (_names_a_plugin(header["detector"]) and np.isfinite([*landmarks.values()]).all()),
        "crops": (pixels.ndim == 3 or pixels.shape[3:] == (3,))
        and pixels.size
        and pixels.dtype in (np.uint8, np.float32)
        and np.isfinite(pixels).all(),
        "subjects or names": all(each.shape == (len(pixels),) for each in texts),
        "trained or enrolled": all(
            each.shape == (len(pixels),) and each.dtype == bool and each.any() for each in roles
        ),
        "aspects": aspects.shape == (len(pixels),) and (aspects > 0).all(),
        "calibration": 0 < calibration.false_accepts < 1
        and all(
            x is None or math.isfinite(x) for x in (calibration.threshold, calibration.near_miss)
        )
        and min(counts) >= 0,
        "recognizer or preprocess": all(
            map(_names_a_plugin, [header["recognizer"], *header["preprocess"]])
        ),
    }
    for what, holds in checks.items():
        if not holds:
            raise ValueError(f"bad {what}")
    return Stored(
        header["recognizer"],
        header["preprocess"],
        Crops(pixels, texts[0], texts[1], *roles, aspects),
        bool(header["learns_from_gallery"]),
        calibration,
        arrays["witness"].astype(float),
        {name.removeprefix(_STATE): x for name, x in arrays.items() if name.startswith(_STATE)},
        detector,
        frame,
    )


def _names_a_plugin(entry: dict[str, Any]) -> bool:
    texts = [entry["name"], *entry["parameters"].values(), *entry["withheld"]]
    return isinstance(entry["withheld"], list) and all(isinstance(text, str) for text in texts)

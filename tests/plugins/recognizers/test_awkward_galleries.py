"""Every recognizer here gives finite distances or a reason, whatever the images."""

import numpy as np
import pytest

import facebench
from facebench.images import to_unit
from facebench.registry.discovery import Registry
from facebench.registry.specs import resolve_one
from support import toy_faces

SPECS = [
    *("nearest", "nearest:metric=cosine", "nearest:metric=correlation"),
    *("nearest:metric=chi-squared", "lbph", "lrc", "crc", "src", "harmonic", "lighting", "robust"),
]
PIXELS, LABELS = toy_faces(each=3, shape=(13, 11), noise=15)
FACES = to_unit(PIXELS)
GALLERIES = {
    "plain": (FACES, LABELS),
    "one each": (FACES[::3], LABELS[::3]),
    "one person": (FACES[:3], LABELS[:3]),
    "copies": (FACES[::3].repeat(3, axis=0), LABELS),
    "a black person": (FACES * (LABELS > 0)[:, None, None], LABELS),
    "all black": (0 * FACES, LABELS),
    "all grey": (0 * FACES + 0.3, LABELS),
    "signed": (100 * FACES - 50, LABELS),
    "channels": (np.stack([FACES, 1 - FACES], axis=-1), LABELS),
    "one row": (FACES.reshape(12, 1, -1), LABELS),
    "two pixels": (FACES[:, :2, :1], LABELS),
}
GREY_ONLY = ["lbph", "harmonic", "lighting"]
SKIPS = {
    "one each": ["harmonic"],
    "signed": ["nearest:metric=chi-squared"],
    "channels": GREY_ONLY,
    "one row": ["lbph"],
    "two pixels": ["lbph", "lrc", "harmonic", "robust"],
}


def recognizer(spec):
    return resolve_one(Registry(), "recognizer", spec).plugin


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", GALLERIES)
@pytest.mark.parametrize("spec", SPECS)
def test_finite_distances_or_a_skip(spec, case):
    images, labels = GALLERIES[case]
    probes = np.array([images[-1], 0 * images[0], 0 * images[0] + 1])
    if spec in SKIPS.get(case, ()):
        with pytest.raises(facebench.Skip, match="needs"):
            recognizer(spec).enroll(images, labels).distances(probes)
        return
    distances = recognizer(spec).enroll(images, labels).distances(probes)
    assert distances.shape == (3, labels.max() + 1)
    assert np.isfinite(distances).all()
    if not case.startswith("all") and case != "two pixels":
        assert distances[0].argmin() == labels[-1]


def test_all_pass_plugin_check(cli):
    assert cli("plugin check", *SPECS).out.split()[::3] == ["ok"] * len(SPECS)


@pytest.mark.parametrize("spec", ["lbph", "crc", "src", "lighting", "robust"])
def test_a_huge_gallery_is_refused_before_any_work(spec):
    images = np.broadcast_to(np.float32(0), (40_000, 250, 250))
    with pytest.raises(facebench.Skip, match="it takes at most"):
        recognizer(spec).enroll(images, np.arange(len(images)) // 10)

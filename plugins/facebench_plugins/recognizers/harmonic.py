from dataclasses import dataclass

import numpy as np

from facebench import Array, Recognizer, Skip
from facebench.linalg import flatten, principal_axes, unit_rows
from facebench_plugins.recognizers.limits import need_grey
from facebench_plugins.recognizers.spans import Spans, by_person

# The mean squares of the normals of a sphere seen from the front: towards the camera, and across.
_SPHERE = np.array([1 / 2, 1 / 4, 1 / 4])


@dataclass(frozen=True)
class Harmonic(Recognizer):
    """The distance to nine harmonic images, from each person's recovered normals and albedo.

    Basri and Jacobs, "Lambertian reflectance and linear subspaces", IEEE TPAMI 25(2), 2003.
    """

    def enroll(self, images: Array, labels: Array) -> Spans:
        need_grey(images)
        if (fewest := np.bincount(labels).min()) < 3:
            raise Skip(f"it needs 3 images of each person, and one has {fewest}")
        if images[0].size <= 9:
            raise Skip("it needs more than 9 pixels, or any probe fits exactly")
        people = by_person(flatten(images), labels)
        return Spans(harmonic_images(*photometric_stereo(rows)) for rows in people)


def photometric_stereo(rows: Array) -> tuple[Array, Array]:
    """The albedo (pixels,) and normals (3, pixels) behind images under unknown lights.

    Without shadows, the images span albedo x normals, which fixes those up to a linear map. The
    map is chosen to spread the normals like a sphere's. A rotation is left open, and does not
    change the span of the harmonics.
    """
    axes = principal_axes(rows, 3, centre=False).axes
    surface = np.zeros((3, rows.shape[1]))
    surface[: len(axes)] = axes  # Repeated images span fewer dimensions.
    surface *= np.sqrt(_SPHERE)[:, None]
    return np.linalg.norm(surface, axis=0), unit_rows(surface.T).T


def harmonic_images(albedo: Array, normals: Array) -> Array:
    """Albedo times the spherical harmonics of orders 0 to 2, without their constant factors."""
    z, x, y = normals
    return albedo * [np.ones_like(z), x, y, z, x * y, x * z, y * z, x**2 - y**2, 3 * z**2 - 1]

"""The 64 lights of Yale B's dome, as (azimuth, elevation) in degrees, and their subsets.

The subsets are listed because no cut of the angle from the camera reproduces them exactly.
"""

# Each light with a positive azimuth has a mirror image.
_HALF = {
    1: [(0, 0), (5, 10), (5, -10), (10, 0)],
    2: [(0, 20), (0, -20), (10, -20), (15, 20), (20, 10), (20, -10), (25, 0)],
    3: [(0, -35), (0, 45), (20, -40), (35, 15), (35, -20), (35, 40), (50, 0)],
    4: [(35, 65), (50, -40), (60, 20), (60, -20), (70, 0), (70, -35), (70, 45)],
    5: [
        (0, 90), (85, 20), (85, -20), (95, 0), (110, 15),
        (110, -20), (110, 40), (110, 65), (120, 0), (130, 20),
    ],
}  # fmt: skip

SUBSETS = {
    (side * azimuth, elevation): subset
    for subset, lights in _HALF.items()
    for azimuth, elevation in lights
    for side in (1, -1)
}


def light_attributes(lights: list[tuple[int, int]]) -> dict[str, list[int]]:
    return {"azimuth": [x for x, _ in lights], "elevation": [y for _, y in lights]}

"""Synthetic photographs, whose truth is known."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from facebench_datasets.dome import Dome

# From left to right. p12 is never enrolled.
GROUP = ["p03", "p12", "p07", "p11"]
# Where dome's eyes lie, as shares of the width and the height.
EYES = [(0.27, 0.29), (0.73, 0.29)]


def photograph(faces, rng):
    """The faces in a row on a mottled wall, each at its own size, and their eyes."""
    wall = rng.uniform(50, 130, (6, 5 * len(faces))).astype(np.uint8)
    photo = Image.fromarray(wall).resize((170 * len(faces), 200), Image.Resampling.BICUBIC)
    eyes = []
    for place, pixels in enumerate(faces):
        width = int(rng.integers(76, 100))
        face = Image.fromarray(pixels).resize((width, width * 8 // 7), Image.Resampling.BICUBIC)
        outline = Image.new("L", face.size)
        ImageDraw.Draw(outline).rounded_rectangle((0, 0, *face.size), width // 4, fill=255)
        left, top = 170 * place + int(rng.integers(25, 45)), int(rng.integers(30, 50))
        photo.paste(face, (left, top), outline.filter(ImageFilter.GaussianBlur(1)))
        eyes += [(round(left + x * face.width), round(top + y * face.height)) for x, y in EYES]
    return photo, eyes


def prepare(folder):
    dome, rng = Dome(people=12).load(), np.random.default_rng(0)
    shots = dome.images[np.array(dome.groups) == 1].reshape(12, 7, 64, 56)
    people = {f"p{at + 1:02}": own for at, own in enumerate(shots)}
    rows = ["path,x1,y1,x2,y2"]
    for person in list(people)[:11]:
        place = f"{'new' if person == 'p11' else 'photos'}/{person}"
        (folder / place).mkdir(parents=True)
        for shot in range(1, 7):
            photo, eyes = photograph([people[person][shot]], rng)
            photo.save(folder / place / f"{shot}.jpg", quality=95)
            if person != "p11":
                rows.append(f"{place}/{shot}.jpg,{','.join(map(str, np.ravel(eyes)))}")
    (folder / "eyes.csv").write_text("\n".join(rows) + "\n")
    photograph([people[person][0] for person in GROUP], rng)[0].save(
        folder / "group.jpg", quality=95
    )
    photograph([people["p03"][0]], rng)[0].save(folder / "visitor.jpg", quality=95)

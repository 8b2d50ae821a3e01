"""The inputs of docs/finding.md: three of the class's group photos."""

import shutil

from PIL import Image


def prepare(folder, data):
    group = data("course") / "group"
    Image.open(group / "group01.tga").save(folder / "photo.jpg", quality=95)
    for number, person in enumerate(("ann", "bob"), 1):
        shutil.copyfile(group / f"group0{number}.tga", folder / f"group0{number}.tga")
        (folder / "photos" / person).mkdir(parents=True)
        portrait = Image.open(group / f"group0{number}.tga").crop((0, 0, 150, 342))
        portrait.save(folder / "photos" / person / "1.png")
    header_and_two_photos = (group / "boxes.csv").read_text().splitlines()[:9]
    (folder / "boxes.csv").write_text("\n".join(header_and_two_photos))

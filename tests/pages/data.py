import shutil

import numpy as np
from PIL import Image
from scipy.io import savemat

from facebench.images import resize
from facebench_datasets.dome import Dome


def prepare(folder, data):
    data("deck")
    faces = np.array([resize(image, (24, 32)) for image in Dome(people=3).load().images])
    faces = faces.reshape(3, 64, 32, 24)[:, :4]
    for person, shot in np.ndindex(3, 4):
        for name in (
            f"photos/p0{person + 1}/{shot + 1}.png",
            f"lit/subset{shot // 2 + 1}/person0{person + 1}_{shot}.png",
        ):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(faces[person, shot]).save(folder / name)
    for name in ("photos", "lit"):
        shutil.make_archive(folder / name, "zip", folder, name)
    columns = faces.swapaxes(2, 3).reshape(12, -1)
    savemat(folder / "faces.mat", {"fea": columns, "gnd": np.arange(12) // 4})

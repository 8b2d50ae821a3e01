import numpy as np
import pytest

from facebench_datasets.dome import Dome


@pytest.fixture(scope="session")
def dome():
    """`dome(people, shots)` is (images, subjects), at half size, under the mildest lights."""
    faces = Dome(people=24).load()
    mild = np.array(faces.groups) == 1
    images = faces.images[mild][:, ::2, ::2].reshape(24, 7, 32, 28)

    def chosen(people, shots=range(4)):
        subjects = [f"p{person}" for person in people for _ in shots]
        return images[np.ix_(people, shots)].reshape(-1, 32, 28), subjects

    return chosen

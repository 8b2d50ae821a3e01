"""Synthetic faces under Yale B's lights."""

from dataclasses import dataclass

import numpy as np

from facebench import Dataset, Faces, parameter
from facebench_datasets.dome.lighting import photograph
from facebench_datasets.dome.shape import sculpt
from facebench_datasets.lights import SUBSETS, light_attributes


@dataclass(frozen=True)
class Dome(Dataset):
    """Synthetic 3-D faces under Yale B's 64 lights. The default."""

    people: int = parameter(10, "how many to render", low=2, high=1000)
    seed: int = parameter(0, "another seed gives other people", low=0)

    def load(self) -> Faces:
        # A stream for each person, so that asking for more people does not change the first.
        streams = [np.random.default_rng((self.seed, person)) for person in range(self.people)]
        shots = [
            (f"p{person:02}", light) for person in range(1, self.people + 1) for light in SUBSETS
        ]
        return Faces(
            images=np.concatenate([photograph(sculpt(rng), list(SUBSETS), rng) for rng in streams]),
            subjects=[person for person, _ in shots],
            groups=[SUBSETS[light] for _, light in shots],
            names=[f"{person}/A{light[0]:+04}E{light[1]:+03}" for person, light in shots],
            attributes=light_attributes([light for _, light in shots]),
            title="Dome (synthetic faces)",
            group_noun="subset",
            train="1",
        )

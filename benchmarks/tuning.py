"""`--tune cv` beside scikit-learn's GridSearchCV: 40 counts of eigenfaces on deck, in five folds.

python benchmarks/tuning.py
"""

import sys

from timing import FACEBENCH, race

COUNTS = range(4, 161, 4)
OURS = "run -d deck --train 5 -r eigen:components=4..160+4 --tune cv"


def with_scikit_learn() -> None:
    import numpy as np
    from sklearn.decomposition import PCA
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline

    from facebench_datasets.deck import Deck

    rows = np.array(list(Deck().load().images), np.float32).reshape(400, -1)
    people, trained = np.arange(400) // 10, np.arange(400) % 10 < 5
    steps = make_pipeline(PCA(), KNeighborsClassifier(1))
    search = GridSearchCV(steps, {"pca__n_components": COUNTS}, cv=5)
    print(search.fit(rows[trained], people[trained]).score(rows[~trained], people[~trained]))


if __name__ == "__main__":
    if sys.argv[1:] == ["peer"]:
        with_scikit_learn()
    else:
        ours, peer = [*FACEBENCH, *OURS.split()], [sys.executable, __file__, "peer"]
        costs = race({"facebench": ours, "GridSearchCV": peer}, runs=3)
        print(*(f"{name}: {cost}" for name, cost in costs.items()), sep="\n")
        print(f"{costs['GridSearchCV'].seconds / costs['facebench'].seconds:.0f} times as fast")

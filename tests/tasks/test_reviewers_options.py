"""`--by`, `--tune` and `--learn-from`, against plain versions."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import facebench
from facebench import Faces, InputError
from facebench.tasks.verification import pairs, streaming
from results import pair_simulation, simulation
from support import pooled, toy_faces, toy_vectors

VECTORS, PEOPLE = toy_vectors(people=30, each=4)
SEX = np.array(["f"] * 12 + ["m"] * 14 + ["x"] * 3 + [""])[PEOPLE]
POSE = np.tile([0, -30, 30, 5], 30)
FACES = Faces(VECTORS, PEOPLE, attributes={"Sex": SEX, "pose": POSE})
DISTANCES = cdist(VECTORS, VECTORS, "cosine")


def by_group(results):
    return {row["group"]: row for row in results.rows()}


def test_a_run_is_broken_down_and_keeps_its_split(tmp_path):
    results = facebench.run(None, FACES, train=1, by=["sex", "pose"])
    rows, probes = by_group(results), POSE != 0
    wrong = DISTANCES[:, ::4].argmin(axis=1) != PEOPLE
    assert list(rows) == [
        *(f"Sex={x}" for x in ("f", "m", "x", "(blank)")),
        "pose=-30",
        "pose=5",
        "pose=30",
        "all",
    ]
    assert rows["all"] == facebench.run(None, FACES, train=1).rows()[0]
    for group, mask in {
        "Sex=f": SEX == "f",
        "Sex=(blank)": SEX == "",
        "pose=-30": POSE == -30,
    }.items():
        assert (rows[group]["probes"], rows[group]["errors"]) == (
            (mask & probes).sum(),
            wrong[mask & probes].sum(),
        )
    assert "3 (too few)" in repr(results)
    sex, _ = results.viewed(table="disparity").records()
    rates = sorted(wrong[probes & (x == SEX)].mean() for x in "fm")
    assert (sex["by"], sex["ratio"]) == ("Sex", pytest.approx(rates[1] / rates[0]))
    assert sex["low"] < sex["ratio"] < sex["high"]
    assert list(results.charts())[:2] == ["by-sex", "by-pose"]
    assert {x["group"] for x in results.viewed(table="people").records()} == rows.keys() - {"all"}
    assert (
        len(results.viewed(table="mistakes", only="group=Sex=f").records())
        == rows["Sex=f"]["errors"]
    )
    results.save(tmp_path / "run")
    assert repr(facebench.load(tmp_path / "run")) == repr(results)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("scheme", ["images", "all"])
def test_every_value_is_verified_at_one_threshold(scheme, streamed, monkeypatch):
    if streamed:
        monkeypatch.setattr(pairs, "MOST_LISTED", {"all": 0, "images": 0})
        monkeypatch.setattr(streaming, "_TILE_REFERENCES", 7)
        monkeypatch.setattr(streaming, "NEAREST_KEPT", 900)
    options = {"pairs": "images"} if scheme == "images" else {"train": 1}
    results = facebench.verify(None, FACES, by=["sex", "pose"], **options).viewed(metric="tar@0.05")
    first, second = (
        np.triu_indices(120, 1)
        if scheme == "images"
        else np.nonzero(np.outer(POSE == 0, POSE != 0))
    )
    distances, mated = DISTANCES[first, second], PEOPLE[first] == PEOPLE[second]
    accepted = distances < np.sort(distances[~mated])[int(0.05 * (~mated).sum())]
    masks = {f"Sex={x}": (SEX[first] == x) & (SEX[second] == x) for x in "fm"}
    if scheme == "all":  # A pose is a picture's, and an enrolled person has none.
        masks["pose=30"] = POSE[second] == 30
    for group, own in masks.items():
        row = by_group(results)[group]
        assert (row["mated"], row["non_mated"]) == ((own & mated).sum(), (own & ~mated).sum())
        assert (
            row["tar@0.05"]
            == pytest.approx(accepted[own & mated].mean())
            == 1 - row["tar@0.05_fnmr"]
        )
        assert (
            row["tar@0.05_fmr_low"]
            < row["tar@0.05_fmr"]
            == pytest.approx(accepted[own & ~mated].mean())
        )
        assert row["auc"] == pytest.approx(
            (distances[own & mated, None] < distances[own & ~mated]).mean()
        )
    for metric in ("eer", "auc", "total", "accuracy", "best-total", "fnmr@0.1", "tar@1e-6"):
        assert "by Sex" in repr(shown := results.viewed(metric=metric))
        assert shown.charts()


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "has no attributes"),
        ({"sexe": SEX}, "Did you mean 'sexe'"),
        ({"sex": np.where(PEOPLE == 3, "F", SEX)}, "spell them alike"),
    ],
)
def test_an_attribute_that_is_missing_or_misspelt_is_refused(attributes, message):
    with pytest.raises(InputError, match=message):
        facebench.run(None, Faces(VECTORS, PEOPLE, attributes=attributes), by="sex")


def test_yales_lights_are_attributes(data):
    data("yaleb")
    rows = by_group(facebench.run("euclidean", "yaleb", size="24x21", by="azimuth"))
    assert (rows["azimuth=-130"]["probes"], rows["azimuth=110"]["probes"]) == (10, 40)


def test_lfw_by_gender(data):
    folder = data("embeddings")
    given = f"embeddings:path={folder}/lfw-dlib.npz", f"folder:path={folder}/lfw.csv"
    results = facebench.verify(*given, pairs="images", by="gender").viewed(metric="tar@0.001")
    rows = [by_group(results)[f"gender={x}"] for x in ("female", "male")]
    assert [round(100 * row["tar@0.001_fmr"], 3) for row in rows] == [0.419, 0.122]
    assert [round(100 * row["tar@0.001"], 2) for row in rows] == [92.78, 92.94]
    fmr, fnmr = results.viewed(table="disparity").records()
    assert (fmr["worst"], round(fmr["ratio"], 1), fmr["p"] < 0.001, fnmr["p"] > 0.05) == (
        "female",
        3.4,
        True,
        True,
    )


def test_equal_groups_are_seldom_called_different():
    assert simulation.groups_called_different((8, 50), 1000, simulation.GRID[-8::2]) <= 0.06
    for images in (4, "unequal"):
        assert (
            pair_simulation.groups_called_different((10, 10), images, 0.03, "strong", 500).max()
            <= 0.06
        )


IMAGES, LABELS = toy_faces(people=12, each=8, noise=120)
SWEEP, COUNTS = "eigen:components=1..12", list(range(1, 13))
TRAINED = np.arange(96) % 8 < 5


def test_tuning_chooses_as_scikit_learn_does_and_refits():
    steps = make_pipeline(PCA(svd_solver="full"), KNeighborsClassifier(1))
    search = GridSearchCV(steps, {"pca__n_components": COUNTS}, cv=5)
    best = search.fit(IMAGES[TRAINED].reshape(60, -1), LABELS[TRAINED]).best_params_[
        "pca__n_components"
    ]
    results = facebench.run([SWEEP, "euclidean"], (IMAGES, LABELS), train=5, tune="cv")
    tuned, plain = results.rows()
    assert (tuned["recognizer"], tuned["chosen"], plain["chosen"]) == (
        SWEEP,
        f"eigen:components={best}",
        "",
    )
    assert (
        tuned["errors"]
        == facebench.run(tuned["chosen"], (IMAGES, LABELS), train=5).rows()[0]["errors"]
    )
    assert f"tuning chose components={best}" in repr(results)
    assert "optimistic" not in repr(results)
    assert "--tune cv" in facebench.run(SWEEP, (IMAGES, LABELS), train=5).to_text("markdown")


GROUPS = np.tile(["train"] * 4 + ["val"] * 2 + ["test"] * 2, 12)


@pytest.mark.parametrize("command", [facebench.run, facebench.verify])
@pytest.mark.parametrize("tune", ["cv", "val"])
def test_no_probe_has_a_part_in_the_choice(command, tune):
    def chosen(spoilt, seed=1):
        noise = np.random.default_rng(seed).integers(0, 256, IMAGES.shape, np.uint8)
        images = np.where(np.isin(GROUPS, spoilt)[:, None, None], noise, IMAGES)
        rows = command(SWEEP, (images, LABELS, GROUPS), tune=tune).rows()
        assert ("val" in [row["group"] for row in rows]) == (tune == "cv")
        return rows[0]["chosen"]

    probes, tuned_on = (["test", "val"], ["train"]) if tune == "cv" else (["test"], ["val"])
    assert {chosen(probes, seed) for seed in range(3)} == {chosen([])}
    assert {chosen(tuned_on, seed) for seed in range(3)} != {chosen([])}


def test_a_validation_group_picks_the_setting_that_is_best_on_it():
    errors = [
        x["errors"] for x in pooled(facebench.run(SWEEP, (IMAGES, LABELS, GROUPS), test="val"))
    ]
    row = facebench.run(SWEEP, (IMAGES, LABELS, GROUPS), tune="val").rows()[0]
    assert row["chosen"] == f"eigen:components={COUNTS[np.argmin(errors)]}"


@pytest.mark.parametrize("protocol", ["kfold:k=3", "disjoint"])
def test_each_fold_is_tuned_alike_by_workers_the_cache_and_a_saved_run(protocol, tmp_path):
    options = {"protocol": protocol, "tune": "cv", "perturb": ["none", "blur"], "repeats": 2}
    results = facebench.run(SWEEP, (IMAGES, LABELS), **options)
    assert len(results.cells[0].chosen) == len(results.cells[0].split.rounds) > 1
    assert facebench.run(SWEEP, (IMAGES, LABELS), **options).rows() == results.rows()
    assert (
        facebench.run(SWEEP, (IMAGES, LABELS), jobs=2, cache=False, **options).rows()
        == results.rows()
    )
    results.save(tmp_path / "run")
    assert facebench.load(tmp_path / "run").rows() == results.rows()


def test_a_list_of_pairs_is_tuned_on_its_other_folds(tmp_path):
    lines = [
        f"{8 * p + n},{8 * (p + other) % 96 + 7},{1 - other},{p // 4}"
        for p in range(12)
        for n in range(7)
        for other in (0, 1)
    ]
    (path := tmp_path / "pairs.csv").write_text("\n".join(["a,b,same,fold", *lines]))
    faces = Faces(IMAGES, LABELS, names=list(map(str, range(96))))
    (cell,) = facebench.verify(SWEEP, faces, pairs=path, tune="cv").cells
    for fold, chosen in enumerate(cell.chosen):
        own = cell.pairs.fold == fold
        plain = facebench.verify(chosen, faces, pairs=path).cells[0].distances[own]
        assert (cell.distances[own].argsort() == plain.argsort()).all()
        assert (cell.distances[own] == pytest.approx(plain)) == (f" {chosen}." in cell.reason)
    assert len(cell.chosen) == 3


@pytest.mark.parametrize(
    ("command", "sweep", "metric", "options"),
    [
        ("verify", "lbph:grid=2..5", "eer", {"protocol": "kfold"}),
        ("verify", "eigen:metric=l2,cosine", "tar@0.001", {"protocol": "kfold"}),
        ("run", "eigen:metric=l2,cosine", "dir@0.01", {"protocol": "open-set", "repeats": 5}),
    ],
)
def test_folds_that_choose_unlike_settings_share_a_threshold(data, command, sweep, metric, options):
    data("deck")
    options = {"size": "23x28", **options} | {"train": 5 if command == "run" else None}
    plain, tuned = (
        getattr(facebench, command)(sweep, "deck", tune=tune, **options).viewed(metric=metric)
        for tune in (None, "cv")
    )
    assert len(set(tuned.cells[0].chosen)) > 1
    figures = [row[metric] for row in plain.rows()]
    assert min(figures) - 0.02 < tuned.rows()[0][metric] < max(figures) + 0.02


def test_a_setting_that_tuning_cannot_try_is_named():
    (row,) = facebench.run("eigen:components=2,55", (IMAGES, LABELS), train=5, tune="cv").rows()
    assert row["reason"].startswith("Tuning could not try eigen:components=55")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recognizer": "eigen", "tune": "cv"}, "chooses among a sweep's settings"),
        ({"tune": "val", "train": "train,val"}, "uses the images of --tune val"),
        ({"tune": "val", "test": "val,test"}, "Keep them apart"),
        ({"tune": "dev"}, "has no group 'dev'"),
    ],
)
def test_tuning_that_could_leak_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        facebench.run(**{"recognizer": SWEEP, "dataset": (IMAGES, LABELS, GROUPS)} | options)


def test_one_image_a_person_cannot_be_cross_validated():
    (cell,) = facebench.run(SWEEP, (IMAGES, LABELS), train=1, tune="cv").cells
    assert (cell.status, "a second image" in cell.reason) == ("skipped", True)


def test_learning_from_yale_equals_plain_float64(data, loaded):
    data("deck"), data("yaleb")
    deck, yale = (
        loaded(name, (32, 32)).pixels.reshape(-1, 1024) / 255 for name in ("deck", "yaleb")
    )
    points = deck @ np.linalg.svd(yale - yale.mean(axis=0), full_matrices=False).Vh[:30].T
    last = np.arange(400) % 10 == 9
    plain = cdist(points[last], points[~last]).reshape(40, 40, 9).min(axis=2)
    results = facebench.run("eigen", "deck", size="32x32", learn_from="yaleb", keep_scores=True)
    assert results.cells[0].scores == pytest.approx(plain, 1e-6)
    assert results.rows()[0]["errors"] == (plain.argmin(axis=1) != np.arange(40)).sum()
    assert "Trained on Yale B (640 images)" in repr(results)


def test_pictures_in_both_sets_are_kept_from_the_probes_or_from_the_fit():
    images, labels = toy_faces(people=6, each=5, seed=9)
    others = np.concatenate([images, IMAGES[[0, 7, 15]]]), [*labels, 7, 7, 8]
    results = facebench.run("fisher", (IMAGES, LABELS), train=5, learn_from=others, jobs=2)
    assert results.rows()[0]["probes"] == 34
    assert "Left out 2 probes with the picture of a training image" in repr(results)
    leaky, clean = (
        facebench.verify("eigen", (IMAGES, LABELS), pairs="images", learn_from=x)
        for x in (others, (images, labels))
    )
    assert leaky.cells[0].distances == pytest.approx(clean.cells[0].distances)
    assert "Not trained on: 3 pictures" in repr(leaky)


def test_a_smaller_edition_of_the_probes_is_not_learned_from(data, deck):
    small = np.array([Image.fromarray(x).resize((46, 56)) for x in deck[9:100:10]])
    results = facebench.run("eigen:components=5", "deck", learn_from=(small, np.arange(10)))
    assert results.rows()[0]["probes"] == 30


def test_each_training_set_has_a_panel_and_each_value_a_summary():
    chart = facebench.run(None, FACES, train=[1, 2], by="sex").charts()["by-sex"]
    assert [series.panel for series in chart.series] == ["train 1", "train 2"]
    results = facebench.run("eigen", "dome:people=3", by="elevation", perturb=["blur", "shift"])
    level = [row["error_rate"] for row in results.rows() if row["group"] == "elevation=0"]
    means = {x["group"]: x["mean"] for x in results.viewed(table="summary").records()}
    assert means["elevation=0"] == pytest.approx(np.mean(level))


def test_a_run_with_and_without_transfer_has_a_table_and_a_panel_for_each(tmp_path):
    others = toy_vectors(people=9, seed=4)
    results = facebench.run("eigen:components=4", FACES, train=2, learn_from=["none", others])
    assert [row["learn_from"] for row in results.rows()] == ["", "arrays"]
    assert (
        results.rows()[0]["errors"]
        == facebench.run("eigen:components=4", FACES, train=2).rows()[0]["errors"]
    )
    assert (
        len(results.tables())
        == len({series.panel for series in results.charts()["cmc"].series})
        == 2
    )

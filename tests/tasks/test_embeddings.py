"""Stored embeddings, vectors and templates, against plain NumPy."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

import facebench
from facebench import Faces, InputError
from facebench_plugins.adapters import embeddings
from support import pooled, toy_faces, toy_vectors

VECTORS, PEOPLE = toy_vectors(people=12, each=4)
NAMES = [f"p{person}/{at % 4}.png" for at, person in enumerate(PEOPLE)]
SHUFFLED = np.random.default_rng(0).permutation(len(NAMES))
LIST = "folder:path=list.csv"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A list in no order, with no picture behind it, and its vectors in both forms."""
    monkeypatch.chdir(tmp_path)
    lines = [f"{NAMES[at]},p{PEOPLE[at]}\n" for at in SHUFFLED]
    (tmp_path / "list.csv").write_text("".join(["path,subject\n", *lines]))
    np.save("rows.npy", VECTORS[SHUFFLED])
    np.savez("named.npz", names=NAMES[::-1], embeddings=VECTORS[::-1])


def distances(recognizer, dataset=LIST, **options):
    """From the last three images of each person to the first."""
    (cell,) = facebench.run(recognizer, dataset, train=1, keep_scores=True, **options).cells
    assert cell.status == "ok", cell.reason
    return cell.scores


def expected(vectors, metric="cosine"):
    return cdist(vectors[np.arange(len(vectors)) % 4 > 0], vectors[::4], metric)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4"])
@pytest.mark.parametrize("metric", ["cosine", "l2"])
@pytest.mark.parametrize("on_disk", [False, True])
def test_rows_follow_the_order_of_the_list(dtype, metric, on_disk, monkeypatch):
    if on_disk:
        monkeypatch.setattr(embeddings, "_MOST_LOADED_BYTES", 0)
    np.save("rows.npy", (vectors := (300 * VECTORS).astype(dtype))[SHUFFLED])
    plain = expected(vectors.astype(float), {"l2": "euclidean"}.get(metric, metric))
    assert distances(f"embeddings:path=rows.npy,metric={metric}") == pytest.approx(plain, 1e-10)


@pytest.mark.parametrize(
    "spelt", [str, "/data/faces/{}".format, lambda x: x.replace("/", "\\"), str.encode]
)
def test_names_are_found_from_any_folder(spelt):
    names = [*map(spelt, NAMES), spelt("p99/0.png")]
    np.savez("named.npz", names=names, embeddings=np.vstack([VECTORS, VECTORS[0]]))
    assert distances("embeddings:path=named.npz") == pytest.approx(expected(VECTORS))


@pytest.mark.parametrize("other", ["", "clean/"])
def test_vectors_of_another_folder_never_stand_in(other, tmp_path):
    masked = [f"masked/{name}" for name in NAMES]
    lines = [f"{name},p{person}\n" for name, person in zip(masked, PEOPLE, strict=True)]
    (tmp_path / "list.csv").write_text("".join(["path,subject\n", *lines]))
    names, vectors = [*(other + x for x in NAMES), *masked], np.vstack([VECTORS + 1, VECTORS])
    np.savez("named.npz", names=names, embeddings=vectors)
    assert distances("embeddings:path=named.npz") == pytest.approx(expected(VECTORS))
    np.savez("named.npz", names=names[:-1], embeddings=vectors[:-1])
    with pytest.raises(InputError, match="no embedding named masked/p11/3"):
        facebench.run("embeddings:path=named.npz", LIST)


def test_a_written_file_keeps_the_distance_of_its_method():
    faces = toy_faces(each=4)
    for name in ("fisher", "nearest"):
        facebench.run(name, faces, train=2).export(f"{name}.npz")
    live, stored = facebench.run(
        ["fisher", "embeddings:path=fisher.npz"], faces, train=2, keep_scores=True
    ).cells
    assert stored.scores == pytest.approx(live.scores, 1e-5)
    with pytest.raises(InputError, match="has a distance of its own"):
        facebench.run("embeddings:path=nearest.npz", faces, train=2)


def test_two_faces_of_one_photo_cannot_share_a_named_vector(tmp_path):
    names = [*NAMES[:4], NAMES[0], *NAMES[5:]]
    lines = [f"{name},p{at // 4},{at // 2}\n" for at, name in enumerate(names)]
    (tmp_path / "list.csv").write_text("".join(["path,subject,template\n", *lines]))
    with pytest.raises(InputError, match="listed twice with different vectors"):
        facebench.verify("embeddings:path=rows.npy", LIST, pairs="images").export("out.npz")
    with pytest.raises(InputError, match="shows two people"):
        facebench.verify("embeddings:path=named.npz", LIST, pairs="images")


def test_an_array_is_a_set_of_vectors_or_a_recognizer():
    assert distances(None, (VECTORS, PEOPLE)) == pytest.approx(expected(VECTORS), 1e-10)
    assert distances(VECTORS[SHUFFLED]) == pytest.approx(expected(VECTORS), 1e-10)
    assert distances("euclidean", (VECTORS, PEOPLE)) == pytest.approx(
        expected(VECTORS, "euclidean")
    )
    axes = np.linalg.svd(VECTORS[::4] - VECTORS[::4].mean(axis=0)).Vh[:3]
    assert distances("eigen:components=3", (VECTORS, PEOPLE)) == pytest.approx(
        expected(VECTORS @ axes.T, "euclidean")
    )


@pytest.mark.parametrize("no_face", [np.nan, 0])
@pytest.mark.parametrize("recognizer", ["embeddings", "eigen:components=3"])
def test_a_row_of_nan_or_zeros_stays_in_the_denominator(recognizer, no_face):
    vectors = VECTORS.copy()
    vectors[1], vectors[6, 3] = no_face, np.nan
    (row,) = facebench.run(recognizer, (vectors, PEOPLE), train=1).rows()
    assert (row["probes"], row["failed"]) == (36, 2)
    (row,) = facebench.verify("embeddings", (vectors, PEOPLE), pairs="images").rows()
    assert (row["mated"] + row["non_mated"], row["failed"]) == (48 * 47 // 2, 47 + 46)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (VECTORS[:-1], "bad.npy has 47 rows, and list.csv lists 48 images"),
        (VECTORS.T, "transpose it"),
        (VECTORS[0], r"of shape \(16,\)"),
        ({"names": NAMES[1:], "embeddings": VECTORS[1:]}, "no embedding named p0/0.png"),
        ({"names": NAMES[:-1], "embeddings": VECTORS}, "47 names for 48 embeddings"),
        (
            {"names": [*NAMES[:-1], NAMES[5]], "embeddings": VECTORS},
            "two embeddings named p1/1.png",
        ),
        ({"names": np.array(NAMES, object), "embeddings": VECTORS}, "holds Python objects"),
        ({"features": VECTORS}, "holds features. It needs `names` and `embeddings`"),
        (
            {
                "names": [f"{x}/{y}" for x in "ab" for y in NAMES],
                "embeddings": np.tile(VECTORS, (2, 1)),
            },
            "p0/0.png may be a/p0/0.png or b/p0/0.png",
        ),
    ],
)
def test_a_file_that_does_not_fit_the_list_is_refused(arrays, message):
    name = "bad.npz" if isinstance(arrays, dict) else "bad.npy"
    np.savez(name, **arrays) if isinstance(arrays, dict) else np.save(name, arrays)
    with pytest.raises(InputError, match=message):
        facebench.run(f"embeddings:path={name}", LIST)


@pytest.mark.parametrize("name", ["rows.npy", "named.npz"])
def test_half_a_file_is_refused(name, tmp_path):
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-200])
    with pytest.raises(InputError, match=f"Cannot read {name}: it is damaged"):
        facebench.run(f"embeddings:path={name}", LIST)


def test_infinity_fails_the_cell_by_its_row():
    np.save("rows.npy", np.where(np.arange(48)[:, None] == 6, np.inf, VECTORS))
    assert (
        "vector 7 holds infinity" in facebench.run("embeddings:path=rows.npy", LIST).cells[0].reason
    )


def test_rows_without_names_need_a_list(write_set):
    np.save("nine.npy", VECTORS[:9])
    with pytest.raises(InputError, match="which row is which image is unknown"):
        facebench.run("embeddings:path=nine.npy", f"folder:path={write_set()}")


@pytest.mark.parametrize(
    "option", ["--size 9x9", "--perturb blur", "--preprocess zscore", "--detector hog"]
)
def test_an_option_for_pictures_is_not_dropped_in_silence(cli, option):
    done = cli(f"run -r embeddings:path=rows.npy -d {LIST} {option}")
    assert (done.status, "has only vectors" in done.err) == (2, True)


def test_the_cache_sees_a_changed_file_and_a_changed_list(tmp_path):
    first = distances("embeddings:path=rows.npy")
    np.save("rows.npy", VECTORS[SHUFFLED] + 1)
    assert distances("embeddings:path=rows.npy") == pytest.approx(expected(VECTORS + 1))
    header, *lines = (tmp_path / "list.csv").read_text().splitlines(keepends=True)
    (tmp_path / "list.csv").write_text("".join([header, *lines[::-1]]))
    assert distances("embeddings:path=rows.npy") != pytest.approx(expected(VECTORS + 1))
    assert first == pytest.approx(expected(VECTORS))


def test_equal_vectors_of_one_person_are_remarked_on():
    vectors = VECTORS.copy()
    vectors[1] = vectors[0]
    assert (
        "equal in 1 comparison" in facebench.run(None, (vectors, PEOPLE), train=1).cells[0].reason
    )


@pytest.fixture
def pictures(tmp_path):
    images = toy_faces(people=12, each=4)[0]
    for name, image in zip(NAMES, images, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / name)
    return images.reshape(48, -1) / 255


def test_files_and_live_recognizers_share_a_table(cli, pictures):
    line = f"run -d {LIST} --train 1 -r embeddings:path=rows.npy -r embeddings:path=named.npz"
    line += " -r euclidean"
    assert cli(f"{line} --preprocess zscore").out.count("Trained on") == 1
    rows = cli(f"{line} --perturb none --perturb blur --format csv").rows
    assert [row["status"] for row in rows] == ["ok"] * 3 + ["skipped", "skipped", "ok"]
    assert (
        int(rows[0]["errors"]) == (expected(VECTORS).argmin(axis=1) != np.arange(36) // 3).sum() > 0
    )
    assert cli(f"{line} --table differences --format csv").rows[0]["difference"] == "0.0"
    assert (
        cli(f"{line} --save run -o live.html").status == cli("export run -o saved.html").status == 0
    )


@pytest.mark.parametrize(
    "more", ["-r eigen:components=5", "-r eigen:components=5 --jobs 2 --preprocess zscore"]
)
def test_a_run_writes_the_embeddings_that_give_its_distances(cli, pictures, more):
    assert cli(f"run -d {LIST} --train 1 {more} -o made.npz --save run").status == 0
    live = facebench.load("run").cells[0].scores
    assert distances("embeddings:path=made.npz,metric=l2") == pytest.approx(live, 1e-5)
    assert "written by a new run" in cli("export run -o again.npz").err
    assert "no vector of features" in cli(f"run -d {LIST} -r subspace -o made.npz").err
    assert (
        "afresh for each of 5 folds"
        in cli(f"run -d {LIST} -r eigen --protocol kfold -o made.npz").err
    )


def test_writing_them_embeds_nothing_twice(cli, pictures, write_plugin, logged):
    code = """
        class Mine(facebench.Embedder):
            def embed(self, images):
                log("x " * len(images))
                return images
    """
    line, plugin = f"run -d {LIST} -r mine", write_plugin(code)
    cli(f"{line} --plugin", plugin)
    alone = len(logged())
    assert cli(f"{line} -o made.npz --plugin", plugin).status == 0
    assert len(logged()) == alone
    assert np.load("made.npz")["embeddings"] == pytest.approx(pictures)


def test_mat_points_here_and_rescales_nothing(cli):
    np.savez("fea.npz", fea=np.tile(VECTORS, 4), gnd=PEOPLE)
    for spec in ("named.npz", "fea.npz", "fea.npz,shape=8x8,order=rows,black=-9,white=9"):
        done = cli(f"run -d mat:path={spec}")
        assert (done.status, "-r embeddings:path=" in done.err) == (2, True)


def plain_templates(vectors, templates, media):
    """IJB's rule, in a loop."""
    made = []
    for template in np.unique(templates):
        own = (templates == template) & ~np.isnan(vectors[:, 0])
        means = [vectors[own & (media == x)].mean(axis=0) for x in np.unique(media[own])]
        made.append(sum(means) / np.linalg.norm(sum(means)) if means else vectors[0] * np.nan)
    return np.array(made)


@pytest.fixture
def ijb(tmp_path):
    """Thirty people, of whom G1 and G2 each enroll half, and three probe templates of each."""
    rng = np.random.default_rng(1)
    owners = np.r_[np.arange(30), np.repeat(np.arange(30), 3)]
    templates = rng.permutation(np.repeat(np.arange(120), rng.integers(1, 7, 120)))
    media = rng.integers(0, 3, len(templates))
    vectors = rng.normal(size=(30, 16))[owners[templates]] + 1.6 * rng.normal(size=(len(media), 16))
    vectors[
        (templates == 50)
        | (np.arange(len(media)) == np.flatnonzero(templates == np.bincount(templates).argmax())[0])
    ] = np.nan
    np.save("ijb.npy", vectors)
    (meta := tmp_path / "IJBC/meta").mkdir(parents=True)
    lines = (
        f"{at + 1}.jpg {t + 1} {m}\n"
        for at, (t, m) in enumerate(zip(templates, media, strict=True))
    )
    (meta / "ijbc_face_tid_mid.txt").write_text("".join(lines))
    pairs = (
        f"{a + 1} {b + 1} {int(owners[a] == owners[b])}\n"
        for a in range(30)
        for b in range(30, 120)
    )
    (meta / "ijbc_template_pair_label.txt").write_text("".join(pairs))
    for name, some in {
        "gallery_G1": range(15),
        "gallery_G2": range(15, 30),
        "probe_mixed": range(30, 120),
    }.items():
        rows = "".join(f"{t + 1},{owners[t] + 100},img/{t}.jpg\n" for t in some)
        (meta / f"ijbc_1N_{name}.csv").write_text(f"TEMPLATE_ID,SUBJECT_ID,FILENAME\n{rows}")
    made = plain_templates(vectors, templates, media)
    return np.nan_to_num(1 - made[30:] @ made[:30].T, nan=np.inf)


def test_ijbs_lists_verify_as_they_are(ijb):
    recognizer = "embeddings:path=ijb.npy"
    named = facebench.verify(recognizer, "ijb:path=IJBC")
    bare = facebench.verify(
        recognizer,
        "folder:path=IJBC/meta/ijbc_face_tid_mid.txt",
        pairs="IJBC/meta/ijbc_template_pair_label.txt",
    )
    for results in (named, bare):
        assert results.cells[0].distances == pytest.approx(ijb.T.ravel())
    ours, theirs = (pooled(x.viewed(metric="tar@1e-2"))[0] for x in (named, bare))
    assert [ours[x] for x in ("tar@1e-2", "tar@1e-2_low")] == [
        theirs[x] for x in ("tar@1e-2", "tar@1e-2_low")
    ]
    assert "Nobody is named" in repr(bare)
    assert "Nobody is named" not in repr(named)
    with pytest.raises(InputError, match="does not say who its images show"):
        facebench.run(recognizer, "folder:path=IJBC/meta/ijbc_face_tid_mid.txt")


def test_ijbs_lists_identify_in_a_closed_and_an_open_set(ijb):
    truth = np.arange(90) // 3
    closed = pooled(facebench.run("embeddings:path=ijb.npy", "ijb:path=IJBC"))[0]
    wrong = (ijb.argmin(axis=1) != truth) | (ijb.min(axis=1) == np.inf)
    assert (closed["probes"], closed["errors"], closed["failed"]) == (90, wrong.sum(), 1)
    results = facebench.run("embeddings:path=ijb.npy", "ijb:path=IJBC", train="G1")
    row = pooled(results.viewed(metric=["fnir@0.2", "dir@0.2"]))[0]
    nearest = ijb[:, :15].min(axis=1)
    found = (ijb[:45, :15].argmin(axis=1) == truth[:45]) & (nearest[:45] < np.sort(nearest[45:])[9])
    assert (row["unenrolled"], row["fnir@0.2"]) == (45, pytest.approx(1 - found.mean()))
    assert 0 < row["fnir@0.2_low"] == pytest.approx(1 - row["dir@0.2_high"])


def test_live_recognizers_pool_templates_too(pictures):
    images, templates, media = (
        toy_faces(people=12, each=4)[0],
        np.arange(48) // 2,
        np.arange(48) // 8,
    )
    faces = Faces(images, PEOPLE, templates=templates, media=media)
    for recognizer, features in (
        ("euclidean", pictures),
        (
            "eigen:components=4",
            (pictures - (mean := (train := pictures[templates % 2 == 0]).mean(axis=0)))
            @ np.linalg.svd(train - mean).Vh[:4].T,
        ),
    ):
        made = plain_templates(features, templates, media)
        assert distances(recognizer, faces) == pytest.approx(cdist(made[1::2], made[::2]), 1e-5)
    results = facebench.run(["subspace:rank=1", "lbph"], faces, train=1, perturb="salt-pepper")
    assert [cell.status for cell in results.cells] == ["skipped", "ok"]
    assert "24 templates" in repr(results)
    with pytest.warns(UserWarning, match="holds pictures of faces"):
        results.export("report.html")


def test_a_template_is_of_one_person():
    with pytest.raises(
        InputError, match=r"In template 1 .* has the person '0' and vector 5 has '1'"
    ):
        facebench.run(None, Faces(VECTORS, PEOPLE, templates=np.arange(48) // 3))


def test_a_template_that_shares_a_picture_with_the_gallery_is_not_probed(tmp_path):
    lines = [
        f"{name},p{person},{at // 2}\n"
        for at, (name, person) in enumerate(zip(NAMES, PEOPLE, strict=True))
    ]
    (tmp_path / "list.csv").write_text(
        "".join(["path,subject,template\n", *lines, "p0/0.png,p0,1\n"])
    )
    results = facebench.run("embeddings:path=named.npz", LIST, train=1)
    assert results.rows()[0]["probes"] == 11


def test_lfw_without_a_picture(data):
    given = (
        f"embeddings:path={data('embeddings')}/lfw-dlib.npz",
        f"folder:path={data('embeddings')}/lfw.csv",
    )
    (row,) = facebench.verify(*given, pairs=data("lfw") / "pairs.txt").rows()
    assert (row["accuracy"], row["failed"]) == (pytest.approx(0.9822, abs=5e-5), 57)
    rates = {"tar@1e-3": 0.9293, "tar@1e-4": 0.7644, "tar@1e-5": 0.4763}
    (row,) = facebench.verify(*given, pairs="images").viewed(metric=list(rates)).rows()
    assert (row["mated"], row["non_mated"]) == (242_257, 87_307_271)
    assert {name: row[name] for name in rates} == pytest.approx(rates, abs=5e-5)


def test_a_run_replaces_its_own_embeddings_and_nobody_elses(cli, pictures):
    assert [cli(f"run -d {LIST} -r eigen -o made.npz").status for _ in range(2)] == [0, 0]
    assert "did not make" in cli(f"run -d {LIST} -r eigen -o named.npz").err

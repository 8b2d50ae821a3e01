import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy.sparse.csgraph import connected_components

import facebench
from facebench.images import pictures_under, read_image
from facebench.samples import copies
from facebench_datasets.dome import Dome
from support import pooled


def recompressed(image, format="JPEG", quality=90):
    file = io.BytesIO()
    Image.fromarray(image).save(file, format, quality=quality)
    return np.asarray(Image.open(file).convert("L"))


@pytest.fixture(scope="module")
def faces():
    """Three well-lit images each of six people."""
    return Dome(people=6).load().images.reshape(6, 64, 64, 56)[:, [0, 7, 12]]


def as_folder(root, people):
    for person, images in enumerate(people):
        (root / f"p{person}").mkdir(parents=True)
        for at, image in enumerate(images, 1):
            Image.fromarray(np.asarray(image)).save(root / f"p{person}/{at}.png")
    return f"folder:path={root}"


@pytest.mark.parametrize("format", ["JPEG", "WEBP"])
def test_a_recompressed_copy_is_not_probed(faces, format):
    images = [x for own in faces for x in (*own, recompressed(own[0], format, 95))]
    labels = np.repeat(range(6), 4)
    results = facebench.run("euclidean", (images, labels), train=2)
    assert pooled(results)[0]["probes"] == 6
    assert "Left out 6 probes" in str(results)
    assert (
        pooled(facebench.run("euclidean", (images, labels), protocol="leave-one-out"))[0]["probes"]
        == 12
    )


@pytest.mark.parametrize("copy", [np.copy, recompressed])
def test_a_picture_under_two_people_is_as_if_both_were_deleted(faces, tmp_path, copy):
    people = [list(own) for own in faces]
    clean = facebench.run(
        "euclidean", as_folder(tmp_path / "clean", [people[0][1:], *people[1:]]), train=1
    )
    people[1].append(copy(people[0][0]))
    results = facebench.run("euclidean", as_folder(tmp_path / "both", people), train=1)
    assert "p0/1.png = p1/4.png" in " ".join(str(results).split())
    assert results.cells[0].trials.tobytes() == clean.cells[0].trials.tobytes()


def test_listed_pairs_are_scored_as_listed(faces, tmp_path):
    people = [[*faces[0], faces[0][0]], [*faces[1], faces[2][0]], [*faces[2], faces[1][2]]]
    (tmp_path / "pairs.txt").write_text("p0 1 4\np1 1 2\np1 4 p2 1\np0 2 p2 2\n")
    results = facebench.verify(
        "euclidean", as_folder(tmp_path / "f", people), pairs=tmp_path / "pairs.txt"
    )
    (cell,) = results.cells
    assert (cell.distances == 0).tolist() == [True, False, True, False]
    assert "p0/1.png = p0/4.png, p1/4.png = p2/1.png" in " ".join(str(results).split())
    assert "p1/3.png" not in str(results)


def test_data_check_also_reports_resized_and_mirrored_copies(faces, tmp_path):
    first = [Image.fromarray(own[0]) for own in faces]
    altered = [
        first[0].resize((28, 32), Image.Resampling.LANCZOS),
        first[1].resize((84, 96)),
        faces[2][0][::2, ::2],
        ImageOps.mirror(first[3]),
        ImageOps.mirror(first[4]).resize((42, 48)),
        recompressed(faces[5][0]),
    ]
    spec = as_folder(tmp_path, [[*own, x] for own, x in zip(faces, altered, strict=True)])
    ways = [" (resized)"] * 3 + [" (mirrored)", " (resized and mirrored)", ""]
    expected = [[f"p{at}/1.png", f"p{at}/4.png{how}"] for at, how in enumerate(ways)]
    assert sorted(facebench.check_data(spec).duplicates) == expected


def test_the_search_finds_what_comparing_every_pair_finds():
    rng = np.random.default_rng(0)
    coarse = rng.uniform(60, 200, (2500, 4, 4)) * np.linspace(1, 0.7, 4)
    images = np.kron(coarse[rng.integers(0, 2500, 3000)], np.ones((8, 8)))
    images = (
        (images + rng.normal(0, rng.choice([0.3, 4], (3000, 1, 1)), images.shape)) / 255
    ).astype(np.float32)
    sketches = np.array([copies.sketch(image) for image in images], np.float16)
    found = copies.with_recompressed(np.arange(3000), sketches, images.__getitem__)
    families = connected_components(np.corrcoef(images.reshape(3000, -1)) > 0.9995)[1]
    assert (found == np.unique(families, return_index=True)[1][families]).all()
    assert 100 < np.count_nonzero(found != np.arange(3000)) < 1200


@pytest.mark.parametrize("name", ["deck", "yaleb"])
def test_real_faces_are_no_copies_and_their_jpegs_are(data, name):
    images = [read_image(x) for x in pictures_under(data(name)) if x.stem[-1].isdigit()]
    chosen = np.arange(0, len(images), 8)
    everything = images + [recompressed(images[at], quality=75) for at in chosen]
    sketches = np.array([copies.sketch(image) for image in everything])
    found = copies.with_recompressed(np.arange(len(everything)), sketches, everything.__getitem__)
    assert (found[: len(images)] == np.arange(len(images))).all()
    assert (found[len(images) :] == chosen).mean() >= 0.95


@pytest.mark.parametrize("kaggle", [False, True])
def test_lfw_gives_its_figure(data, tmp_path, kaggle):
    pairs = data("lfw") / "pairs.txt"
    if kaggle:
        rows = [",".join([*x.split(), ""][:4]) for x in pairs.read_text().splitlines()[1:]]
        (pairs := tmp_path / "pairs.csv").write_text(
            "\n".join(["name,imagenum1,imagenum2,", *rows])
        )
    results = facebench.verify(
        "euclidean", f"folder:path={data('lfw') / 'lfw'}", pairs=pairs, size="50x50"
    )
    assert results.rows()[0]["accuracy"] == pytest.approx(0.5695, abs=0.001)
    assert "in 10 folds" in str(results)

"""`basis`, `reconstruct` and `morph`."""

import numpy as np
import pytest
from PIL import Image, ImageSequence
from scipy.io import loadmat
from sklearn.decomposition import PCA

import facebench
from facebench.contracts.abilities import Basis
from facebench.errors import PluginError
from facebench.workflows.basis import basis
from facebench.workflows.enroll import enroll
from facebench.workflows.morph import morph
from facebench.workflows.reconstruct import reconstruct


def rows_of(images):
    return images.reshape(len(images), -1) / 255


@pytest.fixture
def options(dome):
    return {"dataset": dome(range(6)), "train": "all"}


@pytest.fixture
def pca(options):
    return PCA(svd_solver="full").fit(rows_of(options["dataset"][0]))


@pytest.mark.parametrize("settings", ["skip=0", "skip=3", "skip=3,whiten=true"])
def test_eigenfaces_are_scikit_learns(options, pca, settings):
    found = basis(f"eigen:{settings}", components=8, **options)
    kept = slice(int(settings[5]), int(settings[5]) + 8)
    assert np.allclose(found.mean.ravel(), pca.mean_)
    assert np.allclose(found.axes.reshape(8, -1), pca.components_[kept], atol=1e-6)
    assert np.allclose(found.variances, pca.explained_variance_[kept])
    assert np.allclose(found.shares, pca.explained_variance_ratio_[kept])
    expected = pca.transform(rows_of(options["dataset"][0]))[:, kept]
    assert np.allclose(found.coefficients, expected, atol=1e-5)
    assert found.numbers[0] == kept.start + 1
    assert found.rows()[-1]["cumulative"] == pytest.approx(found.shares.sum())


def test_fisherfaces_have_no_cumulative_share(options):
    found = basis("fisher", **options)
    assert (found.noun, len(found.axes)) == ("Fisherface", 5)
    assert "cumulative" not in found.rows()[0]


def test_each_persons_basis_is_their_svd(options):
    found = basis("subspace", **options)
    assert found.mean is None
    for person in range(6):
        own = found.owners == f"p{person}"
        _, values, axes = np.linalg.svd(rows_of(options["dataset"][0])[4 * person :][:4], False)
        assert np.allclose(np.abs(np.vecdot(found.axes[own].reshape(3, -1), axes[:3])), 1)
        assert np.allclose(found.shares[own], values[:3] ** 2 / np.sum(values**2))


def test_the_command_writes_sheets_and_numbers(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli("basis -d dome:people=3 -k 4 -o b.png -o b.npz -o b.mat --format csv")
    cli("basis -d dome:people=3 -k 4 -o bare.png --no-spectrum")
    npz, mat = np.load("b.npz", allow_pickle=False), loadmat("b.mat")
    assert [float(row["share"]) for row in done.rows] == npz["shares"].tolist()
    assert npz["axes"].shape == (4, 64, 56)
    assert np.array_equal(mat["axes"][:, :, 2], npz["axes"][2])
    assert mat["subjects"][7, 0] == npz["subjects"][7] == "p02"
    assert Image.open("b.png").height > Image.open("bare.png").height + 300


@pytest.mark.parametrize("whiten", ["false", "true"])
def test_reconstruction_is_scikit_learns(options, pca, dome, whiten):
    face = dome([9], [0])[0]
    made = reconstruct(face[0], components="0,1,9", recognizer=f"eigen:whiten={whiten}", **options)
    for k, picture, mse in zip([0, 1, 9], made.pictures[0], made.mse[0], strict=True):
        expected = pca.inverse_transform(pca.transform(rows_of(face)) * (np.arange(24) < k))[0]
        assert np.allclose(picture.ravel(), expected, atol=1e-6)
        assert mse == pytest.approx(np.mean((255 * expected - face.ravel()) ** 2), rel=1e-5)
    assert made.trained_on == [False]


def test_a_training_face_is_rebuilt_exactly_and_flagged(options):
    made = reconstruct("p2", **options)
    assert (made.components[-1], made.trained_on, made.names) == (23, [True], ("image 9",))
    assert made.mse[0, -1] < 1e-6


def test_fishers_reconstruction_is_the_nearest_point_of_its_span(options, dome):
    face, found = dome([9], [0])[0], basis("fisher", **options)
    made = reconstruct(face[0], components=3, recognizer="fisher", **options)
    axes, mean = found.axes[:3].reshape(3, -1), found.mean.ravel()
    expected = mean + np.linalg.lstsq(axes.T, rows_of(face)[0] - mean)[0] @ axes
    assert np.allclose(made.pictures.ravel(), expected, atol=1e-6)


def test_a_morph_is_a_line_through_both_reconstructions(options, tmp_path):
    made = morph("p0", "p1", steps=5, beyond=0.5, components=6, **options)
    a, b = reconstruct(["p0", "p1"], components=6, **options).pictures[:, 0]
    assert np.allclose(made.pictures, [a + t * (b - a) for t in (-0.5, 0, 0.5, 1, 1.5)])
    made.save(tmp_path / "m.gif")
    frames = [
        np.array(x.convert("L"), int)
        for x in ImageSequence.Iterator(Image.open(tmp_path / "m.gif"))
    ]
    assert len(frames) == 8
    assert np.array_equal(frames[1], frames[7])
    assert np.abs(frames[1][10:266:8, 10:234:8] - 255 * a.clip(0, 1)).max() <= 1


def test_a_morph_ends_on_faces_that_were_not_trained_on(options, pca, dome, tmp_path):
    faces = dome([8, 9], [0])[0]
    enroll(tmp_path / "s.npz", dataset=options["dataset"], recognizer="fisher")
    for source in (options, {"space": tmp_path / "s.npz"}):
        made = morph(*faces, steps=3, **source)
        assert np.allclose(255 * made.pictures, [faces[0], faces.mean(0), faces[1]], atol=1e-3)
    asked = morph(*faces, steps=2, recognizer="eigen:components=23", **options)
    expected = pca.inverse_transform(pca.transform(rows_of(faces)) * (np.arange(24) < 23))
    assert np.allclose(asked.pictures.reshape(2, -1), expected, atol=1e-6)


@pytest.mark.parametrize(
    "line", ["morph a.png a.png", "morph p01 a.png -k 5 --train 2", "reconstruct p01 a.png"]
)
def test_a_picture_is_not_drawn_with_the_default_dataset(cli, dome, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(face := dome([0], [0])[0][0]).save("a.png")
    done = cli(f"{line} -o out.png")
    assert (done.status, "a.png" in done.err, "--space" in done.err) == (2, True, True)
    assert not (tmp_path / "out.png").exists()
    assert cli(f"{line} -o out.png -d dome:people=2").status == 0
    with pytest.raises(facebench.InputError, match="An array would"):
        reconstruct(face)


def test_a_saved_space_can_be_looked_at(options, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    enroll("s.npz", dataset=options["dataset"], recognizer="fisher")
    assert np.allclose(basis(space="s.npz").axes, basis("fisher", **options).axes)
    assert cli("morph p0 p1 --space s.npz -o m.png").status == 0
    assert len(cli("reconstruct p0 --space s.npz -r eigen -k 1..9 -o r.png --format csv").rows) == 9


class Halves(facebench.Embedder):
    def embed(self, images):
        return np.stack([half.mean(axis=(1, 2)) for half in np.split(images, 2, axis=1)], 1)

    def basis(self):
        return Basis(np.repeat(np.eye(2), 16 * 28, axis=1), noun="Half")

    def reconstruct(self, features):
        return features @ self.basis().axes[: features.shape[1]]


def test_any_plugin_can_offer_the_abilities(options):
    assert basis(Halves(), **options).noun == "Half"
    (picture,) = reconstruct("p0", components=2, recognizer=Halves(), **options).pictures[0]
    assert picture[0, 0] == pytest.approx(options["dataset"][0][0, :16].mean() / 255)
    with pytest.raises(PluginError, match=r"Halves failed in basis.*shape \(10, 10\)"):
        basis(Halves(), size="10x10", **options)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("basis -r euclidean", "euclidean offers no basis images"),
        ("basis -k 99", "-k must be from 1 to 13"),
        ("basis -o b.xyz", ".npz"),
        ("basis -r eigen:components=3,4", "sweep"),
        ("reconstruct p01 -r subspace", "subspace offers no reconstruction"),
        ("reconstruct p01 -k 14", "-k must be from 0 to 13"),
        ("reconstruct p03", "no such image or person"),
        ("morph p01 p02 -o m.gif --steps 1", "--steps must be"),
        ("morph p01 p02 -o m.gif --space s.npz", "leave out -d"),
    ],
)
def test_what_cannot_be_done_is_said(cli, line, message):
    done = cli(f"{line} -d dome:people=2")
    assert done.status == 2
    assert message in done.err

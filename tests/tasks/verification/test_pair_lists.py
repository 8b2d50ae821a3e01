"""Pairs as the field lists them: labelled lines, insightface's packs, and bare scores."""

import io
import os
import pickle

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import facebench
from facebench import InputError
from results import pair_simulation
from support import toy_faces, toy_vectors

VECTORS, PEOPLE = toy_vectors(people=20, each=3)
NAMES = [f"faces/p{person}/{at}.jpg" for at, person in enumerate(PEOPLE)]
PAIRS = [(at, at + step) for at in range(0, 57, 3) for step in (1, 3, 2, 4)]
LINES = [f"{NAMES[a]} {NAMES[b]} {int(PEOPLE[a] == PEOPLE[b])}" for a, b in PAIRS]
TEXT = "\n".join(LINES) + "\n"


@pytest.fixture
def scored(tmp_path):
    np.save(tmp_path / "rows.npy", VECTORS)

    def score(text, header="path,subject"):
        rows = (
            f"{name},{person}" if "," in header else name
            for name, person in zip(NAMES, PEOPLE, strict=True)
        )
        (tmp_path / "list.csv").write_text("\n".join([header, *rows]))
        (tmp_path / "pairs.txt").write_bytes(text.encode())
        given = f"embeddings:path={tmp_path}/rows.npy,metric=l2", f"folder:path={tmp_path}/list.csv"
        return facebench.verify(*given, pairs=tmp_path / "pairs.txt")

    return score


@pytest.mark.parametrize("header", ["path,subject", "path"])
@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace(" ", "\t").replace("\n", "\r\n\r\n").replace("/", "\\"),
        "img1,img2,is_same\n"
        + TEXT.replace(" 1\n", " True\n").replace(" 0\n", " False\n").replace(" ", ","),
        "Our pairs\n\n" + TEXT.replace("faces/", "").replace(" ", "  "),
        "label;a;b\n" + "".join("{2};/data/{0};/data/{1}\n".format(*x.split()) for x in LINES),
    ],
)
def test_labelled_lines_read_the_same_however_they_were_saved(scored, text, header):
    (cell,) = scored(text, header).cells
    assert cell.distances == pytest.approx(
        [np.linalg.norm(VECTORS[a] - VECTORS[b]) for a, b in PAIRS]
    )
    assert list(cell.scored.mated) == [True, False] * 38


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("faces/p0/0.jpg faces/p0/9.jpg 1", "line 77: list.csv has no image faces/p0/9.jpg"),
        ("faces/p0/0.jpg faces/p0/0.jpg 1", "line 77: one image is paired with itself"),
        ("faces/p0/0.jpg faces/p0/1.jpg 2", "line 77: the label is '2'"),
        ("faces/p0/0.jpg faces/p0/1.jpg", "line 77: label is empty"),
        ("faces/p0/0.jpg faces/p0/1.jpg 0", "disagree on 1 pair. Pair 77 is listed as two people"),
    ],
)
def test_a_bad_line_is_refused(scored, line, message):
    with pytest.raises(InputError, match=message):
        scored(TEXT + line)


def test_where_nobody_is_named_a_label_stands_against_a_chain(scored):
    (row,) = scored(TEXT + "faces/p0/1.jpg faces/p0/2.jpg 0", "path").rows()
    assert (row["mated"], row["non_mated"]) == (38, 39)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 77 0", "no template 77"),
        ("1 -2 0", "no template -2"),
        ("2 2 1", "itself"),
        ("1 3 7", "label is '7'"),
        ("1 3", "label is empty"),
        ("1 3 0 1\n4 0", "4 cells"),
        (f"1 {2**64 + 3} 0", "no template 1844"),
    ],
)
def test_a_bad_line_of_numbers_is_refused(tmp_path, line, message):
    (path := tmp_path / "pairs.txt").write_text(f"1 2 1\n1 3 0\n2 4 0\n{line}\n")
    faces = facebench.Faces(VECTORS[:4], [0, 0, 1, 1], templates=[1, 2, 3, 4])
    with pytest.raises(InputError, match=f"line 4: .*{message}"):
        facebench.verify(None, faces, pairs=path)


IMAGES = toy_faces(people=20, each=3, noise=70)[0]


def encoded(image):
    Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


PICTURES = [encoded(IMAGES[at]) for pair in PAIRS for at in pair]
SAME = [True, False] * 38
PYTHON_2 = b"".join(
    [
        b"\x80\x02](",
        *(b"T" + len(x).to_bytes(4, "little") + x for x in PICTURES),
        b"e](",
        b"\x88\x89" * 38,
        b"e\x86.",
    ]
)
ARRAYS = [np.frombuffer(picture, np.uint8)[:, None] for picture in PICTURES]


@pytest.mark.parametrize(
    "content",
    [
        PYTHON_2,
        *(pickle.dumps((PICTURES, SAME), protocol) for protocol in (0, 2, 5)),
        *(pickle.dumps([ARRAYS, np.array(SAME)], protocol) for protocol in (2, 4, 5)),
        pickle.dumps((list(map(bytearray, PICTURES)), list(np.array(SAME, int))), 2),
    ],
    ids=range(8),
)
def test_a_pack_is_scored_in_ten_consecutive_folds(tmp_path, content):
    (path := tmp_path / "cfp.bin").write_bytes(content)
    plain = [np.linalg.norm((IMAGES[a] - IMAGES[b].astype(float)) / 255) for a, b in PAIRS]
    np.save(tmp_path / "rows.npy", IMAGES[np.ravel(PAIRS)].reshape(152, -1) / 255)
    results = facebench.verify(
        ["euclidean", f"embeddings:path={tmp_path}/rows.npy,metric=l2"], f"pack:path={path}"
    )
    for cell in results.cells:
        assert cell.distances == pytest.approx(plain)
        assert list(cell.scored.mated) == SAME
        assert list(cell.pairs.fold) == list(np.repeat(range(10), [8] * 6 + [7] * 4))
    assert "cfp.bin: 59 images" in repr(results)
    assert "Nobody is named" in repr(results)


class Runs:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (([Runs()] * 2, [True]), "asks for posix.mkdir, which is refused"),
        ((np.array([Runs()] * 2), [True]), "an array of O8"),
        (({"a": b""}, [True]), "a dict in place of a list"),
        ((["a.jpg", "b.jpg"], [True]), "a str in place of a picture's bytes"),
        ((PICTURES, [0.5] * 76), "only True and False"),
        ((PICTURES[1:], SAME), "151 pictures for 76 pairs"),
        (PYTHON_2[:999], "is not a pack"),
    ],
    ids=range(7),
)
def test_any_other_pickle_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.bin").write_bytes(
        content if isinstance(content, bytes) else pickle.dumps(content)
    )
    with pytest.raises(InputError, match=message):
        facebench.verify("euclidean", "pack:path=bad.bin")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "form",
    ["label,score\n{0},{1}", "\n{0} {1}", "Score;Same\n{2};{0}", "\n{0:.18e} {1:.18e}"],
    ids=range(4),
)
def test_bare_scores_stand_alone_or_join_the_same_pairs(scored, tmp_path, form):
    results = scored(TEXT)
    results.save(tmp_path / "run")
    scores, (header, line) = -results.cells[0].distances, form.split("\n")
    lines = (
        line.format(int(x), y, str(y).replace(".", ",")) for x, y in zip(SAME, scores, strict=True)
    )
    (path := tmp_path / "theirs.csv").write_text("\n".join([header, *lines]))
    alone = facebench.load(path, metric="tar@0.1")
    assert alone.rows()[0]["auc"] == pytest.approx(roc_auc_score(SAME, scores))
    assert "assume that no person is in two pairs" in " ".join(repr(alone).split())
    ours, theirs = facebench.load(tmp_path / "run", path, metric="tar@0.1").rows()
    assert ours | {"recognizer": "theirs"} == theirs
    assert alone.rows()[0]["tar@0.1"] == ours["tar@0.1"]
    path.write_text("1,0.5\n0,nan\n")
    with pytest.raises(InputError, match="only the same 76 pairs"):
        facebench.load(tmp_path / "run", path)


def test_bare_scores_keep_their_folds(tmp_path):
    lines = [f"{at % 2},{at % 2 + at % 7 / 4},{at // 20}" for at in range(60)]
    (path := tmp_path / "theirs.csv").write_text("\n".join(["label,score,fold", *lines]))
    assert facebench.load(path).cells[0].pairs.fold.tolist() == [at // 20 for at in range(60)]


def test_a_tar_is_named_as_typed_and_only_given_where_the_pairs_resolve_it(scored):
    results = scored(TEXT).viewed(metric=["tar@1e-1", "tar@0.01"])
    assert results.rows()[0]["tar@1e-1_fmr"] == pytest.approx(3 / 38)
    assert results.rows()[0]["tar@0.01"] is None
    text = " ".join(repr(results).split())
    assert "it takes 100" in text
    assert "read from the ROC" in text


@pytest.mark.parametrize("point", pair_simulation.GRID[3::4], ids=str)
def test_the_interval_of_a_tar_covers_in_the_hardest_simulations(point):
    ours, at_a_given_threshold, _ = pair_simulation.coverage(*point, 300)
    assert ours >= 0.92 > at_a_given_threshold  # 95%, less 2.4 standard errors of 300 draws
    assert pair_simulation.called_different(*point, 200) <= 0.085

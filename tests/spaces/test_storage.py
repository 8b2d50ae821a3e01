import io
import json
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import facebench
from facebench.spaces import storage
from facebench.workflows.enroll import enroll
from facebench.workflows.identify import identify
from support import ROOT

# Written by version 0.1.0 from dome, at 14x16: people 1 to 4, subset 1. Never make it again.
VERSION_1 = ROOT / "tests/fixtures/version-1/space.npz"

PLUGIN = """
import importlib
from pathlib import Path
import facebench

class Rows(facebench.Embedder):
    gain: float = {gain}
    module: str = "math"
    weights: Path | None = None

    def embed(self, images):
        importlib.import_module(self.module)
        return {scale} * self.gain * images.mean(axis=2)

@facebench.hookimpl
def facebench_recognizers():
    return {{"rows": Rows}}
"""


@pytest.fixture
def space(tmp_path):
    return Path(shutil.copy(VERSION_1, tmp_path / "people.npz"))


@pytest.fixture
def plugin(tmp_path):
    def written(gain=1, scale=1):
        path = tmp_path / f"rows_{gain}_{scale}.py"
        path.write_text(PLUGIN.format(gain=gain, scale=scale))
        return path

    return written


def rewrite(path, change=lambda header: None, **arrays):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(header := json.loads(members["space.json"]))
    members["space.json"] = json.dumps(header)
    for name, array in arrays.items():
        np.save(content := io.BytesIO(), array)
        members[f"{name}.npy"] = content.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def probe():
    return np.load(VERSION_1)["crops"][8, ::-1]


def test_version_1_opens_whole(space, dome):
    opened = enroll(space)
    assert opened.people == {"p01": 7, "p02": 7, "p03": 7, "p04": 7}
    assert opened.space.method.label == "eigen:components=6 after zscore"
    assert (opened.notes, opened.calibration.threshold) == ([], pytest.approx(1.4584, abs=1e-4))
    # As the docs tell anyone to read it, with NumPy alone.
    file = np.load(VERSION_1, allow_pickle=False)
    rows = np.array([*file["crops"], probe()], float).reshape(29, -1)
    rows = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
    points = (rows - file["state/mean"]) @ file["state/axes"].T
    expected = np.linalg.norm(points[:-1] - points[-1], axis=1).reshape(4, 7).min(axis=1)
    (face,) = identify(space, probe()).faces
    assert [face.ranking[name] for name in opened.people] == pytest.approx(expected, rel=1e-5)
    assert len(enroll(space, dataset=dome([10])).people) == 5
    assert np.array_equal(np.load(space)["crops"][:28], file["crops"])


def test_a_model_with_state_is_not_fitted_again(space, monkeypatch):
    monkeypatch.setattr("facebench_plugins.recognizers.eigen.Eigenfaces.fit", None)
    assert len(identify(space, probe()).faces) == 1


def test_state_that_no_longer_serves_gives_way_to_the_crops(space):
    before = identify(space, probe())
    rewrite(space, **{"state/axes": np.zeros(3)})
    after = identify(space, probe())
    assert after.faces[0].ranking == pytest.approx(before.faces[0].ranking)
    assert "fitted and calibrated again" in after.notes[0]


def test_a_changed_plugin_is_calibrated_again_but_a_changed_default_is_no_change(space, plugin):
    threshold = enroll(space, recognizer="rows", plugin=plugin()).calibration.threshold
    assert identify(space, probe(), plugin=plugin(gain=5)).threshold == threshold
    changed = identify(space, probe(), plugin=plugin(scale=3))
    assert changed.threshold == pytest.approx(3 * threshold, rel=1e-4)
    with pytest.raises(facebench.InputError, match=r"needs the recognizer 'rows'.*--plugin"):
        identify(space, probe())


def test_no_path_is_stored(space, plugin, tmp_path):
    (tmp_path / "new").mkdir()
    Image.fromarray(probe()).save(picture := tmp_path / "new/1.png")
    options = {"recognizer": f"rows:weights={tmp_path}/w.bin", "plugin": plugin()}
    enroll(space, picture, name="x", **options)
    assert tmp_path.name.encode() not in space.read_bytes()
    with pytest.raises(facebench.InputError, match=r"-r rows:weights=\.\.\."):
        identify(space, probe(), plugin=plugin())
    assert identify(space, probe(), **options).notes == []


@pytest.mark.parametrize(
    "entry",
    [
        {"name": "rows", "parameters": {"module": "canary"}},
        {"name": "rows", "parameters": {"gain": "1,module=canary"}},
        {"name": "rows", "parameters": {"gain=1,module": "canary"}},
        {"name": "rows:module=canary", "parameters": {}},
        {"name": "canary:Thing", "parameters": {}},
    ],
)
def test_a_file_cannot_name_code(space, plugin, tmp_path, monkeypatch, entry):
    (tmp_path / "canary.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(space, lambda header: header["recognizer"].update(entry))
    with pytest.raises(facebench.InputError):
        identify(space, probe(), plugin=plugin())
    assert "canary" not in sys.modules


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-200]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n")),
        lambda path: np.savez(path, mean=np.zeros(3)),
        lambda path: rewrite(path, crops=np.array([print], object)),
        lambda path: rewrite(path, crops=np.full((28, 16, 14), np.nan, np.float32)),
        lambda path: rewrite(path, enrolled=np.zeros(28, bool)),
        lambda path: rewrite(path, lambda header: header["subjects"].pop()),
        lambda path: rewrite(path, lambda header: header.update(recognizer=3)),
        lambda path: rewrite(path, lambda header: header["calibration"].update(threshold="9")),
    ],
)
def test_a_damaged_file_gets_one_clear_answer(space, cli, tmp_path, damage):
    damage(space)
    before = space.read_bytes()
    for done in cli("enroll", space, "-d", "dome:people=2"), cli("identify", space, __file__):
        assert done.status == 2
        assert f"{space} is damaged, or is not a face space" in done.err
    assert space.read_bytes() == before


def test_no_flipped_bit_changes_an_answer(space):
    good, expected = space.read_bytes(), identify(space, probe()).rows()
    rng, refused = np.random.default_rng(0), 0
    for at in [*rng.integers(len(good), size=40), *range(len(good) - 600, len(good), 13)]:
        space.write_bytes(good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :])
        try:
            rows = identify(space, probe()).rows()
        except facebench.InputError:
            refused += 1
        else:
            assert rows == [pytest.approx(row) for row in expected]
    assert refused > 40


def test_a_later_version_is_refused_and_a_new_key_is_not(space):
    rewrite(space, lambda header: header["calibration"].update(new=1), more=np.zeros(2))
    assert len(enroll(space).people) == 4
    rewrite(space, lambda header: header.update(version=3))
    with pytest.raises(facebench.InputError, match="version 3"):
        enroll(space)


def test_what_could_not_be_read_is_not_written(space, dome, monkeypatch):
    monkeypatch.setattr(storage, "MOST_BYTES", space.stat().st_size)
    with pytest.raises(facebench.InputError, match="would hold more"):
        enroll(space, dataset=dome(range(10, 20)))
    assert space.read_bytes() == VERSION_1.read_bytes()
    monkeypatch.setattr(storage, "MOST_BYTES", 1000)
    with pytest.raises(facebench.InputError, match="unpacks to more"):
        enroll(space)

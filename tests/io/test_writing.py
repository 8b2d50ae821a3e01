"""No output takes the place of something that cannot be made again."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import facebench
from facebench.images import read_image
from facebench.io.writing import atomically
from facebench.sheets import save_picture
from facebench_datasets.dome import Dome
from support import ROOT

FIND = "find --detector facespace --mark 1"


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, face in zip(("a", "b"), Dome(people=2).load().images[::64], strict=True):
        (tmp_path / name).mkdir()
        Image.fromarray(np.pad(face, ((20, 20), (70, 70)))).save(tmp_path / name / "1.png")


@pytest.mark.parametrize(
    "line",
    [
        f"{FIND} --heatmap a/1.png b/1.png",
        f"{FIND} --crop -o a/1.png b/1.png",
        "run -d dome:people=2 -o a/1.png",
        "mistakes -d dome:people=2 -r euclidean -o a/1.png",
    ],
)
def test_a_photograph_is_kept_and_the_commands_own_picture_is_replaced(cli, tmp_path, line):
    photo = tmp_path / "a/1.png"
    before = photo.read_bytes()
    done = cli(line)
    assert (done.status, photo.read_bytes()) == (2, before)
    assert "is kept" in done.err
    photo.unlink()
    assert cli(line).status == 0
    first = photo.read_bytes()
    assert cli(line, "--faces=dome:seed=3" if "heatmap" in line else "--size=20x24").status == 0
    assert photo.read_bytes() != first


def test_a_crop_is_not_replaced_by_that_of_another_photograph(cli, tmp_path):
    assert cli(f"{FIND} --crop a -o crops").status == 0
    (crop,) = (tmp_path / "crops").rglob("*.png")
    before = crop.read_bytes()
    shutil.copy("b/1.png", "a/1.png")
    assert (cli(f"{FIND} --crop a -o crops").status, crop.read_bytes()) == (2, before)


def test_a_face_space_is_kept_from_an_output_and_from_a_whole_photograph(cli, tmp_path):
    space = tmp_path / "people.npz"
    shutil.copy(ROOT / "tests/fixtures/version-1/space.npz", space)
    before = space.read_bytes()
    assert "is a face space" in cli("basis -k 2 -o people.npz").err
    assert "find --crop" in cli("enroll people.npz a/1.png --name new").err
    assert space.read_bytes() == before


def test_a_bare_path_is_told_its_spec(cli):
    assert "Write folder:path=a." in cli("run -d a").err


RUN = "run -r euclidean -d dome:people=2"
WEIGHTED = """
import pathlib, facebench
class Weighted(facebench.Preprocessor):
    weights: pathlib.Path = pathlib.Path("default.csv")
    def apply(self, images):
        raise SystemError("work was done")
@facebench.hookimpl
def facebench_preprocessors():
    return {"weighted": Weighted}
"""


def tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def names(folder):
    return sorted(x.relative_to(folder).as_posix() for x in Path(folder).rglob("*") if x.is_file())


@pytest.fixture
def inputs():
    faces = Dome(people=2).load().images[[0, 1, 2, 64, 65, 66]]
    Path("set").mkdir()
    for at, face in enumerate(faces):
        Image.fromarray(face).save(f"set/{at}.png")
    rows = "".join(f"{at}.png,p{at // 3}\n" for at in range(6))
    Path("set/m.csv").write_text("path,subject\n" + rows)
    Path("soft.csv").symlink_to("set/m.csv")
    Path("hard.csv").hardlink_to("set/m.csv")
    np.savez("set.npz", images=faces, labels=[0, 0, 0, 1, 1, 1])
    Path("weighted.py").write_text(WEIGHTED)
    Path("code.md").symlink_to("weighted.py")
    for name in ("w,1.csv", "pairs.csv", "default.csv"):
        Path(name).write_text("1,2\n")
    Path("c.toml").write_text('dataset = "folder:path=set/m.csv"\noutput = "set/m.csv"')
    Path("c.json").write_text('dataset = "dome:people=2"')


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"run -d folder:path=set/m.csv -o {x}"
            for x in ("a/../set/m.csv", "soft.csv", "hard.csv")
        ),
        "run -d folder:path=set -o hard.csv",
        "run --config c.toml",
        "run --config c.json -o c.json",
        "run --plugin weighted.py -o code.md",
        "run --plugin weighted.py --preprocess weighted:weights=w,1.csv -o w,1.csv",
        "verify --pairs pairs.csv -o pairs.csv",
        "detect -d scenes:path=pairs.csv -o pairs.csv",
        "export pairs.csv -o pairs.csv",
        "basis -d mat:path=set.npz -o set.npz",
        "reconstruct p0 -d folder:path=set/m.csv -o soft.csv",
        "find a --faces folder:path=set/m.csv -o hard.csv",
        "preview -d folder:path=set -o set/1.png",
        "data check set -o set/1.png",
        "morph a/1.png b/1.png -o b/1.png",
    ],
)
def test_an_input_is_refused_before_any_work(cli, inputs, line):
    before, done = tree(), cli(line)
    assert (done.status, done.out) == (2, "")
    assert "would overwrite an input" in done.err
    assert tree() == before


def test_inputs_that_only_the_results_know_are_kept_too(cli, inputs, monkeypatch):
    before = tree()
    assert cli(f"{RUN} --plugin weighted.py --preprocess weighted -o default.csv").status == 2
    results = facebench.run("euclidean", "folder:path=set/m.csv")
    results.save("saved")
    assert cli("export saved -o soft.csv").status == 2
    with pytest.raises(facebench.InputError, match="did not make"):
        facebench.basis("eigen", "mat:path=set.npz").save("set.npz")
    with monkeypatch.context() as patch, pytest.raises(facebench.InputError, match="an input"):
        patch.chdir("a")
        results.export("../hard.csv")
    assert tree().items() >= before.items()


@pytest.mark.parametrize(
    "line",
    [
        *(f"run -r euclidean -d folder:path=. -o t.{x}" for x in ("csv", "json", "md", "bob.csv")),
        *(f"basis -k 1 -d dome:people=2 -o b.{x}" for x in ("npz", "mat")),
    ],
)
def test_a_rerun_replaces_its_own_results_even_in_the_datasets_folder(cli, line):
    for person in "ab":
        Image.open(f"{person}/1.png").rotate(9).save(f"{person}/2.png")
    assert (cli(line).status, cli(line).status) == (0, 0)


@pytest.mark.parametrize("suffix", "png jpg gif bmp pgm ppm tif tga webp avif jp2".split())  # noqa: SIM905
def test_every_picture_that_can_be_read_is_signed(suffix):
    path, noise = Path(f"x.{suffix}"), np.random.default_rng(0).integers(0, 255, (200, 200), "u1")
    save_picture(Image.fromarray(noise), path)
    save_picture(Image.new("L", (30, 20), 90), path)
    assert np.abs(read_image(path) - 90.0).max() < 3


@pytest.mark.parametrize("output", ["saved/run.json", "link.json", "hard.json", "arrays.csv"])
def test_no_part_of_any_saved_run_is_replaced(cli, output):
    cli(f"{RUN} --save saved")
    Path("link.json").symlink_to("saved/run.json")
    Path("hard.json").hardlink_to("saved/run.json")
    Path("arrays.csv").symlink_to("saved/arrays.npz")
    assert "saved run" in cli(f"{RUN} -o {output}").err
    assert "saved run" in cli("basis -o saved/arrays.npz").err
    assert [cli("export saved -o saved/t.csv -o saved/t.png").status for _ in "12"] == [0, 0]


@pytest.mark.parametrize(
    "outputs",
    ["t.csv -o a/../t.csv", "t.md -o link.csv", "t.csv -o t.csv/x.md", "t.md --save t.md"],
)
def test_two_outputs_cannot_share_a_place(cli, outputs):
    Path("link.csv").symlink_to("t.md")
    done = cli(f"{RUN} -o {outputs}")
    assert (done.status, done.out) == (2, "")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o755])
def test_a_link_and_a_mode_are_kept_and_the_draft_is_private(mode):
    real, link = Path("a/real"), Path("link")
    real.touch()
    real.chmod(mode)
    link.symlink_to(real)
    with atomically(link) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        file.write(b"new")
    assert (link.is_symlink(), real.read_text()) == (True, "new")
    assert stat.S_IMODE(real.stat().st_mode) == mode


def test_a_pipe_or_stdout_is_written_to_and_not_replaced(cli):
    os.mkfifo("pipe.csv")
    reader = os.open("pipe.csv", os.O_RDONLY | os.O_NONBLOCK)
    assert cli(f"{RUN} -o pipe.csv").status == 0
    assert os.read(reader, 10_000).decode() == cli(f"{RUN} --format csv").out
    os.close(reader)
    Path("out.md").symlink_to("/dev/stdout")
    with Path("log").open("w") as log:
        line = f"-m facebench {RUN} --format csv -o out.md"
        subprocess.run([sys.executable, *line.split()], stdout=log, check=True)
    assert Path("log").read_text() == "".join(
        cli(f"{RUN} --format {name}").out for name in ("csv", "markdown")
    )


KILLED = """
import os, facebench
results, replace, left = facebench.run("euclidean", "dome:people=2", cache=False), os.replace, {}
def dying(*paths):
    global left
    left -= 1
    os._exit(9) if left < 0 else replace(*paths)
os.replace = dying
results.save("saved")
"""


@pytest.mark.parametrize("files", [0, 1, 2])
def test_a_killed_save_is_no_run_and_does_not_block_the_next(cli, files):
    assert subprocess.run([sys.executable, "-c", KILLED.format(files)], check=False).returncode == 9
    assert "not a saved run" in cli("export saved").err
    assert cli(f"{RUN} --seed 4 --save saved").status == 0
    assert names("saved") == ["arrays.npz", "experiment.toml", "run.json"]
    assert facebench.load("saved").provenance["seed"] == 4


def test_an_edited_config_or_foreign_arrays_are_not_an_unfinished_save(cli):
    cli(f"{RUN} --save saved")
    Path("saved/run.json").unlink()
    Path("saved/experiment.toml").write_text("seed = 3")
    np.savez("a/arrays.npz", [1])
    assert [cli(f"{RUN} --save {folder}").status for folder in ("saved", "a")] == [2, 2]


def test_a_rerun_of_find_deletes_its_stale_crops_and_no_others(cli):
    crop = "find --detector facespace --crop -o crops"
    for name in ("photos/p/1.png", "photos/p/2.png", "photos/q/1.png", "more/p/3.png"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("a/1.png", name)
    cli(f"{crop} more --mark 1")
    cli(f"{crop} photos --mark 2")
    assert len(names("crops")) == 7
    shutil.copy("crops/p/2-1.png", "crops/p/chosen.png")
    shutil.copy("b/1.png", "crops/p/2.png")
    Path("photos/p/2.png").unlink()
    shutil.rmtree("photos/q")
    assert "Removed 6 pictures" in cli(f"{crop} photos --mark 1").err
    assert names("crops") == ["p/1.png", "p/2.png", "p/3.png", "p/chosen.png"]
    assert not Path("crops/q").exists()
    cli(f"{crop} photos --threshold 1e9")
    assert names("crops") == ["p/2.png", "p/3.png", "p/chosen.png"]


def test_a_rerun_of_find_deletes_stale_marked_photos_and_numbered_crops(cli):
    shutil.copy("b/1.png", "a/2.png")
    cli(f"{FIND} a -o marked --heatmap marked/heat")
    Path("a/2.png").unlink()
    cli(f"{FIND} a -o marked")
    assert names("marked") == ["1.png", "heat/1.png", "heat/2.png"]
    for mark in (2, 1):
        cli(f"find --detector facespace a/1.png --crop --mark {mark} -o one/face.jpg")
    assert names("one") == ["face.jpg"]


@pytest.mark.parametrize("change", ["foreign crop", "foreign manifest", "another batch"])
def test_align_keeps_what_is_not_from_an_earlier_run_of_its_own(cli, change):
    Path("eyes.csv").write_text("a,80,40,100,40\nb,80,40,100,40")
    assert cli("align a --eyes eyes.csv -o out").status == 0
    if change == "foreign crop":
        shutil.copy("b/1.png", "out/a/1.png")
    elif change == "foreign manifest":
        Path("out/manifest.csv").write_text("path,subject,original\n../b/1.png,b,DSC_1.NEF")
    before = tree()
    assert cli("align --eyes eyes.csv -o out", "b" if "batch" in change else "a").status == 2
    assert tree() == before

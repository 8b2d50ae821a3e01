import os
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

import facebench
from facebench.io.cache import Cache
from support import spawn, toy_faces

CODE = """
    import helper

    @dataclass
    class Mine(facebench.Embedder):
        power: float = 1
        weights: Path | None = None
        cached = True

        def enroll(self, images, labels):
            log("enroll")
            return super().enroll(images, labels)

        def embed(self, images):
            weight = float(self.weights.read_text()) if self.weights else 1
            return helper.scale() * weight * images**self.power
"""


def rewrite(path, content):
    """Change a file, keeping its size and time."""
    before = path.stat()
    assert len(content) == before.st_size
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def mine(write_plugin):
    path = write_plugin(CODE)
    path.with_name("helper.py").write_text("def scale(): return 1")
    return path


def mated(results):
    (cell,) = results.cells
    assert cell.status == "ok", cell.reason
    return cell.trials["mated"]


def test_each_change_is_recomputed_and_nothing_else_is(mine, logged, tmp_path):
    for at, (image, label) in enumerate(zip(*toy_faces(), strict=True)):
        (tmp_path / f"faces/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / f"faces/{label}/{at}.pgm")
    weights = tmp_path / "model.txt"
    weights.write_text("1")
    seen = []

    def expect_new(power=1, **options):
        arguments = f"mine:power={power},weights={weights}", f"folder:path={tmp_path / 'faces'}"
        fresh = mated(facebench.run(*arguments, plugin=mine, **options))
        assert logged() == ["enroll"]
        assert not any(np.array_equal(fresh, old) for old in seen)
        seen.append(fresh)
        assert (mated(facebench.run(*arguments, plugin=mine, **options)) == fresh).all()
        assert logged() == []

    expect_new()
    rewrite(mine.with_name("helper.py"), b"def scale(): return 2")
    expect_new()
    picture = tmp_path / "faces/0/4.pgm"
    rewrite(picture, picture.read_bytes()[:-1] + bytes([picture.read_bytes()[-1] ^ 1]))
    expect_new()
    rewrite(weights, b"3")
    expect_new()
    expect_new(power=2)
    expect_new(train=3)
    expect_new(size="5x6")
    expect_new(perturb="salt-pepper")
    expect_new(perturb="salt-pepper", seed=1)
    expect_new(perturb="salt-pepper", repeats=2)
    expect_new(preprocess="zscore")


def test_a_helper_in_a_subfolder_is_never_taken_from_stale_bytecode(mine, logged):
    mine.with_name("helper.py").write_text("def scale():\n from deep import er\n return er.SCALE")
    deep = mine.parent / "deep/er.py"
    deep.parent.mkdir()
    deep.write_text("SCALE = 1")
    subprocess.run([sys.executable, "-m", "compileall", "-q", mine.parent], check=True)

    before = mated(facebench.run("mine", toy_faces(), plugin=mine))
    rewrite(deep, b"SCALE = 2")
    after = mated(facebench.run("mine", toy_faces(), plugin=mine))
    np.testing.assert_allclose(after, 2 * before, rtol=1e-5)


READERS = {
    "a file": "float(open(NOTE).read())",
    "a file that appears later": "float(open(NOTE).read()) if os.path.exists(NOTE) else 1",
    "a memory map": "int(np.memmap(NOTE, mode='r')[0]) - ord('0')",
    "a thread": "float(ThreadPoolExecutor().submit(Path(NOTE).read_text).result())",
    "the environment": "float(os.environ['SCALE'])",
}


@pytest.mark.parametrize("on_import", [False, True])
@pytest.mark.parametrize("way", READERS)
def test_whatever_an_undeclared_plugin_reads_is_read_again(
    write_plugin, monkeypatch, way, on_import
):
    path = write_plugin(f"""
        from concurrent.futures import ThreadPoolExecutor
        NOTE = __file__ + ".txt"
        def scale(): return {READERS[way]}
        FIRST = scale()
        class Mine(facebench.Embedder):
            def embed(self, images):
                return images * {"FIRST" if on_import else "scale()"}
    """)
    runs = []
    for scale in "12":
        if scale == "2" or "later" not in way:
            path.with_name("mine.py.txt").write_text(scale)
        monkeypatch.setenv("SCALE", scale)
        runs.append(mated(facebench.run("mine", toy_faces(), plugin=path)))
    np.testing.assert_allclose(runs[1], 2 * runs[0], rtol=1e-5)
    assert not Cache().entries()


@pytest.mark.parametrize("names", [("a.py", "b.py"), ("ann/mine.py", "bo/mine.py")])
def test_two_students_never_get_each_others_results(write_plugin, names):
    code = """
        class Mine(facebench.Embedder):
            cached = True
            def embed(self, images):
                return {} * images
    """
    files = [write_plugin(code.format(scale), name=name) for scale, name in enumerate(names, 1)]
    one, two = (mated(facebench.run("mine", toy_faces(), plugin=file)) for file in files)
    np.testing.assert_allclose(two, 2 * one, rtol=1e-5)
    assert len(Cache().entries()) == 2


def test_extra_files_count_also_when_they_appear_later(write_plugin, logged):
    path = write_plugin("""
        NOTE = Path(__file__).with_suffix(".txt")
        class Mine(facebench.Embedder):
            cached = True
            def extra_files(self):
                return [NOTE]
            def embed(self, images):
                log("embed")
                return images * (float(NOTE.read_text()) if NOTE.exists() else 1)
    """)
    first = mated(facebench.run("mine", toy_faces(), plugin=path))
    for scale in (2, 3):
        path.with_suffix(".txt").write_text(str(scale))
        for computed in (True, False):
            logged()
            found = mated(facebench.run("mine", toy_faces(), plugin=path))
            np.testing.assert_allclose(found, scale * first, rtol=1e-5)
            assert bool(logged()) == computed


def test_a_users_pipeline_is_recomputed_and_scikit_learns_own_is_not(cli, write_plugin):
    path = write_plugin("from sklearn.svm import SVC\npipeline = SVC()")
    line = "run -d dome:people=3 -r sklearn:estimator={} -r fisher --plugin"
    for estimator, said in ("mine:pipeline", "1 of 2"), ("sklearn.svm.SVC", "2 of 2"):
        assert cli(line.format(estimator), path).status == 0
        assert f"{said} results came from the cache" in cli(line.format(estimator), path).err
    assert "cache" not in cli(line.format(estimator), path, "--no-cache").err


def test_an_object_is_not_cached():
    class Mine(facebench.Embedder):
        def embed(self, images):
            return images

    assert facebench.run(Mine(), toy_faces()).succeeded
    assert not Cache().entries()


def test_a_new_recognizer_computes_only_its_row_and_damage_is_recomputed(cli, mine, logged):
    line = "run -d dome:people=3 --format csv -r mine:power={} --plugin"
    cli(line.format(1), mine)
    logged()
    both = cli(line.format("1,2"), mine).out
    assert logged() == ["enroll"]
    first, second = (path for _, _, path in Cache().entries())
    first.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:-1] + b"\x07")
    assert cli(line.format("1,2"), mine).out == both
    assert logged() == ["enroll"] * 2
    assert cli(line.format("1,2"), mine, "--no-cache").out == both
    assert logged() == ["enroll"] * 2


def test_scores_come_back_whole():
    fresh, stored = (facebench.run("fisher", toy_faces(), keep_scores=True).cells[0] for _ in "12")
    assert len(Cache().entries()) == 1
    assert (fresh.scores == stored.scores).all()
    assert fresh.trials.tobytes() == stored.trials.tobytes()


def test_size_is_bounded_and_clear_spares_other_files(cli, monkeypatch):
    monkeypatch.setenv("FACEBENCH_CACHE_MB", "1")
    facebench.run("euclidean", toy_faces(), perturb="salt-pepper:density=0..1@40")
    assert "10 results" in cli("cache info").out
    (other := Cache().folder / "notes.txt").write_text("mine")
    assert "Deleted 10 results" in cli("cache clear").out
    assert list(Cache().folder.iterdir()) == [other]


def test_an_unusable_cache_folder_does_not_stop_a_run(cli, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FACEBENCH_CACHE", str(tmp_path / "file"))
    done = cli("run -d dome:people=3")
    assert (done.status, done.err.count("without the cache")) == (0, 1)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_killed_run_resumes_to_the_uninterrupted_numbers(write_plugin, logged, jobs):
    plugin = write_plugin("""
        @dataclass
        class Slow(facebench.Embedder):
            rows: int = 1
            cached = True
            def enroll(self, images, labels):
                if self.rows > 4 and os.environ.get("STALL"):
                    time.sleep(120)
                log(str(self.rows))
                return super().enroll(images, labels)
            def embed(self, images):
                return images[:, : 5 * self.rows]
    """)
    line = "run -d dome:people=3 -r slow:rows=1..8 --perturb salt-pepper --format csv --plugin"
    command = [sys.executable, "-m", "facebench", *line.split(), plugin, f"--jobs={jobs}"]
    with subprocess.Popen(command, env=os.environ | {"STALL": "1"}) as process:
        deadline = time.monotonic() + 60
        while len(list(Cache().folder.glob("*.cell"))) < 4 and time.monotonic() < deadline:
            time.sleep(0.02)
        process.kill()
    logged()
    resumed = spawn(line, plugin)
    assert logged() == ["5", "6", "7", "8"]
    assert resumed.rows == spawn(line, plugin, "--no-cache").rows


def test_two_runs_share_the_cache():
    line = "run -d dome:people=3 -r euclidean --perturb salt-pepper:density=0..1@30 --format csv"
    command = [sys.executable, "-m", "facebench", *line.split()]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in "12"]
    first, second = (process.communicate()[0] for process in both)
    assert first == second == spawn(line).out
    assert len(Cache().entries()) == 30


def test_a_helper_imported_before_its_edit_is_read_again(mine, logged, monkeypatch, write_plugin):
    before = mated(facebench.run("mine", toy_faces(), plugin=mine))
    stale = sys.modules["helper"]
    facebench.run("fisher", toy_faces(), plugin=write_plugin("", name="elsewhere/empty.py"))
    monkeypatch.setitem(sys.modules, "helper", stale)
    rewrite(mine.with_name("helper.py"), b"def scale(): return 2")
    after = mated(facebench.run("mine", toy_faces(), plugin=mine))
    np.testing.assert_allclose(after, 2 * before, rtol=1e-5)

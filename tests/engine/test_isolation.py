"""A plugin's failure costs only its own cells."""

import pytest

from support import spawn

SMALL = "run -d dome:people=3 --test 2 --format csv"


def by_cell(done, *columns):
    rows = (row for row in done.rows if row["group"] == "all")
    return {" ".join(row[column] for column in columns).strip(): row for row in rows}


@pytest.mark.parametrize(
    ("body", "options", "reason"),
    [
        ("raise KeyError('oops')", "", "bad failed in enroll: KeyError: 'oops'"),
        ("sys.exit(0)", "", "bad failed in enroll: SystemExit"),
        (
            "return images * np.nan",
            "",
            "bad failed in enroll: ValueError: the features of every gallery image are NaN",
        ),
        ("return np.where(images > 0.5, np.nan, images)", "", "the distances hold NaN"),
        ("return images[:1]", "", "one row of features for each"),
        ("images[0] = 0", "", "read-only"),
        ("os._exit(7)", "--jobs 2", "bad failed in enroll: the worker crashed, with exit status 7"),
        ("time.sleep(600)", "--timeout 3", "bad failed in enroll: it passed the timeout of 3 s"),
    ],
)
def test_a_bad_recognizer_fails_alone(cli, write_plugin, body, options, reason):
    path = write_plugin(f"class Bad(facebench.Embedder):\n  def embed(self, images): {body}")
    done = cli(f"{SMALL} -r fisher -r bad -r subspace:rank=2 {options} --plugin", path)
    rows = by_cell(done, "recognizer")
    assert done.status == 1
    assert [row["status"] for row in rows.values()] == ["ok", "failed", "ok"]
    assert reason in rows["bad"]["reason"]
    assert rows["bad"]["errors"] == ""
    assert "Traceback" not in done.err


@pytest.mark.parametrize(("body", "options"), [("1 / 0", ""), ("os._exit(1)", "--jobs 2")])
def test_one_bad_level_of_a_sweep_fails_alone(cli, write_plugin, body, options):
    code = f"""
        class Bad(facebench.Perturbation):
            level: int = 0
            def apply(self, images, draws):
                return {body} if self.level == 2 else images
    """
    path = write_plugin(code, "perturbation")
    done = cli(f"{SMALL} -r fisher --perturb bad:level=1..4 {options} --plugin", path)
    rows = by_cell(done, "perturb")
    assert [row["status"] for row in rows.values()] == ["ok", "failed", "ok", "ok"]
    assert "bad:level=2 failed in perturb" in rows["bad:level=2"]["reason"]


@pytest.mark.parametrize(
    ("kind", "method", "options"),
    [
        ("preprocessor", "apply", "--preprocess bad --preprocess none"),
        ("dataset", "load", "-d bad"),
        ("protocol", "folds", "--protocol bad --protocol split"),
    ],
)
def test_other_kinds_fail_alone(cli, write_plugin, kind, method, options):
    path = write_plugin(f"class Bad(facebench.{kind.title()}):\n  def {method}(*_): 1 / 0", kind)
    done = cli(f"{SMALL} -r fisher {options} --plugin", path)
    rows = by_cell(done, "dataset", "protocol", "preprocess").values()
    assert sorted(row["status"] for row in rows) == ["failed", "ok"]
    assert "bad failed in" in done.err
    assert "ZeroDivisionError" in cli(f"run -d dome:people=3 {options} --plugin", path).out


@pytest.mark.parametrize("jobs", [1, 2])
def test_what_a_plugin_prints_goes_to_stderr(write_plugin, jobs):
    path = write_plugin("""
        print("on import")
        class Noisy(facebench.Embedder):
            def embed(self, images):
                print("from Python")
                os.write(1, b"from C")
                return images
    """)
    done = spawn(f"{SMALL} -r noisy --jobs {jobs} --plugin", path)
    assert len(done.out.splitlines()) == 3
    assert all(text in done.err for text in ("on import", "from Python", "from C"))


def test_debug_shows_the_traceback(write_plugin):
    path = write_plugin("class Bad(facebench.Embedder):\n  def embed(self, images): 1 / 0")
    assert "def embed(self, images): 1 / 0" in spawn(f"{SMALL} -r bad --debug --plugin", path).err


def test_a_table_that_leaves_a_failed_cell_out_says_why(cli, write_plugin):
    path = write_plugin("class Bad(facebench.Embedder):\n  def embed(self, images): 1 / 0")
    done = cli("compare -d dome:people=3 -r eigen -r fisher -r bad --plugin", path)
    assert done.status == 1
    assert "bad failed in enroll" in done.err

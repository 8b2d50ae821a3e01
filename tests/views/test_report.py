import itertools
import re
import subprocess
import warnings

import pytest

import facebench
from results.tools import CHROMIUM_FLAGS, ODD_NAMES, odd_run, program
from support import pooled


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the report of some results. It must raise no error and ask for no other file."""
    context = browser.new_context(offline=True)
    page, path, problems = context.new_page(), tmp_path / "report.html", []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda x: x.url == path.as_uri() or problems.append(x.url[:80]))

    def open_report(results, **view):
        with warnings.catch_warnings(action="ignore"):
            results.export(path, **view)
        page.goto(path.as_uri())
        return page

    yield open_report
    context.close()
    assert not problems


def test_the_viewer_steps_filters_and_opens_both_people(opened):
    results = facebench.run(["euclidean", "subspace"], "dome:people=3")
    errors = {(row["recognizer"], row["group"]): row["errors"] for row in results.rows()}
    page = opened(results)
    assert page.inner_text("#position") == f"1 of {sum(row['errors'] for row in pooled(results))}"
    first = page.inner_text("#title")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#title") != first
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#title") == first
    page.keyboard.press("Enter")
    assert page.locator("#albums img").count() == 2 * 64
    page.select_option("[name=recognizer]", "euclidean")
    page.select_option("[name=answer]", "wrong")
    page.select_option("[name=group]", "subset 3")
    assert page.inner_text("#position").endswith(f" of {errors['euclidean', '3']}")
    assert page.locator("#pictures img").count() == 3
    page.keyboard.press("w")
    assert page.inner_text("#position") == f"1 of {36 - errors['euclidean', '3']}"
    assert page.locator("#pictures img").count() == 2
    assert page.locator("#plots img").count() == 3
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth > 0)")
    assert results.provenance["digests"]["dome:people=3"] in page.text_content("#provenance")


def test_odd_names_stay_text_in_the_page(opened, tmp_path):
    page = opened(odd_run(tmp_path))
    assert page.title().startswith("</script><b>")
    assert page.locator("#matrix tbody th").all_inner_texts() == ODD_NAMES
    assert {*page.locator("[name=recognizer] option").all_inner_texts()} == {"all", *ODD_NAMES}
    assert all(name in page.inner_text("#lines") for name in ODD_NAMES)
    assert page.locator("script").count() == 2


def test_a_verification_shows_its_false_accepts_without_images(opened):
    results = facebench.verify("euclidean", "dome:people=5", test=3)
    page = opened(results, no_images=True)
    assert page.inner_text("#position") == f"1 of {pooled(results)[0]['errors']}"
    page.select_option("[name=decision]", "false accept")
    assert "false accept" in page.inner_text("#pictures")
    assert page.locator("#viewer img").count() == 0


def test_the_user_is_told_of_faces_and_can_leave_them_out(cli, tmp_path):
    line, path = "run -d dome:people=2 -r euclidean --test 5 -o", tmp_path / "report.html"
    assert "--no-images" in cli(line, path).err
    assert "data:image/png" in (first := path.read_text("utf-8"))
    cli(line, path)
    assert path.read_text("utf-8") == first
    assert "faces" not in cli(line, path, "--no-images").err.replace(str(path), "")
    assert "data:image/png" not in path.read_text("utf-8")


PHONE, A4 = {"width": 390, "height": 800}, {"width": 718, "height": 1000}  # less 10 mm margins


def probe_of(page):
    return page.inner_text("#title").split(" \u00b7 ")[0]


@pytest.fixture(scope="module")
def noisy():
    levels = "salt-pepper:density=0,0.05,0.1,0.3,0.9"
    return facebench.run(
        ["euclidean", "subspace"], "dome:people=3", test=3, perturb=levels, cache=False
    )


def test_a_probe_is_followed_through_the_levels_of_noise_and_found_by_name(opened, noisy):
    page = opened(noisy)
    levels = page.locator("[name=perturb] option").all_inner_texts()[1:]
    assert [float(level.partition("=")[2]) for level in levels] == [0, 0.05, 0.1, 0.3, 0.9]
    page.select_option("[name=perturb]", levels[0])
    page.click("#next")
    page.click("#next")
    probe, pictures = probe_of(page), set()
    for level in levels:
        page.select_option("[name=perturb]", level)
        assert (probe_of(page), level in page.inner_text("#title")) == (probe, True)
        pictures.add(page.get_attribute("#pictures img", "src"))
    assert len(pictures) == len(levels)
    page.locator("#find").press_sequentially("P02/a+050e+00")
    assert probe_of(page) == "p02/A+050E+00"


def test_every_column_is_printed_on_a4_and_no_menu(opened, tmp_path):
    results = facebench.run(
        ["euclidean", "eigen:components=5,skip=3"], "dome:people=4", perturb="blur:sigma=1..11"
    )
    page = opened(results, columns="perturb", only="group=all", detail=["count", "interval"])
    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    assert (
        page.evaluate(
            "Math.max(...[...document.querySelectorAll('td, th')].map(x => "
            "x.getBoundingClientRect().right))"
        )
        <= A4["width"]
    )
    assert not any(each.is_visible() for each in page.locator("select, button, input").all())
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = subprocess.check_output(
        [program("pdftotext"), tmp_path / "report.pdf", "-"], text=True
    )
    assert len(re.findall(r"\[\d+\.\d, \d+\.\d\]", printed)) == 22


def test_a_narrow_window_keeps_names_faces_and_plots_in_view(opened):
    page = opened(
        facebench.run(["euclidean", "fisher"], "dome:people=3"), detail=["count", "interval"]
    )
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.eval_on_selector("#matrix table", "x => (x.scrollLeft = 999, x.scrollLeft)") > 0
    name, last = (
        page.locator(f"#matrix tbody tr {x}").first.bounding_box() for x in ("th", "td:last-child")
    )
    assert (
        0
        <= name["x"]
        < name["x"] + name["width"]
        <= last["x"]
        < last["x"] + last["width"]
        <= PHONE["width"]
    )
    faces = [each.bounding_box() for each in page.locator("#pictures img").all()]
    assert (len(faces), len({face["y"] for face in faces})) == (3, 1)
    assert faces[-1]["x"] + faces[-1]["width"] <= PHONE["width"]
    # Their letters are of 9 or 10 points, which is 12 pixels or more at full size.
    assert (
        min(
            page.eval_on_selector_all("#plots img", "all => all.map(x => x.width / x.naturalWidth)")
        )
        > 0.75
    )


def test_a_narrow_table_of_two_columns_shows_its_figure(opened):
    page = opened(facebench.run("eigen:components=5,skip=3,whiten=true", "dome:people=3", test=3))
    page.set_viewport_size(PHONE)
    figure = page.locator("#matrix td").first.bounding_box()
    assert figure["x"] + figure["width"] <= PHONE["width"]


def test_back_returns_to_the_same_menus_and_probe(opened, noisy):
    page = opened(noisy)
    page.select_option("[name=recognizer]", "subspace")
    page.select_option("[name=answer]", "right")
    page.click("#next")
    before = page.inner_text("#title"), page.inner_text("#position")
    page.goto("about:blank")
    page.go_back()
    assert [page.input_value(f"[name={x}]") for x in ("recognizer", "answer")] == [
        "subspace",
        "right",
    ]
    assert (page.inner_text("#title"), page.inner_text("#position")) == before


def test_a_list_that_is_cut_short_says_of_how_many(opened, data):
    data("deck")
    results = facebench.verify(["euclidean", "eigen"], "deck", train=5)
    page = opened(results, no_images=True)
    page.select_option("[name=decision]", "false accept")
    for cell in results.cells:
        count = ((cell.distances <= cell.scored.held_out("sum")) & ~cell.scored.mated).sum()
        page.select_option("[name=recognizer]", cell.labels["recognizer"])
        assert page.inner_text("#extent") == f"The worst 200 of {count}"


def test_enter_opens_the_pictures_and_escape_closes_them(opened, noisy):
    page = opened(noisy)
    for act in (lambda: page.click("#next"), lambda: page.focus("[name=recognizer]")):
        act()
        position = page.inner_text("#position")
        page.keyboard.press("Enter")
        assert (page.locator("#albums img").count(), page.inner_text("#position")) == (
            128,
            position,
        )
        page.keyboard.press("Escape")
        assert page.locator("#albums img").count() == 0


def test_thresholds_and_strangers_are_in_the_page(opened):
    page = opened(facebench.verify("euclidean", "dome:people=5", test=3, threshold="5..15+5"))
    assert page.locator("#thresholds tbody th").all_inner_texts() == ["5", "10", "15"]
    page = opened(facebench.run("euclidean", "dome:people=8", protocol="open-set:shuffle=false"))
    assert {*page.locator("#strangers tbody th:first-child").all_inner_texts()} == {"p07", "p08"}
    page.select_option("[name=answer]", "stranger")
    assert page.inner_text("#position") == "1 of 128"


def test_paired_differences_say_that_they_pool_the_groups(opened):
    page = opened(facebench.run(["euclidean", "fisher"], "dome:people=3"))
    assert "The probes of every subset are pooled" in page.inner_text("#differences")


@pytest.mark.parametrize("command", [facebench.run, facebench.verify])
def test_a_sweep_has_titled_plots_whose_labels_stand_apart_and_names_no_flag(opened, command):
    results = command("eigen:components=1..22", "dome:people=4").viewed(name={"eigen": "PCA"})
    page = opened(results)
    assert all(page.locator("#plots h3").all_inner_texts())
    assert not re.search(r"--[a-z]|facebench [a-z]|\bcells?\b|eigen", page.inner_text("body"))
    assert "test image" in page.inner_text("#method")
    for source in page.eval_on_selector_all(
        "#plots img", "all => all.map(x => atob(x.src.split(',')[1]))"
    ):
        page.set_content(source[source.index("<svg") :])
        boxes = page.eval_on_selector_all(
            "text", "all => all.map(x => x.getBoundingClientRect().toJSON())"
        )
        for one, other in itertools.combinations(boxes, 2):
            across = min(one["right"], other["right"]) - max(one["left"], other["left"])
            down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
            assert min(across, down) < 3, (one, other)

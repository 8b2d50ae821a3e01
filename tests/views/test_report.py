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
    page.select_option("[name=group]", "3")
    assert page.inner_text("#position") == f"1 of {errors['euclidean', '3']}"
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

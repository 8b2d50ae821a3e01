"""The command line, Python and configs take the same options."""

import inspect

import pytest
import typer.main

import facebench
from facebench.cli.main import build_app
from facebench.results.view import VIEW_OPTIONS


@pytest.mark.parametrize("name", ["run", "verify", "detect"])
def test_python_has_each_flag_of_the_command(name):
    flags = {each.name for each in typer.main.get_command(build_app()).commands[name].params}
    keywords = set(inspect.signature(getattr(facebench, name)).parameters)
    assert keywords - flags == {"cache", "keep_scores", "timed", "progress"}
    assert flags - keywords <= {*VIEW_OPTIONS, "no_cache", "format", "output", "save", "config"}


def test_an_option_of_another_command_is_refused():
    with pytest.raises(TypeError, match="min_face"):
        facebench.run(min_face=20)

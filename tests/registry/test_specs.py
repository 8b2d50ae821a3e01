from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import facebench
from facebench.registry.discovery import Registration, Registry
from facebench.registry.specs import chain_label, resolve, resolve_chains
from facebench.registry.values import numbers


@dataclass(frozen=True)
class Step(facebench.Preprocessor):
    count: int = 1
    share: float = facebench.parameter(0.5, low=0, high=1)
    mode: Literal["a", "b"] = "a"
    on: bool = False
    picked: tuple[int, ...] = ()
    path: Path | None = None
    per_person: str = ""

    def apply(self, images):
        return images


class OneStep(Registry):
    def find(self, kind, name):
        return (
            Registration(kind, name, Step, "test") if name == "step" else super().find(kind, name)
        )


REGISTRY = OneStep()


def steps(text):
    return resolve(REGISTRY, "preprocessor", [text])


def test_sweeps_multiply_and_labels_keep_the_typed_keys():
    assert [spec.label for spec in steps("step:mode=A,b,count=9,30,on=yes")] == [
        f"step:mode={mode},count={count},on=true" for mode in "ab" for count in (9, 30)
    ]


def test_ranges_are_computed_in_decimal():
    assert numbers("0.45..0.55+0.05,0..0.3+0.1") == [0.45, 0.5, 0.55, 0, 0.1, 0.2, 0.3]


def test_a_collection_takes_a_range_as_one_value():
    (spec,) = steps("step:picked=11..13,20")
    assert (spec.label, spec.plugin.picked) == ("step:picked=11..13,20", (11, 12, 13, 20))


def test_a_slash_chains_except_inside_a_path():
    chains = resolve_chains(
        REGISTRY, "preprocessor", ["step:count=1,2/zscore", "none", "step:path=a/zscore"]
    )
    assert [len(chain) for chain in chains] == [2, 2, 0, 1]
    assert chain_label(chains[1]) == "step:count=2/zscore"
    assert chains[3][0].plugin.path == Path("a/zscore")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step:cuont=2", "Did you mean 'count'"),
        ("step:share=0.1,cuont=2", "Did you mean 'count'"),
        ("step:count=1.5", "not a whole number"),
        ("step:count=5..1", "must rise"),
        ("step:count=1..9+0", "must rise"),
        ("step:count=1..99999999999", "limit"),
        ("step:count=1..200,share=0..1@200", "limit"),
        ("step:share=nan", "not a number"),
        ("step:share=0.1..0.9", "needs a step"),
        ("step:share=2", "from 0 to 1"),
        ("step:count", "key=value"),
        ("step:count=", "missing"),
        ("step:count=1,count=2", "twice"),
        ("step:mode=c", "Choose from: a, b"),
        ("zscore:x=1", "no parameters"),
    ],
)
def test_bad_specs_are_refused_with_the_cause(text, message):
    with pytest.raises(facebench.InputError, match=message):
        steps(text)


@given(st.integers(-50, 50), st.integers(0, 99), st.integers(1, 9))
def test_integer_ranges_are_inclusive(first, length, step):
    last = first + length
    assert numbers(f"{first}..{last}+{step}", int) == list(range(first, last + 1, step))


@given(st.integers(2, 60))
def test_each_label_of_a_sweep_gives_its_value_again(points):
    specs = steps(f"step:share=0..1@{points}")
    expected = [float(Fraction(at, points - 1)) for at in range(points)]
    assert [steps(spec.label)[0].plugin.share for spec in specs] == expected


@given(st.text("ab1,.:/=+@ \\", min_size=1), st.integers(0, 99))
def test_text_never_expands_and_ends_only_at_a_declared_key(text, count):
    (spec,) = steps(f"step:per-person={text},count={count}")
    assert (spec.plugin.per_person, spec.plugin.count) == (text, count)


@given(st.lists(st.sampled_from(["count", "share", "picked", *"=,:/@+-01e", "..", "9" * 30])))
def test_any_text_gives_specs_or_an_input_error(parts):
    try:
        specs = steps("step:" + "".join(parts))
    except facebench.InputError as error:
        assert str(error).endswith(".")
    else:
        assert all(isinstance(spec.plugin, Step) for spec in specs)

"""Reading the rate in a metric's name, as in `fnmr@0.01`."""

from contextlib import suppress

from facebench.errors import InputError


def rate_in(name: str) -> float:
    """`fnmr@0.01` and `fnmr@1%` are the same."""
    kind, _, text = name.partition("@")
    with suppress(ValueError):
        if 1e-12 <= (rate := float(text.removesuffix("%")) / (100 if "%" in text else 1)) < 1:
            return float(f"{rate:.12g}")
    raise InputError(f"{name} needs a rate between 0 and 1, as in {kind}@0.01 or {kind}@1%.")

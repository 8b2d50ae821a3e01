"""What the heading says of the files that a dataset does not use."""

from collections.abc import Collection

from facebench.errors import counted, listed
from facebench.io.files import natural_key


def passed_over(names: Collection[str], noun: str, reason: str) -> list[str]:
    """A note that counts these files and names one, or no note if there are none."""
    if not names:
        return []
    example = listed(sorted(names, key=natural_key), 1)
    return [f"Left out {counted(len(names), noun)} ({reason}): {example}"]

"""What `facebench data check` prints."""

from collections.abc import Iterable

from rich.table import Table

from facebench.cli.console import show
from facebench.errors import counted, listed
from facebench.views.terminal import plain
from facebench.workflows.survey import Survey

_MOST_LINES = 200


def show_survey(found: Survey) -> None:
    people = counted(len(found.people), "person", "people")
    people = people if found.people else "nobody named"
    show(plain(f"{found.title}: {people}, {counted(found.images, 'image')}", "bold"))
    fewest, most = (end(found.people.values(), default=0) for end in (min, max))
    rarest = listed(person for person, count in found.people.items() if count == fewest)
    sections = {
        "A person": [str(most) if fewest == most else f"{fewest} to {most}; fewest: {rarest}"]
        * bool(most),
        "Groups": [_counts(found.groups.items(), 30) or "none"],
        "Sizes": [_counts(found.sizes.most_common(), 6) or "none"],
        "Notes": found.notes,
        "Duplicates": [" = ".join(names) for names in found.duplicates] or ["none"],
        "Problems": found.problems or ["none"],
    }
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for heading, lines in sections.items():
        style = "red" if lines is found.problems else ""
        more = [f"and {len(lines) - _MOST_LINES:,} more"] * (len(lines) > _MOST_LINES)
        for place, line in enumerate(lines[:_MOST_LINES] + more):
            table.add_row(plain("" if place else heading, "dim"), plain(line, style))
    show(table)


def _counts(counts: Iterable[tuple[str, int]], most: int) -> str:
    return listed((f"{name} ({count:,})" for name, count in counts), most)

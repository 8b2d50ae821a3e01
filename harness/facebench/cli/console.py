"""Results go to stdout. Messages and progress go to stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType

from facebench.escaping import harmless, harmless_stderr, unescaped_stderr, utf8
from facebench.views.terminal import plain


def show(renderable: RenderableType) -> None:
    Console(highlight=False).print(renderable, crop=False)


def emit(content: str | bytes) -> None:
    """Print a file's content: exactly, unless it is text for a terminal."""
    if isinstance(content, str) and sys.stdout.isatty():
        content = "\t".join(map(harmless, content.split("\t")))
    sys.stdout.buffer.write(utf8(content))
    sys.stdout.flush()


def say(message: str, style: str = "") -> None:
    Console(file=unescaped_stderr()).print(plain(message, style), soft_wrap=True)


@contextmanager
def progress_bar(doing: str) -> Iterator[Callable[[float, int], None] | None]:
    """In a terminal, a bar that is moved by calls of (done, total) and leaves no trace."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (doing, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with (
        Progress(*columns, console=Console(file=unescaped_stderr()), transient=True) as bar,
        harmless_stderr(),
    ):
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)

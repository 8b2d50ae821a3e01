"""`map` on every core, for work that leaves Python's lock to NumPy or a decoder."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

Given = TypeVar("Given")
Made = TypeVar("Made")

MOST_THREADS = 8  # Beyond that, they wait for Python's lock.
_CORES = min(os.cpu_count() or 1, MOST_THREADS)


def in_threads(
    work: Callable[[Given], Made], items: Iterable[Given], threads: int = _CORES, ahead: int = 4
) -> Iterator[Made]:
    """Unlike the executor's own `map`, it takes only a few items `ahead` for each thread."""
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Made]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > ahead * threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def on_blas_cores(work: Callable[[Given], Made], items: Sequence[Given]) -> Iterator[Made]:
    """Share BLAS's cores out over the items, so that the work around each product is
    parallel too.
    """
    cores = max((x["num_threads"] for x in _blas().info()), default=1) if len(items) > 1 else 1
    if (threads := min(cores, len(items), MOST_THREADS)) < 2:
        yield from map(work, items)
        return
    with _blas().limit(limits=cores // threads):
        yield from in_threads(work, items, threads, ahead=1)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")

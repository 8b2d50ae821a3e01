"""What a recognizer refuses, before it does any work."""

from facebench import Array, Skip


def need_grey(images: Array) -> None:
    if images.ndim != 3:
        raise Skip(f"it needs grey images, and these have {images.shape[3]} channels")


def need_at_most(most: int, count: int, what: str) -> None:
    if count > most:
        raise Skip(f"it takes at most {most:,} {what}, and this is {count:,}")

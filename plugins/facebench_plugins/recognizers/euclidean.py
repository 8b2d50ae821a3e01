from dataclasses import dataclass

from facebench import Array, Embedder


@dataclass(frozen=True)
class Euclidean(Embedder):
    """The nearest image, by L2 distance between pixels."""

    gram_only = True

    def embed(self, images: Array) -> Array:
        return images

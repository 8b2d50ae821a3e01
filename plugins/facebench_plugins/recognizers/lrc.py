from dataclasses import dataclass

from facebench import Array, Recognizer, Skip
from facebench.linalg import flatten
from facebench_plugins.recognizers.spans import Spans, by_person


@dataclass(frozen=True)
class LinearRegression(Recognizer):
    """Linear regression: what is left of a probe after a least-squares fit by a person's images.

    Naseem, Togneri and Bennamoun, "Linear regression for face recognition",
    IEEE TPAMI 32(11), 2010.
    """

    gram_only = True

    def enroll(self, images: Array, labels: Array) -> Spans:
        spans = Spans(by_person(flatten(images), labels))
        if spans.ranks.max() == images[0].size:
            raise Skip("it needs more pixels than a person has images, or any probe fits exactly")
        return spans

"""scikit-learn estimators as recognizers."""

import ast
import pkgutil
from dataclasses import dataclass
from typing import Any

import numpy as np

from facebench import Array, Embedder, Gallery, InputError, Recognizer, parameter
from facebench.extras import require
from facebench.linalg import flatten


@dataclass(frozen=True)
class Sklearn(Recognizer):
    """Any scikit-learn classifier, transformer or pipeline, on flattened images.

    Transformers learn from the training images. A final classifier learns the enrolled people;
    without one, the nearest transformed image wins.
    """

    estimator: Any = parameter(help="an import path, such as sklearn.svm.SVC, or the object")
    settings: str | None = parameter(None, "for set_params, as in C=10,kernel=linear")
    seed: int = parameter(0, "for each random_state that is not set", low=0)

    def __post_init__(self) -> None:
        self._unfitted()

    @staticmethod
    def adapts(given: object) -> bool:
        """Lets `facebench.run` take an estimator as it is."""
        return hasattr(given, "get_params") and hasattr(given, "fit")

    def fit(self, images: Array, labels: Array) -> "Fitted":
        from sklearn.pipeline import Pipeline

        whole = self._unfitted()
        transformer, classifier = whole, None
        if _scoring_method(whole):
            chained = isinstance(whole, Pipeline) and len(whole) > 1
            transformer, classifier = (whole[:-1], whole[-1]) if chained else (None, whole)
        if transformer is not None:
            transformer.fit(_rows(images), labels)
        return Fitted(transformer, classifier)

    def _unfitted(self) -> Any:
        base = require("sklearn.base", "sklearn", "The sklearn recognizer")
        found = self.estimator
        if isinstance(found, str):
            try:
                found = pkgutil.resolve_name(found)
            except (ImportError, AttributeError, ValueError) as error:
                raise InputError(f"cannot import {found}: {error}") from error
        if not hasattr(found, "get_params"):
            raise InputError("estimator must be a scikit-learn class, object or pipeline")
        # A clone has forgotten any earlier fit, which may have seen the probes.
        estimator = base.clone(found() if isinstance(found, type) else found)
        estimator.set_params(**_parsed(self.settings or ""))
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        return estimator.set_params(**dict.fromkeys(unseeded, self.seed))


class Fitted(Embedder):
    def __init__(self, transformer: Any, classifier: Any) -> None:
        self._transformer, self._classifier = transformer, classifier

    def embed(self, images: Array) -> Array:
        rows = _rows(images)
        return rows if self._transformer is None else self._transformer.transform(rows)

    def enroll(self, images: Array, labels: Array) -> Gallery:
        from sklearn.base import clone

        if self._classifier is None:
            return super().enroll(images, labels)
        return Classified(self, clone(self._classifier).fit(self.embed(images), labels))


@dataclass(frozen=True)
class Classified:
    features: Embedder
    classifier: Any

    def distances(self, probes: Array) -> Array:
        method = _scoring_method(self.classifier)
        scores = getattr(self.classifier, method)(self.features.embed(probes))
        if method == "predict":
            return (scores[:, None] != self.classifier.classes_).astype(float)
        # With two people, decision_function gives only the second one's score.
        return np.column_stack([scores, -scores]) if scores.ndim == 1 else -scores


def _scoring_method(estimator: Any) -> str:
    """The most informative method of a classifier, or "" for any other estimator."""
    from sklearn.base import is_classifier

    methods = ("decision_function", "predict_proba", "predict")
    return next(m for m in methods if hasattr(estimator, m)) if is_classifier(estimator) else ""


def _rows(images: Array) -> Array:
    return flatten(images).astype(np.float64)


def _parsed(settings: str) -> dict[str, Any]:
    """`C=10,kernel=linear`, read as a call's keywords. A bare word is text."""
    try:
        call = ast.parse(f"f({settings})", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError(settings)
        return {
            str(k.arg): k.value.id if isinstance(k.value, ast.Name) else ast.literal_eval(k.value)
            for k in call.keywords
        }
    except (SyntaxError, ValueError) as error:
        raise InputError("write settings as name=value,name=value") from error

"""scikit-learn estimators as recognizers."""

import ast
import pkgutil
import re
import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from facebench import Array, Embedder, Gallery, InputError, Recognizer, Skip, parameter
from facebench.errors import require
from facebench.linalg import flatten

_FARTHEST = 1e30  # for a score that is not finite
_LEAD = 1e-6  # relative: wider than what counts as a tie, and than float32 rounding
_DELEGATES = ("final_estimator_", "best_estimator_", "estimators_", "estimator_")


@dataclass(frozen=True)
class Sklearn(Recognizer):
    """Any scikit-learn classifier, transformer or pipeline, on flattened images.

    Transformers learn from the training images. A final classifier learns the enrolled people;
    without one, the nearest transformed image wins.
    """

    estimator: Any = parameter(help="an import path, such as sklearn.svm.SVC, or the object")
    settings: str | None = parameter(None, "for set_params, as in C=10,kernel=linear")
    seed: int = parameter(0, "for each random_state that is not set", low=0)

    third_party = True

    def __post_init__(self) -> None:
        self._unfitted()

    @staticmethod
    def adapts(given: object) -> bool:
        """Lets `facebench.run` take an estimator as it is."""
        return hasattr(given, "get_params") and hasattr(given, "fit")

    @property
    def cached(self) -> bool:
        """Whether all that runs is scikit-learn's own code, and the spec's text tells it whole."""
        if type(self) is not Sklearn or not isinstance(self.estimator, str):
            return False
        names = self.estimator, type(self._unfitted()).__module__
        return all(name.startswith("sklearn.") for name in names) and not any(
            key.endswith("memory") or re.search(r"""['"].*[./\\:].*['"]""", repr(value))
            for key, value in _parsed(self.settings or "").items()
        )

    def fit(self, images: Array, labels: Array) -> "Fitted":
        from sklearn.base import is_classifier
        from sklearn.pipeline import Pipeline

        whole = self._unfitted()
        if not is_classifier(whole):
            return Fitted(whole.fit(_rows(images), labels), None)
        if not isinstance(whole, Pipeline) or len(whole) == 1:
            return Fitted(None, whole)
        transformer = whole[:-1]
        features = transformer.fit_transform(_rows(images), labels)
        return Fitted(transformer, whole[-1], (images, features))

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
    def __init__(
        self, transformer: Any, classifier: Any, trained: tuple[Array, Any] | None = None
    ) -> None:
        self._transformer, self._classifier, self._trained = transformer, classifier, trained

    def embed(self, images: Array) -> Array:
        rows = _rows(images)
        return rows if self._transformer is None else self._transformer.transform(rows)

    def enroll(self, images: Array, labels: Array) -> Gallery:
        from sklearn.base import clone

        if self._classifier is None:
            return super().enroll(images, labels)
        if not labels.any():
            raise Skip("a classifier needs two people in the gallery, and this has one")
        # A pipeline's classifier learns from fit_transform, which can differ from transform.
        if self._trained and np.array_equal(images, self._trained[0]):
            features = deepcopy(self._trained[1])
        else:
            features = self.embed(images)
        example = deepcopy(features[:1])
        classifier = clone(self._classifier).fit(features, labels)
        return Classified(self, classifier, _scoring(classifier, example))


@dataclass(frozen=True)
class Classified:
    """The first answer is `predict`, which need not be the best score. Scores order the rest."""

    features: Embedder
    classifier: Any
    score: Callable[[Any], Array] | None

    def distances(self, probes: Array) -> Array:
        features = self.features.embed(probes)
        # Copied, since a step with copy=False changes what it is given.
        answers = np.ravel(self.classifier.predict(deepcopy(features)))
        answered = answers[:, None] == self.classifier.classes_
        if self.score is None:
            return (~answered).astype(float)
        distances = -np.asarray(self.score(features), np.float64).reshape(len(probes), -1)
        if distances.shape[1] == 1:  # Of two people, only the second has a score.
            distances = np.hstack([-distances, distances])
        distances = np.nan_to_num(distances, nan=_FARTHEST).clip(-_FARTHEST, _FARTHEST)
        rival = np.where(answered, np.inf, distances).min(axis=1, keepdims=True)
        ahead = rival - np.maximum(_LEAD * np.abs(rival), 1 / _FARTHEST)
        return np.where(answered, np.minimum(distances, ahead), distances)


def _scoring(classifier: Any, example: Any) -> Callable[[Any], Array] | None:
    """The most informative method that works. The gallery decides, so that no probe does."""
    scorer = _with_a_score_a_person(classifier)
    for name in ("decision_function", "predict_proba"):
        if method := getattr(scorer, name, None):
            try:
                method(deepcopy(example))
            except (ValueError, IndexError) as error:  # as NearestCentroid's, on one image each
                cause = str(error).partition("\n")[0]
                warnings.warn(
                    f"{type(classifier).__name__}.{name} fails on this gallery, so ranks and "
                    f"verification go without its scores: {cause}",
                    stacklevel=1,
                )
            else:
                return method
    return None


def _with_a_score_a_person(classifier: Any) -> Any:
    """A one-vs-one SVM scores pairs of people. With three, the shape would not show it."""
    if not any(True for _ in _one_vs_one(classifier)):
        return classifier
    scorer = deepcopy(classifier)
    for machine in _one_vs_one(scorer):
        machine.decision_function_shape = "ovr"
    return scorer


def _one_vs_one(fitted: Any) -> Iterator[Any]:
    """Those one-vs-one SVMs whose decision function a classifier passes on as its own."""
    from sklearn.pipeline import Pipeline

    if getattr(fitted, "decision_function_shape", None) == "ovo":
        yield fitted
    elif isinstance(fitted, Pipeline | list):
        for part in fitted if isinstance(fitted, list) else [fitted[-1]]:
            yield from _one_vs_one(part)
    elif names := [name for name in _DELEGATES if hasattr(fitted, name)]:
        yield from _one_vs_one(getattr(fitted, names[0]))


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

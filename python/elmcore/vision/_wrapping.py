"""For models that hold another estimator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.metaestimators import available_if

from .._estimators.base import ChainEstimator
from .._estimators.helm import HELMClassifier
from ._classifier import ImageClassifier
from ._fields import LocalReceptiveFields

_Method = TypeVar("_Method", bound=Callable[..., Any])


def fields_and_helm(n_hidden: int | str) -> Pipeline:
    # H-ELM's inputs here are many and of one kind, so tuning it is slow and gains nothing.
    head = HELMClassifier((300,), n_hidden, encoder_iter=200, scaling="common")
    head.set_params(receptive_field=None, resumable=False)
    return make_pipeline(LocalReceptiveFields(), head)


def seeded(estimator: Any, wrapper: ChainEstimator) -> Any:
    """A clone, whose parts that have no seed take one from the wrapper's ``random_state``."""
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise TypeError(f"estimator must be an estimator or a Pipeline; got {estimator!r}")
    twin, seed = clone(estimator), wrapper._seed() % 2**32
    params = twin.get_params()
    unset = [name for name in params if name.endswith("random_state") and params[name] is None]
    return twin.set_params(**dict.fromkeys(unset, seed))


def with_shape(estimator: Any, shape: tuple[int, ...]) -> Any:
    """Tells an ImageClassifier the shape of the images that it will get as rows."""
    if isinstance(estimator, ImageClassifier):
        estimator.set_params(image_shape=shape)
    return estimator


def if_inner_has(method: _Method) -> _Method:
    """Hides a method that the estimator lacks. Each default estimator has them all."""

    def check(wrapper: Any) -> bool:
        inner = getattr(wrapper, "estimator_", wrapper.estimator)
        return inner is None or hasattr(inner, method.__name__)

    return cast(_Method, available_if(check)(method))

"""Turns a fitted estimator or pipeline into a Program."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import preprocessing
from sklearn.base import OutlierMixin, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .. import _elmcore as core
from .._estimators.base import ChainEstimator, Wrapper
from .._model.program import Interface, Program, Step, affine_step


def _centred(scaler: Any, centre: Any, spread: Any) -> Step:
    scale = 1 if spread is None else 1 / np.asarray(spread, np.float64)
    return affine_step(scaler.n_features_in_, 0 if centre is None else centre, scale)


def _clip(scaler: Any, bounds: ArrayLike) -> list[Step]:
    clips = getattr(scaler, "clip", False)
    return [("clip", {"bounds": np.array(bounds, np.float64)})] if clips else []


SCALERS: dict[type, Callable[[Any], list[Step]]] = {
    preprocessing.StandardScaler: lambda scaler: [
        _centred(
            scaler,
            scaler.mean_ if scaler.with_mean else None,
            scaler.scale_ if scaler.with_std else None,
        )
    ],
    preprocessing.RobustScaler: lambda scaler: [
        _centred(
            scaler,
            scaler.center_ if scaler.with_centering else None,
            scaler.scale_ if scaler.with_scaling else None,
        )
    ],
    preprocessing.MaxAbsScaler: lambda scaler: [
        _centred(scaler, None, scaler.scale_),
        *_clip(scaler, (-1, 1)),
    ],
    preprocessing.MinMaxScaler: lambda scaler: [
        affine_step(scaler.n_features_in_, 0, scaler.scale_, scaler.min_),
        *_clip(scaler, scaler.feature_range),
    ],
    preprocessing.Normalizer: lambda scaler: [(f"normalize {scaler.norm}", {})],
}


def parts_of(model: Any) -> Iterator[Any]:
    """The estimators that act, in order."""
    if type(model) is Pipeline:
        for _, step in model.steps:
            if step is not None and not (isinstance(step, str) and step == "passthrough"):
                yield from parts_of(step)
    elif type(model) in SCALERS:
        check_is_fitted(model)
        yield model
    elif isinstance(model, ChainEstimator) and type(model).__module__.split(".")[0] == "elmcore":
        yield from _wrapped_parts(model) if isinstance(model, Wrapper) else [model._snapshot()]
    else:
        hint = "; pass its best_estimator_" if hasattr(model, "best_estimator_") else ""
        raise TypeError(
            "model must be one of elmcore's own estimators, or a Pipeline of those and of "
            f"{', '.join(kind.__name__ for kind in SCALERS)}; got {type(model).__name__}{hint}"
        )


def _wrapped_parts(wrapper: Wrapper) -> list[Any]:
    wrapper = wrapper._snapshot()
    if wrapper._prepares_input:
        raise TypeError(
            f"a {type(wrapper).__name__} prepares its images in Python, so it can only be saved, "
            "and not within a Pipeline; its estimator_ freezes and exports"
        )
    first, *rest = parts_of(wrapper.estimator_)
    if hasattr(wrapper, "feature_names_in_"):
        first = copy.copy(first)
        first.feature_names_in_ = wrapper.feature_names_in_
    return [first, *rest]


def program_of(model: Any) -> Program:
    parts = list(parts_of(model))
    if not any(isinstance(part, ChainEstimator) for part in parts):
        raise TypeError("model must hold at least one of elmcore's estimators")
    steps: list[Step] = []
    dtype, width = np.dtype(np.float32), None
    for part in parts:
        name, needed = type(part).__name__, getattr(part, "n_features_in_", width)
        if part is not parts[-1] and not hasattr(part, "transform"):
            raise TypeError(f"model has a {name} before its last step")
        if width not in (None, needed):
            raise ValueError(
                f"model has a {name} of {needed} features after a step that gives {width}"
            )
        if isinstance(part, ChainEstimator):
            more, precision, width = part._lowered()
            dtype = np.promote_types(dtype, precision)
        else:
            more, width = SCALERS[type(part)](part), needed
        if not all(np.isfinite(values).all() for _, arrays in more for values in arrays.values()):
            raise ValueError(f"model has a {name} that holds NaN or infinity")
        steps += more
    if len(steps) > core.MOST_STEPS:
        raise ValueError(f"model has {len(steps)} steps, but the most is {core.MOST_STEPS}")
    last, names = parts[-1], getattr(parts[0], "feature_names_in_", None)
    columns = getattr(getattr(parts[0], "_reader", None), "columns", None)
    schema = columns.schema.state() if columns and not columns.schema.plain else None
    interface = partial(
        Interface,
        feature_names=names,
        schema=schema,
        labels=getattr(parts[0], "_labels", None),
        series=getattr(parts[0], "series_shape_", None),
    )
    if is_classifier(last) and last._targets.flags is not None:
        return Program(
            steps,
            dtype,
            last._sharpness,
            interface("label", False, None, flags=last._targets.flags),
        )
    if is_classifier(last):
        classes = last.classes_
        return Program(
            steps, dtype, last._sharpness, interface("classify", len(classes) <= 2, classes)
        )
    if isinstance(last, OutlierMixin):
        return Program(steps, dtype, 0, interface("detect", True, np.array([-1, 1])))
    if is_regressor(last):
        return Program(steps, dtype, 0, interface("regress", last._targets.shape == (), None))
    return Program(steps, dtype, 0, interface("transform", False, None))

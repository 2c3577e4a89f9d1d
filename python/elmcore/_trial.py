"""Tries a model that was read from a file, so that damage shows at once and not in use."""

import copy
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ._base import ChainEstimator
from ._lowering import parts_of, plan_of
from ._native import core
from ._plan import Interface
from ._values import Decoder

_METHODS = ("predict", "predict_proba", "decision_function", "transform")


def try_out(model: Any, planned: Any, file: core.ModelFile) -> None:
    """Raises unless the model can answer. The file's steps compute its ``planned`` part."""
    stated = Interface(**Decoder(file).read("interface"))
    found = plan_of(planned).interface
    if not all(map(np.array_equal, found, stated)):
        raise ValueError("its state does not fit its interface")
    for part in parts_of(planned):
        _try_part(part)
    _try_wrappers(model)


def _try_wrappers(model: Any) -> None:
    get_tags(model)
    if type(model) is Pipeline:
        for _, step in model.steps:
            if hasattr(step, "fit"):
                _try_wrappers(step)
    elif isinstance(model, ChainEstimator):
        model._try_out()


def _try_part(part: Any) -> None:
    twin = (
        part._with_state(dict(vars(part))) if isinstance(part, ChainEstimator) else copy.copy(part)
    )
    width = twin.n_features_in_
    if (names := vars(twin).pop("feature_names_in_", None)) is not None and (
        names.shape != (width,) or not all(isinstance(name, str) for name in names)
    ):
        raise ValueError("its feature names do not fit its columns")
    row = twin._typical_row() if isinstance(twin, ChainEstimator) else np.zeros((1, width))
    for method in _METHODS:
        if hasattr(twin, method):
            with np.errstate(all="ignore"):
                answer = getattr(twin, method)(row)
            if len(answer) != 1:
                raise ValueError(f"{method} gives the wrong shape")

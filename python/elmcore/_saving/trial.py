"""Tries a model that was read from a file, so that damage shows at once and not in use."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .. import _elmcore as core
from .._data.schema import Schema
from .._estimators.base import ChainEstimator, Wrapper
from .._model.program import Interface
from .._model.values import Decoder
from .lowering import program_of


def try_out(model: Any, lowered: Any, file: core.ModelFile, size: int, steps: int) -> None:
    """Raises unless the model can predict, and ``lowered`` matches the steps in the file."""
    room = max(size, core.MOST_IMAGE_NUMBERS)
    for part in _inner_first(model):
        twin = _nameless(part, room)
        if isinstance(twin, ChainEstimator):
            twin._try_out(room)
        else:
            twin.transform(np.ones((1, twin.n_features_in_)))
    stated = Interface(**Decoder(file).read("interface"))
    program = program_of(lowered)
    pairs: Iterator[Any] = zip(_with_codes(program.interface), _with_codes(stated), strict=True)
    if len(program.steps) != steps or not all(np.array_equal(*pair) for pair in pairs):
        raise ValueError("its state does not fit its steps")


def _with_codes(interface: Interface) -> Interface:
    """Replaces each list of categories by their codes, so that unnamed slots are not compared."""
    if interface.schema is None:
        return interface
    schema = Schema(**interface.schema)
    codes = [{text: k for k, text in enumerate(each) if text} for each in schema.categories]
    return interface._replace(schema=schema.state() | {"categories": codes})


def _inner_first(model: Any) -> Iterator[Any]:
    if type(model) is Pipeline:
        for _, step in model.steps:
            if step is not None and step != "passthrough":
                yield from _inner_first(step)
        return
    if isinstance(model, Wrapper):
        yield from _inner_first(model.estimator_)
    yield model


def _nameless(part: Any, room: int) -> Any:
    """A copy without feature names, which takes plain arrays without a warning."""
    width = getattr(part, "n_features_in_", 1)
    if not 0 < width <= room:
        raise ValueError("its columns do not fit its size")
    twin = (
        part._with_state(dict(vars(part))) if isinstance(part, ChainEstimator) else copy.copy(part)
    )
    names = twin.__dict__.pop("feature_names_in_", None)
    if names is not None and (
        names.shape != (width,) or not all(isinstance(name, str) for name in names)
    ):
        raise ValueError("its feature names do not fit its columns")
    return twin

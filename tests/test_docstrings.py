"""The public docstrings, as ``help()`` shows them: complete, and with examples that run."""

import dataclasses
import doctest
import inspect
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.base import is_regressor

import elmcore
from elmcore import linear_model, plots, solvers, vision

PUBLIC = {
    name: value
    for module in (elmcore, linear_model, plots, solvers, vision)
    for name in module.__all__
    if callable(value := getattr(module, name))
}
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
METHODS = {
    f"{name}.{member}": value
    for name, kind in CLASSES.items()
    for member, value in inspect.getmembers(kind, inspect.isroutine)
    if not member.startswith("_") and (getattr(value, "__module__", "") or "").startswith("elmcore")
}
EVERYTHING = PUBLIC | METHODS


def entries(value, title):
    """The names in a section of the object's own docstring. Each must have a description."""
    text = inspect.cleandoc(value.__doc__)
    section = re.search(rf"^{title}\n-+\n(.*?)(?=^[\w ]+\n-+$|\Z)", text, re.MULTILINE | re.DOTALL)
    lines = re.findall(r"^(\S.*)\n?( +\S)?", section[1] if section else "", re.MULTILINE)
    assert [line for line, description in lines if not description] == []
    return [line.split(" : ")[0].lstrip("*") for line, _ in lines]


@pytest.mark.parametrize("name", EVERYTHING)
def test_every_parameter_is_described(name):
    value = EVERYTHING[name]
    if inspect.isclass(value) and issubclass(value, Warning):
        expected = []
    else:
        expected = [each for each in inspect.signature(value).parameters if each != "self"]
    is_result = dataclasses.is_dataclass(value) or hasattr(value, "_fields")
    assert entries(value, "Attributes" if is_result else "Parameters") == expected


def fitted(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((12, 16)), columns=list("abcdefghijklmnop"))
    y = np.arange(12) % 2
    model = kind()
    if kind is vision.Detector:
        model.set_params(estimator=elmcore.ELMClassifier(5), mining_rounds=0)
        return model.fit(rng.random((4, 8, 8)), rng.random((2, 12, 12)))
    if hasattr(model, "prepare"):
        clips = rng.random((12, 2, 8, 8))
        model.set_params(estimator=elmcore.ELMClassifier(5), size=(8, 8))
        return model.fit(clips if kind is vision.GestureClassifier else clips[:, 0], y)
    quick = {"n_hidden": 5, "max_iter": 2} if kind.__name__ not in linear_model.__all__ else {}
    model.set_params(**{key: quick[key] for key in quick.keys() & model.get_params()})
    several = is_regressor(model) and not model.__sklearn_tags__().target_tags.single_output
    return model.fit(X, np.column_stack([y, y]) if several else y)


@pytest.mark.parametrize("name", [name for name in CLASSES if hasattr(CLASSES[name], "fit")])
def test_every_fitted_attribute_is_described(name):
    model = fitted(CLASSES[name])
    found = {
        each for each in dir(model) if re.fullmatch(r"[a-z]\w*_", each) and hasattr(model, each)
    }
    described = set(entries(CLASSES[name], "Attributes"))
    assert described - {"cv_results_"} == found  # which only store_cv_results=True gives


@pytest.mark.parametrize(
    "name", [name for name in EVERYTHING if name in CLASSES or ">>>" in EVERYTHING[name].__doc__]
)
def test_example_runs_as_pasted(name):
    """It starts with no names defined, so it must show its own imports."""
    pyplot.switch_backend("agg")
    example = doctest.DocTestParser().get_doctest(EVERYTHING[name].__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    pyplot.close("all")
    assert attempted > 0
    assert failed == 0

"""Floors under the defaults, a little below what bench/ measures."""

import numpy as np
import pytest
from sklearn.model_selection import train_test_split

from elmcore import (
    DPELMClassifier,
    ELMClassifier,
    ELMRegressor,
    HELMClassifier,
    HELMRegressor,
    SDAEDPELMClassifier,
)
from support import load_data


def split(name):
    data = load_data(name)
    if "x" in data:
        return train_test_split(data["x"], data["y"], test_size=0.3, random_state=0)
    return data["x_train"], data["x_test"], data["y_train"], data["y_test"]


@pytest.mark.parametrize(
    ("name", "kinds", "floor"),
    [
        ("satimage", (ELMClassifier, HELMClassifier), 0.89),
        ("letter", (ELMClassifier, HELMClassifier), 0.95),
        ("dna", (ELMClassifier, HELMClassifier), 0.93),
        ("mushroom", (ELMClassifier, HELMClassifier), 0.995),
        ("concrete", (ELMRegressor, HELMRegressor), 0.85),
        ("california_housing", (ELMRegressor, HELMRegressor), 0.7),
    ],
)
def test_tables(name, kinds, floor):
    X, X_test, y, y_test = split(f"tabular/{name}")
    for kind in kinds:
        assert kind(random_state=0).fit(X, y).score(X_test, y_test) > floor


def test_helm_beats_elm_on_mnist():
    X, X_test, y, y_test = split("mnist")
    elm = ELMClassifier(2000, random_state=0).fit(X, y).score(X_test, y_test)
    helm = HELMClassifier((700, 700), 2000, random_state=0).fit(X, y).score(X_test, y_test)
    assert 0.96 < elm < 0.98 < helm


@pytest.mark.slow
def test_sdae_dpelm_beats_dpelm_on_mnist_and_withstands_noise():
    X, X_test, y, y_test = split("mnist")
    assert 0.89 < DPELMClassifier(random_state=0).fit(X, y).score(X_test, y_test) < 0.93
    model = SDAEDPELMClassifier((800,), 400, max_iter=5, random_state=0).fit(X, y)
    noisy = X_test + np.random.default_rng(0).normal(0, 255 * 0.03**0.5, X_test.shape)
    assert model.score(X_test, y_test) > 0.96
    assert model.score(noisy.clip(0, 255), y_test) > 0.945

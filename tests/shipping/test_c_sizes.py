"""What makes a header small, and what it takes on an emulated Cortex-M4."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from test_c_header import answers, compiled
from test_c_learning import exact, sensors

import cortex_m4
from cortex_m4 import stated
from elmcore import ELMClassifier, ELMRegressor, OneClassELM, OSELMClassifier, freeze, to_c
from models import fitted
from support import linux_only, raw_table, small

pytestmark = linux_only
on_the_chip = pytest.mark.skipif(
    bool(cortex_m4.MISSING), reason=f"needs {' and '.join(cortex_m4.MISSING)}"
)


def test_a_triangle_is_stored_without_its_zeros():
    header = to_c(OneClassELM(100, dtype="f4", random_state=0).fit(sensors(300)[0]))
    assert 4 * 100 * 101 / 2 < stated(header, "FLASH") < 4 * 6000


def test_float32_from_a_float64_model_that_keeps_its_labels(tmp_path):
    X, y = load_digits(return_X_y=True)
    model = ELMClassifier(100, dtype="f8", random_state=0).fit(X[::2], y[::2])
    header = to_c(model, dtype="f4")
    assert header == to_c(freeze(model), dtype="f4", X=X)
    best = answers(compiled(tmp_path, {"model": header}), "model", X.astype("f4"), 10)[0]
    assert_array_equal(best, model.predict(X))


def test_rounding_that_changes_the_answers_is_refused():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 1))
    model = ELMRegressor(40, activation="sigmoid", gain=0.3, alpha=1e-22, random_state=0)
    model.fit(X, np.sin(9 * X[:, 0]))
    for options in ({"dtype": "f4"}, {"bits": 8}, {"bits": 16}):
        with pytest.raises(ValueError, match="weights cancel"):
            to_c(model, **options)
    with pytest.raises(ValueError, match="on X, its answers move"):
        to_c(model, dtype="f4", X=X)
    for options in ({"bits": 4}, {"bits": "8"}, {"X": X[:0]}, {"X": X * np.nan}, {"learn": "no"}):
        with pytest.raises((ValueError, TypeError), match=r"bits must|no rows|NaN|learn must"):
            to_c(model, **options)


def test_weights_in_fewer_bits_keep_the_labels(tmp_path):
    X, y = load_digits(return_X_y=True)
    X = X.astype("f4")
    model = ELMClassifier(200, random_state=0).fit(X[::2], y[::2])
    detector = OneClassELM(100, random_state=0).fit(X[::2])
    headers = {f"m{bits}": to_c(model, f"m{bits}", bits=bits, X=X[::2]) for bits in (8, 16)}
    call = compiled(tmp_path, headers | {"odd": to_c(detector, "odd", bits=8, X=X[::2])})
    for bits in (8, 16):
        assert stated(headers[f"m{bits}"], "FLASH") < (bits + 2) / 32 * stated(to_c(model), "FLASH")
        best = answers(call, f"m{bits}", X[1::2], 10)[0]
        assert np.mean(best != model.predict(X[1::2])) <= (0.01 if bits == 8 else 0)
    assert np.mean(answers(call, "odd", X[1::2], 1)[0] != (detector.predict(X[1::2]) > 0)) <= 0.01


def test_rows_let_a_readout_make_up_for_the_rounding(tmp_path):
    (X, y), new = sensors(2000), sensors(300, 1)[0]
    model = ELMRegressor(100, activation="tanh", gain=0.7, alpha=1e-3, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="pass typical rows as X"):
        to_c(model, bits=8)
    call = compiled(tmp_path, {"model": to_c(model, bits=8, X=X)})
    (_, scaling), (_, hidden), (_, readout), (_, units), *_ = model.weights_

    def by_hand(weights):
        offset, scale, shift = scaling["affine"]
        nodes = np.tanh(((new - offset) * scale + shift) @ weights(hidden) + hidden["bias"])
        return (nodes @ weights(readout))[:, 0] * units["affine"][1]

    def rounded(layer):
        unit = np.abs(layer["weights"]).max(axis=0) / 127
        return np.rint(layer["weights"] / unit) * unit

    plain = by_hand(rounded) - by_hand(lambda layer: layer["weights"])
    errors = answers(call, "model", new, 1)[1][:, 0] - model.predict(new)
    assert np.linalg.norm(errors) < 0.7 * np.linalg.norm(plain)


def test_every_kind_of_dense_step_takes_16_bits(tmp_path):
    names = "rules that fill", "rbf", "mixed", "two layers", "filters", "convolutions", "nested"
    models = {f"m{i}": fitted(name) for i, name in enumerate(names)}
    headers = {name: to_c(model, name, bits=16, X=X) for name, (model, X) in models.items()}
    call = compiled(tmp_path, headers)
    for name, (model, X) in models.items():
        expected = freeze(model).scores(X).reshape(len(X), -1)
        found = answers(call, name, X, expected.shape[1])[1]
        assert np.std(found - expected) < 0.01 * expected.std()


def assert_takes_what_it_states(header, run):
    assert stated(header, "STACK") - 1280 < run.stack <= stated(header, "STACK")
    assert run.flash < stated(header, "FLASH") + 12_000


@on_the_chip
@pytest.mark.parametrize(
    ("dtype", "bits", "level"), [("f4", None, "-O0"), ("f4", 16, "-Os"), ("f8", None, "-O2")]
)
def test_a_chip_predicts_as_python_does(dtype, bits, level, tmp_path):
    X, y = raw_table(200)
    model = small(ELMRegressor, activation="sine", dtype=dtype).fit(X, y)
    header, cells = to_c(model, bits=bits), freeze(model)._array(X[:30])
    cells[0, 0] = 1e20  # whose sines take the most stack
    run = cortex_m4.run(tmp_path, header, cells, level=level)
    tolerance = 1e-9 if dtype == "f8" else 2e-3
    assert_allclose(run.scores[1:, 0], model.predict(X[1:30]), atol=tolerance)
    assert_takes_what_it_states(header, run)


@on_the_chip
def test_a_chip_learns_classes(tmp_path):
    X, y = sensors(700)
    y = np.digitize(y, [-0.5, 0.5])
    model = small(OSELMClassifier).fit(X[:600], y[:600])
    header = to_c(model, learn=True)
    run = cortex_m4.run(tmp_path, header, X[600:], y[600:640])
    model.partial_fit(X[600:640], y[600:640])
    assert_allclose(run.scores, model.decision_function(X[640:]), atol=2e-3)
    assert_array_equal(run.results, [0] * 40 + [*model.predict(X[640:])])
    assert_takes_what_it_states(header, run)


@on_the_chip
def test_a_detector_of_16_inputs_learns_in_16_kb(tmp_path):
    X = np.random.default_rng(0).normal(size=(500, 16))
    model = OneClassELM(80, random_state=0).fit(X[:200])
    header, rows = to_c(model, learn=True), np.insert(X[200:], 7, np.nan, axis=0)
    rows[-1] = 1e20  # whose sines take the most stack
    run = cortex_m4.run(tmp_path, header, rows, np.zeros(251))
    assert_array_equal(np.flatnonzero(run.results < 0), [7])
    leverages = exact(model, X[:450], 0, np.ones(450), X[450:-1])[1]
    assert np.ptp(run.scores[:-1, 0] + leverages) < 1e-4
    assert_takes_what_it_states(header, run)
    assert run.flash > stated(header, "FLASH")
    assert stated(header, "RAM") + stated(header, "STACK") <= 16_000


@pytest.mark.slow
@on_the_chip
def test_the_vibration_example(tmp_path):
    printed = subprocess.check_output(
        ["sh", cortex_m4.BOARD / "run.sh"],
        cwd=tmp_path,
        env=os.environ | {"PYTHON": sys.executable},
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )
    alarms = [*map(int, re.findall(r"alarm in window (\d+)", printed))]
    assert 2000 <= alarms[0] < 2020  # the wear begins in window 2000

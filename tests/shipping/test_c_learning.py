"""to_c(learn=True), against partial_fit and against least squares in float64."""

import copy
import ctypes
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from test_c_header import STRICT

import elmcore
from cortex_m4 import stated
from elmcore import OneClassELM, OSELMClassifier, OSELMRegressor, freeze, to_c
from elmcore._model.c_learning import FLOAT_ROWS
from support import linux_only, raw_table, small

pytestmark = linux_only
DRIVER = """
const long size = sizeof(model_state);
void init(model_state *state) { model_init(state); }
long learn(model_state *state, model_real *x, model_real *y, long rows, long targets, long count) {
  long refused = 0;
  for (long i = 0; i < count; ++i)
    refused -= model_update(state, x + i % rows * MODEL_INPUTS, y ? y + i % rows * targets : 0);
  return refused;
}
void score(model_state *state, model_real *x, model_real *scores, int *best, long rows) {
  for (long i = 0; i < rows; ++i, x += MODEL_INPUTS, scores += MODEL_OUTPUTS)
    best[i] = state ? model_predict_with(state, x, scores) : model_predict(x, scores);
}
"""


class Chip:
    """A header that learns, on this machine."""

    def __init__(self, folder, model, level="-O1", **options):
        self.header, self.predictor = to_c(model, learn=True, **options), freeze(model)
        self.dtype = np.dtype("f4" if "typedef float" in self.header else "f8")
        path = folder / f"chip{len([*folder.iterdir()])}.so"
        command = "cc", *STRICT, level, "-shared", "-fPIC", "-xc", "-", "-o", path, "-lm"
        subprocess.run(command, input=self.header + DRIVER, text=True, check=True)
        self.library = ctypes.CDLL(str(path))
        self.state = np.empty(ctypes.c_long.in_dll(self.library, "size").value, np.uint8)
        assert self.state.size == stated(self.header, "RAM")
        self.library.init(self.state.ctypes)

    def cells(self, X):
        return np.ascontiguousarray(
            X if type(X) is np.ndarray else self.predictor._array(X), self.dtype
        )

    def learn(self, X, y=None, count=None):
        """Goes round the rows for ``count`` updates, and returns how many were refused."""
        x, y = self.cells(X), None if y is None else np.ascontiguousarray(y, self.dtype)
        sizes = len(x), 0 if y is None else y.size // len(x), count or len(x)
        targets = None if y is None else y.ctypes
        return self.library.learn(self.state.ctypes, x.ctypes, targets, *map(ctypes.c_long, sizes))

    def scores(self, X, exported=False):
        x, state = self.cells(X), None if exported else self.state.ctypes
        scores = np.empty((len(x), self.predictor.n_outputs), self.dtype)
        self.best = np.empty(len(x), np.intc)
        self.library.score(state, x.ctypes, scores.ctypes, self.best.ctypes, ctypes.c_long(len(x)))
        return scores.squeeze()


def sensors(rows, seed=0):
    """Mixed units, and a target."""
    z = np.random.default_rng(seed).normal(size=(rows, 3))
    return z * [1e-4, 1, 3e3] + [0, 20, 1e5], np.sin(z[:, 0]) + z[:, 1] * z[:, 2] / 2


def nodes(model, X):
    (_, scaling), (kind, layer) = model.weights_[:2]
    offset, scale, shift = scaling["affine"]
    activation = {"dense sine": np.sin, "dense tanh": np.tanh}[kind]
    h = activation(((X - offset) * scale + shift) @ layer["weights"] + layer["bias"])
    return np.c_[np.ones(len(X)), h]


def exact(model, X, y, weights, new, factor=1):
    """Predictions and leverages of the weighted ridge regression, by NumPy alone."""
    h, new = nodes(model, X), nodes(model, new)
    gram = h.T * weights @ h + factor * model.alpha_ * np.diag(np.arange(h.shape[1]) > 0)
    solved = np.linalg.solve(gram, new.T)
    return (weights * y) @ h @ solved, (new.T * solved).sum(axis=0)


def regressor(nodes=20, **params):
    params = {"activation": "tanh", "alpha": 0.01, "scaling": "standard", "gain": 1, **params}
    return OSELMRegressor(nodes, random_state=0, **params)


@pytest.mark.parametrize(
    ("forgetting", "dtype", "factor"),
    [(1, "f8", 1), (1, None, 1), (0.999, None, 1.125), (0.98, None, 2)],
)
def test_updates_give_the_ridge_regression_of_all_rows(forgetting, dtype, factor, tmp_path):
    """With forgetting, penalties are restored in turn, so they lie within a factor of alpha."""
    (X, y), new = sensors(3000), sensors(100, 1)[0]
    X[1500:2700], y[1500:2700] = X[1499], y[1499]  # an idle stretch
    model = regressor(forgetting=forgetting).fit(X[:300], y[:300])
    chip = Chip(tmp_path, model, dtype=dtype)
    assert chip.dtype == (dtype or "f4")
    assert chip.learn(X[300:], y[300:]) == 0
    weights = forgetting ** np.arange(3000.0)[::-1]
    expected, other = (exact(model, X, y, weights, new, each)[0] for each in (1, factor))
    tolerance = np.abs(expected - other).max() + (1e-9 if dtype else 1e-3)
    assert_allclose(chip.scores(new), expected, rtol=0, atol=tolerance)
    assert_allclose(chip.scores(new, exported=True), model.predict(new), atol=1e-3)


def streams():
    X, y = sensors(900)
    table, z = raw_table(900)
    table = table[["size", "member", "count"]].assign(colour=np.resize(["a", "b", None], 900))
    rare = np.where(np.arange(900) < 600, y > 1.7, y > 0)
    return {
        "several targets": (regressor(), X, np.c_[1e3 * y + 5e3, X[:, 1] / 1e3]),
        "growing targets": (regressor(), X, np.where(np.arange(900) < 600, y.clip(0, 1), 9 * y)),
        "classes": (small(OSELMClassifier), X, np.digitize(y, [-0.5, 0.5])),
        "rare class": (small(OSELMClassifier), X, (y > 1.7).astype(int)),
        "no longer rare": (small(OSELMClassifier), X, rare.astype(int)),
        "class weights": (small(OSELMClassifier, class_weight={0: 30, 1: 7}), X, (y > 0) * 1),
        "labels": (small(OSELMClassifier), X, np.c_[y > 0, y > 1.7].astype(int)),
        "table": (small(OSELMRegressor), table, z),
        "pipeline": (make_pipeline(MinMaxScaler(), regressor()), X, y),
        "deep": (small(elmcore.HELMRegressor, alpha=0.01), X, y),
    }


@pytest.mark.parametrize("name", streams())
def test_it_learns_as_the_core_does(name, tmp_path):
    model, X, y = streams()[name]
    model.fit(X[:599], y[:599])
    last, front = (model[-1], model[0].transform) if name == "pipeline" else (model, lambda x: x)
    last.partial_fit(front(X[599:600]), y[599:600])
    # One case has an alpha of 10⁻⁶, with which floats blur the third digit of a remote row.
    chip = Chip(tmp_path, model, "-O0", dtype="f8" if name == "no longer rare" else "f4")
    assert "Platt" in chip.header or "rare" not in name
    before = freeze(model).scores(X)
    spread = before.std(axis=0)
    assert_allclose(chip.scores(X) / spread, before / spread, atol=3e-3)
    if name == "no longer rare":  # so its Platt scaling ends
        assert chip.learn(X[600:], y[600:]) == 0
        after = exact(model, X, 2.0 * y - 1, np.ones(900), X)[0]
    else:  # these rows end before the next checkpoint, at which the core would calibrate anew
        assert chip.learn(X[600:640], y[600:640]) == 0
        last.partial_fit(front(X[600:640]), y[600:640])
        after = freeze(model).scores(X)
    assert np.abs((after - before) / spread).max() > 0.02
    assert_allclose(chip.scores(X) / spread, after / spread, atol=3e-3)
    if name == "classes":
        assert_array_equal(chip.best, chip.scores(X).argmax(axis=1))


def test_a_detector_learns_a_new_normal_and_keeps_its_share_of_alarms(tmp_path):
    X, new = sensors(6000)[0], sensors(2000, 1)[0]
    X[200:, 1] += 4
    model = OneClassELM(30, forgetting=0.998, random_state=0).fit(X[:200])
    chip, moved = Chip(tmp_path, model), new + np.array([0, 4, 0])
    assert_allclose(chip.scores(new, exported=True), model.decision_function(new), atol=1e-4)
    assert chip.learn(X[200:]) == 0
    leverages = exact(model, X, 0, 0.998 ** np.arange(6000.0)[::-1], moved)[1]
    scores = chip.scores(moved)
    assert_allclose(np.median(scores + leverages) - scores, leverages, rtol=0.03)
    assert 0.025 < np.mean(chip.best == 0) < 0.08
    assert np.mean(chip.scores(new) < 0) > 0.7
    chip.learn(moved[:1], count=300)
    assert np.mean(chip.scores(moved) < 0) < 0.2  # after an idle stretch
    chip.learn(moved[:1], count=100_000)
    assert chip.scores(moved[:1]) > 0


def test_a_detector_of_a_table(tmp_path):
    X = raw_table(700)[0].drop(columns=["id", "day"])
    model = small(OneClassELM).fit(X[:600])
    chip = Chip(tmp_path, model)
    assert chip.learn(X[600:640]) == 0
    leverages = -model.partial_fit(X[600:640]).score_samples(X)
    assert np.ptp(chip.scores(X) + leverages) < 1e-3 * leverages.mean()


def test_bad_rows_change_nothing(tmp_path):
    X, y = sensors(300)
    cases = [
        (regressor(forgetting=0.9), y, [np.nan, np.inf, 1e30]),
        (small(OSELMClassifier), y > 0, [np.nan, -1, 2, 0.5, 1e30]),
        (small(OSELMClassifier), np.c_[y > 0, y > 1], [[0, -1], [np.nan, 1]]),
        (small(OneClassELM), y, []),
    ]
    for model, targets, bad in cases:
        chip = Chip(tmp_path, model.fit(X, targets), "-O0")
        state, rows = chip.state.copy(), X[:3].copy()
        np.fill_diagonal(rows, [np.nan, np.inf, -np.inf])
        assert chip.learn(rows, targets[:3]) == 3
        chip.scores(rows)
        assert_array_equal(chip.best, -1)
        if bad:
            assert chip.learn(X[: len(bad)], bad) == len(bad)
            assert chip.learn(X[:1]) == 1
        assert_array_equal(chip.state, state)


@pytest.mark.parametrize("forgetting", [1, 0.999])
def test_ten_million_updates(forgetting, tmp_path):
    """Half of them have a constant input."""
    (X, y), new = sensors(997), sensors(100, 1)[0]
    model = regressor(6, forgetting=forgetting, alpha=1e-3).fit(X, -y)
    chip, rounds = Chip(tmp_path, model, "-O2"), 2508 * len(X)
    assert chip.learn(X, y, rounds) + chip.learn(X[:1], y[:1], 5_000_000) == 0
    assert_allclose(chip.scores(X[:1]), y[0], atol=1e-3)
    assert np.abs(chip.scores(new) - y[0]).max() < 1  # the penalty has not faded
    assert chip.learn(X, y, rounds) == 0
    kept = min(forgetting, 1 - 1 / FLOAT_ROWS)
    weights = kept ** np.arange(997.0)[::-1] / (1 - kept**997)
    assert_allclose(chip.scores(new), exact(model, X, y, weights, new)[0], atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("forgetting", [1, 0.999])
def test_ten_million_updates_of_a_detector(forgetting, tmp_path):
    X, new = sensors(9973)[0], sensors(2000, 1)[0]
    model = OneClassELM(30, forgetting=forgetting, random_state=0).fit(X[:500])
    chip, rounds = Chip(tmp_path, model, "-O3"), 251 * len(X)
    assert chip.learn(X, count=rounds) + chip.learn(X[:1], count=5_000_000) == 0
    assert chip.scores(X[:1]) > 0
    assert chip.learn(X, count=rounds) == 0
    kept = min(forgetting, 1 - 1 / FLOAT_ROWS)
    weights = kept ** np.arange(9973.0)[::-1] / (1 - kept**9973)
    scores, leverages = chip.scores(new), exact(model, X, 0, weights, new)[1]
    assert_allclose(np.median(scores + leverages) - scores, leverages, rtol=0.05)
    assert 0.025 < np.mean(scores < 0) < 0.08


@pytest.mark.parametrize("forgetting", [1e-30, 0.5])
def test_it_recovers_from_wild_rows_with_a_short_memory(forgetting, tmp_path):
    X, y = sensors(400)
    chip = Chip(tmp_path, regressor(activation="relu", forgetting=forgetting).fit(X, y))
    wild = X + 1e5 * (X - X.mean(axis=0))
    assert chip.learn(wild, 1e5 * y) < 100
    assert np.isfinite(chip.state.view(chip.dtype)).all()
    assert chip.learn(X, y) + chip.learn(X[:1], y[:1], 1000) == 0
    assert_allclose(chip.scores(X[:1]), y[0], atol=1e-3)


def test_a_target_that_has_not_varied_yet(tmp_path):
    X, y = sensors(900)
    y[:300] = 2
    model = regressor().fit(X[:300], y[:300])
    chip = Chip(tmp_path, model)
    assert chip.learn(X[300:], y[300:]) == 0
    assert_allclose(chip.scores(X), exact(model, X, y, np.ones(900), X)[0], atol=1e-3)


def test_rounded_nodes_learn_too(tmp_path):
    X, y = sensors(1500)
    model = regressor(alpha=1).fit(X[:100], y[:100])
    chip = Chip(tmp_path, model, bits=8, X=X)
    assert "signed char" in chip.header
    chip.learn(X[100:], y[100:])
    assert np.std(chip.scores(X) - exact(model, X, y, np.ones(1500), X)[0]) < 0.02


def test_it_takes_double_where_float_would_not_do():
    X, y = sensors(200)
    for model in regressor().fit(X + 1e9 * X.std(axis=0), y), regressor(alpha=1e-20).fit(X, y):
        assert "typedef double" in to_c(model, learn=True)
        with pytest.raises(ValueError, match=r"blur|overflow"):
            to_c(model, learn=True, dtype="f4")


def test_it_leaves_the_model_alone_and_holds_no_row(tmp_path):
    X, y = sensors(300)
    model = regressor(forgetting=0.99).fit(X, y)
    twin, header = copy.deepcopy(model), to_c(model, learn=True, dtype="f8", X=X)
    assert not any(repr(value) in header for value in X.ravel().tolist())
    assert_array_equal(model.partial_fit(X, y).predict(X), twin.partial_fit(X, y).predict(X))
    elmcore.save(model, tmp_path / "model.elm")
    assert to_c(elmcore.load(tmp_path / "model.elm"), learn=True) == to_c(model, learn=True)


def test_what_cannot_learn_says_why():
    X, y = sensors(200)
    cases = {
        "ELMRegressor has no online state": small(elmcore.ELMRegressor).fit(X, y),
        "no column has varied": regressor().fit(X[:1], y[:1]),
        "only one": small(OSELMClassifier).partial_fit(X, y > 99),
        "class_weight": small(OSELMClassifier, class_weight="balanced").fit(X, y > 0),
        "could overflow": regressor(alpha=1e-120).fit(X, y),
    }
    for cause, model in cases.items():
        with pytest.raises(ValueError, match=cause):
            to_c(model, learn=True)
    with pytest.raises(TypeError, match="Predictor"):
        to_c(freeze(model), learn=True)

"""to_c, through a C compiler."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from elmcore import ELMClassifier, ELMRegressor, freeze, to_c
from elmcore._model.c_steps import STEPS
from elmcore.linear_model import Lasso
from elmcore.vision import ImageClassifier, LocalReceptiveFields
from models import NAMES, assert_close, fitted
from support import linux_only, problem, raw_table, small

pytestmark = linux_only
STRICT = "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wdouble-promotion", "-Werror"


def source_of(folder, headers):
    """A file that offers every function of these headers."""
    lines = []
    for name, text in headers.items():
        (folder / f"{name}.h").write_text(text, "ascii")
        lines += [f'#include "{name}.h"'] * 2
        for function in re.findall(rf"inline [^(]*\b({name}_(?!step)\w+)\(", text):
            lines.append(f"void (*{function}_at)(void) = (void (*)(void)){function};")
    (folder / "all.c").write_text("\n".join(lines) + "\n")
    return folder / "all.c"


def compiled(folder, headers):
    command = "cc", *STRICT, "-shared", "-fPIC", source_of(folder, headers), "-o", folder / "all.so"
    subprocess.run([*command, "-lm"], check=True)
    library = ctypes.CDLL(str(folder / "all.so"))

    def call(name, *arguments, result=ctypes.c_int):
        address = ctypes.c_void_p.in_dll(library, f"{name}_at").value
        given = [each.ctypes if isinstance(each, np.ndarray) else each for each in arguments]
        return ctypes.CFUNCTYPE(result)(address)(*given)

    return call


def answers(call, name, X, outputs):
    X = np.ascontiguousarray(X)
    scores = np.empty((len(X), outputs), X.dtype)
    return [call(f"{name}_predict", *pair) for pair in zip(X, scores, strict=True)], scores


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_kind_of_step_answers_as_the_predictor_does(dtype, tmp_path):
    predictors = {f"m{i}": freeze(fitted(name, dtype)[0]) for i, name in enumerate(NAMES)}
    kinds = {kind.split()[0] for each in predictors.values() for kind, _ in each._program().steps}
    assert kinds == {*STEPS, "intervals"}
    call = compiled(tmp_path, {name: to_c(each, name) for name, each in predictors.items()})
    for (name, predictor), title in zip(predictors.items(), NAMES, strict=True):
        model, X = fitted(title, dtype)
        X = X.astype(predictor._program().dtype)
        if "fill" in title:
            X[::3, 1] = np.nan
        best, scores = answers(call, name, X, predictor.n_outputs)
        assert_close(scores, predictor.scores(X).reshape(scores.shape), dtype, model=model)
        if hasattr(model, "predict_proba"):
            assert_array_equal(predictor.classes[best], predictor.predict(X))
            call(f"{name}_probabilities", scores[0], odds := np.empty(3, X.dtype))
            assert_allclose(odds, predictor.predict_proba(X[0]), atol=1e-3)
        for coverage in (0.05, 0.9, 0.93, 0.9995) * hasattr(model, "predict_interval"):
            given, ends = np.ctypeslib.as_ctypes_type(X.dtype)(coverage), np.empty(2, X.dtype)
            assert call(f"{name}_intervals", X[0], given, ends) == 0
            assert_close(ends, predictor.predict_interval(X[0], coverage), dtype, magnified=10)
        X[0, 0], X[1, 0] = np.inf, np.nan
        faults = answers(call, name, X[:2], predictor.n_outputs)[0]
        assert (faults[0], faults[1] < 0) == (-1, "fill" not in title)


def test_any_text_stays_text(tmp_path):
    texts = ['"; #error', "*/ ??/ \\", "é\n1", "@real %s 名"]
    X, y = raw_table(200)
    X = X.rename(columns=dict(zip(X, texts, strict=False))).assign(id=np.resize(texts, 200))
    model = small(ELMClassifier, dtype="f8").fit(X, np.array(texts)[np.digitize(y, [1, 2, 3])])
    call = compiled(tmp_path, {"model": to_c(model)})
    for function, expected in (("label", model.classes_), ("feature_name", X.columns)):
        places = map(ctypes.c_long, range(-1, len(expected) + 1))
        found = [call(f"model_{function}", place, result=ctypes.c_char_p) for place in places]
        assert found == [None, *(text.encode() for text in expected), None]
    cells = freeze(model)._array(X)
    codes = [
        call("model_category", ctypes.c_long(6), text, result=ctypes.c_double)
        for text in (*(text.encode() for text in texts), b"new", b"@real", None)
    ]
    assert_array_equal(codes, [*cells[:4, 6], -1, -1, np.nan])
    assert_allclose(answers(call, "model", cells, 4)[1], model.decision_function(X), atol=1e-9)


def test_float32_is_not_the_default_where_it_would_blur_times_or_targets(tmp_path):
    seconds = np.random.default_rng(0).integers(0, 3600, 300)
    start, y = pd.Timestamp("2024-05-01 12:00"), np.sin(seconds / 300)
    tables = {
        "hour": (pd.DataFrame({"at": start + pd.to_timedelta(seconds, "s")}), y),
        "years": (pd.DataFrame({"at": start + pd.to_timedelta(seconds * 8641, "s")}), y),
        "stamps": (pd.DataFrame({"at": 1.7e9 + seconds, "site": "a"}), y),
        "targets": (seconds[:, None].astype("f4"), 1e9 + y),
    }
    models = {name: small(ELMRegressor).fit(*table) for name, table in tables.items()}
    call = compiled(tmp_path, {name: to_c(model, name) for name, model in models.items()})
    for name, (X, _) in tables.items():
        found = answers(call, name, freeze(models[name])._array(X).astype(float), 1)[1]
        assert_allclose(found[:, 0], models[name].predict(X), rtol=0, atol=2e-3)
    assert "typedef float" in to_c(small(ELMRegressor).fit(*raw_table(200)))


def test_intervals_keep_to_the_limits_of_the_targets(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = small(ELMRegressor).fit(X, (X[:, 0] + np.sin(99 * X[:, 1])).clip(0, 1))
    call, ends = compiled(tmp_path, {"model": to_c(model)}), np.empty((200, 2))
    for pair in zip(X, ends, strict=True):
        call("model_intervals", pair[0], ctypes.c_double(0.9), pair[1])
    assert (ends.min(), ends.max()) == (0, 1)
    assert_allclose(ends.T, model.predict_interval(X), atol=1e-7)


def test_two_classes_several_labels_and_large_offsets(tmp_path):
    X, y = problem(ELMRegressor())
    X = (1e6 + X / 16).astype("f4")
    models = {
        "two": small(ELMClassifier, scaling="standard").fit(X, y > 1),
        "labels": make_pipeline(MinMaxScaler(), small(ELMClassifier, dtype="f4")).fit(
            X.astype(float), np.c_[y > 1, y > 1.2]
        ),
    }
    call = compiled(tmp_path, {name: to_c(model, name) for name, model in models.items()})
    for outputs, (name, model) in enumerate(models.items(), 1):
        (best, scores), odds = answers(call, name, X, outputs), np.empty((len(X), 2), "f4")
        for pair in zip(scores, odds, strict=True):
            call(f"{name}_probabilities", *pair)
        assert_allclose(odds, model.predict_proba(X.astype(float)), atol=2e-3)
        assert_array_equal(best, (y * 0 if outputs == 2 else model.predict(X)))


def test_stacked_filters_with_margins_and_strides(tmp_path):
    images = np.random.default_rng(0).normal(size=(30, 11, 8, 3))
    crelu = {"activation": "crelu", "padding": True, "threshold": 0.2}
    layers = [LocalReceptiveFields(3, 4, 1, stride=2, **crelu), LocalReceptiveFields(2, 2, 2)]
    model = ImageClassifier(layers=layers, n_hidden=20, alpha=1, dtype="f8", random_state=0)
    call = compiled(tmp_path, {"m": to_c(model.fit(images, np.arange(30) % 3), "m")})
    assert_close(answers(call, "m", images, 3)[1], model.decision_function(images), "f8")


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")
def test_it_builds_for_a_cortex_m4_without_a_heap_or_doubles(tmp_path):
    names = "rules that fill", "ELMClassifier", "convolutions", "filters", "Normalizer()"
    source = source_of(
        tmp_path, {f"m{i}": to_c(fitted(name, "f4")[0], f"m{i}") for i, name in enumerate(names)}
    )
    target = "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-Os"
    subprocess.run(["arm-none-eabi-gcc", *STRICT, *target, "-c", source], cwd=tmp_path, check=True)
    needed = subprocess.check_output(["arm-none-eabi-nm", "-uj", "all.o"], cwd=tmp_path, text=True)
    assert (
        {"expf"}
        <= set(needed.split())
        <= {
            "memset",
            "memcpy",
            *(f"{name}f" for name in ("exp", "log", "log1p", "tanh", "sin", "sqrt", "floor")),
        }
    )


def test_bad_arguments():
    model = fitted("ELMRegressor")[0]
    for name in ("", "1st", "a-b", "é", "a\n", None):
        with pytest.raises(ValueError, match="name must be"):
            to_c(model, name)
    with pytest.raises(ValueError, match="dtype"):
        to_c(model, dtype="f2")
    assert "typedef double" in to_c(fitted("ELMRegressor", "f4")[0], dtype="f8")


def test_weights_port_a_model_by_hand():
    X, y = problem(ELMClassifier())
    model = small(ELMClassifier, activation="tanh", scaling="standard").fit(X, y)
    (_, scaling), (kind, hidden), (_, readout) = model.weights_
    offset, scale, shift = scaling["affine"]
    nodes = np.tanh(((X - offset) * scale + shift) @ hidden["weights"] + hidden["bias"])
    scores = nodes @ readout["weights"] + readout["bias"]
    readout["weights"][:] = 0  # a copy
    assert kind == "dense tanh"
    assert_allclose(model.decision_function(X), scores, atol=1e-9)
    assert not hasattr(ELMClassifier(), "weights_")


def test_a_linear_model(tmp_path):
    X, y = problem(Lasso())
    model, X = Lasso(0.1).fit(X + 1e6, np.c_[y, -y]), X + 1e6
    call = compiled(tmp_path, {"line": to_c(model, "line")})
    assert_allclose(answers(call, "line", X, 2)[1], model.predict(X), atol=1e-8)

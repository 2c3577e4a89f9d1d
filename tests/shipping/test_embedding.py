"""The library for C and C++, as the package installs it."""

import ctypes as c
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elmcore
from c_library import (
    BAD_ARGUMENT,
    BAD_FILE,
    CANNOT_OPEN,
    NOT_FINITE,
    OK,
    OUT_OF_MEMORY,
    OVERFLOW,
    PREFIX,
    Library,
    Matrix,
    matrix,
    options,
)
from elmcore._elmcore import USABLE_SETS
from models import NAMES, assert_close, bad_files, fitted
from support import (
    ROOT,
    code_of,
    last_hidden_layer,
    output,
    problem,
    raw_table,
    relative_error,
    run_python,
    seeded,
    small,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def run(*command, rows=None, **environment):
    lines = "".join(
        " ".join(map(repr, row)) + "\n" for row in ([] if rows is None else rows.tolist())
    )
    options = {"capture_output": True, "text": True, "timeout": 300}
    return subprocess.run(command, input=lines, env=os.environ | environment, **options)


def build(source, folder, prefix=PREFIX):
    strict = "-Wall -Wextra -Wpedantic -Werror"
    configure = "-S", source, "-B", folder, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}"
    for arguments in configure, ("--build", folder):
        done = run("cmake", *arguments, CFLAGS=f"-std=c99 {strict}", CXXFLAGS=strict)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    for source in ("examples/c", "examples/cpp", "cpp/library/tests"):
        build(ROOT / source, folder / Path(source).name)
    return folder


def table(done):
    assert done.returncode == 0, done.stderr
    return np.array([line.split("\t") for line in done.stdout.splitlines()])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", NAMES)
def test_the_examples_print_what_python_gives(name, dtype, built, path):
    model, X = fitted(name, dtype)
    elmcore.save(model, path)
    printed = table(run(built / "cpp/serve", path, rows=X))
    assert_array_equal(
        table(run(built / "c/predict", path, *map(repr, X[0].tolist()))), printed[:1]
    )
    if hasattr(model, "predict_proba") or name == "outliers":
        assert_array_equal(printed[:, 0], model.predict(X).astype(str))
        printed = printed[:, 1:]
    assert_close(printed.astype(float), output(model, X).reshape(len(X), -1), dtype, model=model)


def test_the_tutorials_program(tmp_path, monkeypatch, capsys):
    page = ROOT / "docs" / "tutorial.md"
    monkeypatch.chdir(tmp_path)
    exec(code_of(page, "python"), {})
    Path("CMakeLists.txt").write_text(code_of(page, "cmake"))
    Path("app.cpp").write_text(code_of(page, "cpp"))
    shutil.copytree(PREFIX, "moved")
    build(".", "out", tmp_path / "moved")
    assert run("out/app").stdout.split() == capsys.readouterr().out.split()[-1:] == ["fails"]


@pytest.mark.parametrize("isa", USABLE_SETS)
def test_each_instruction_set(isa, built, path):
    X, y = problem(elmcore.ELMClassifier())
    model = small(elmcore.HELMClassifier, n_hidden=500).fit(X, np.array(["ä", "b c", "d"])[y])
    elmcore.save(model, path)
    done = run(built / "cpp/serve", path, rows=X, ELMCORE_ISA=isa)
    assert done.stderr == f"instruction set: {isa}\n"
    assert_array_equal(table(done)[:, 0], model.predict(X))
    done = run(built / "tests/test_library", ELMCORE_MODEL=str(path), ELMCORE_ISA=isa)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ELMCORE_ISA must be" in run(built / "cpp/serve", path, ELMCORE_ISA="sse9").stderr


def test_learning_goes_on_in_cpp(built, path):
    X, y = problem(elmcore.ELMRegressor(), rows=600)
    y = np.c_[y, 1e6 - y]
    head = small(elmcore.OSELMRegressor, n_warmup=50)
    model = make_pipeline(StandardScaler(), head).fit(X[:60], y[:60])
    elmcore.save(model, path)
    expected = []
    for row, targets in zip(model[0].transform(X[60:])[:, None], y[60:, None], strict=True):
        expected.append(head.predict(row)[0])
        head.partial_fit(row, targets)
    printed = table(run(built / "cpp/learn", path, rows=np.c_[X, y][60:]))
    assert_allclose(printed.astype(float), expected, rtol=0, atol=1e-7)
    loaded = elmcore.load(path)
    assert loaded.get_params()["oselmregressor__n_warmup"] == 50
    for each in (loaded, model):
        each[1].partial_fit(each[0].transform(X[:50]), y[:50] + 1)
    assert_allclose(loaded.predict(X), model.predict(X), rtol=0, atol=1e-7)


def test_the_monitor_learns_raises_an_alarm_and_saves(built, path):
    signal = np.sin(np.arange(6000) / 5) + np.random.default_rng(0).normal(0, 0.05, 6000)
    signal[[*range(2000, 2010), *range(5000, 5010)]] += np.resize([1, -1], 20)
    for part in np.split(signal[:, None], 2):
        done = run(built / "cpp/monitor", path, rows=part)
        assert done.stdout == "alarm at sample 2002\n", done.stderr
    model = elmcore.load(path)
    assert model.predict(signal[None, -25:-1]) == pytest.approx(signal[-1], abs=0.2)


def test_the_background_example_runs(built):
    """How soon its jobs take effect depends on the machine; test_in_c.py judges what they do."""
    error, *stalls = table(run(built / "cpp/background", "2000"))[:, 1].astype(float)
    assert np.isfinite(error)
    assert min(stalls) > 0


@pytest.mark.parametrize("package", ["elmcore", "elmcore_static"])
def test_pkg_config(package, path, tmp_path):
    model, X = fitted("ELMClassifier")
    elmcore.save(model, path)
    found = run(
        "pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=str(PREFIX / "lib/pkgconfig")
    )
    done = run(
        "cc", ROOT / "examples/c/predict.c", "-o", tmp_path / "predict", *shlex.split(found.stdout)
    )
    assert done.returncode == 0, found.stderr + done.stderr
    folder = str(PREFIX / "lib") if package == "elmcore" else ""
    printed = run(tmp_path / "predict", path, *map(repr, X[0].tolist()), LD_LIBRARY_PATH=folder)
    assert table(printed)[0, 0] == str(model.predict(X)[0])


def test_the_python_predictor_calls_no_allocator(built, path):
    elmcore.save(fitted("nested")[0], path)
    counters = str(built / "tests/libcounters.so")
    code = f"""
        import ctypes, itertools, numpy as np, elmcore
        count = ctypes.CDLL({counters!r}).allocations_so_far
        predictor = elmcore.Predictor.load({str(path)!r})
        def allocations(calls, x, out):
            predictor.scores(x, out=out)  # starts the pool, and sizes the scratch memory
            before = count()
            for _ in itertools.repeat(None, calls):
                predictor.scores(x, out=out)
            return (count() - before) // calls
        for shape in (), (300,), (5000,):
            x, out = np.ones((*shape, 5)), np.empty((*shape, 3))
            print(allocations(200, x, out), allocations(200, x, None) > 0)
    """
    assert run_python(code, LD_PRELOAD=counters, PYTHONMALLOC="malloc").split() == ["0", "True"] * 3


@pytest.fixture(scope="module")
def lib():
    return Library()


def test_the_library_has_no_python_in_it(lib):
    assert lib.version().decode() == elmcore.__version__
    binaries = list(PREFIX.glob("lib*/**/*.so"))
    assert len(binaries) == 1
    assert not any(b"PyObject" in binary.read_bytes() for binary in binaries)


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i8"])
def test_predicting_through_c(dtype, lib, path):
    X, y = problem(elmcore.ELMClassifier())
    frame = pd.DataFrame(X, columns=list("abcdé"))
    model = small(elmcore.ELMClassifier, missing="error").fit(frame, y > 0)
    elmcore.save(model, path)
    predictor, odds = lib.new("predictor_load", bytes(path)), np.empty((len(X), 2))
    assert lib.probabilities(predictor, matrix(X.astype(dtype)), odds) == OK
    assert_allclose(odds, model.predict_proba(frame), atol=1e-9)
    assert [lib.predictor_label(predictor, i) for i in range(-1, 3)] == [
        None,
        b"False",
        b"True",
        None,
    ]
    assert lib.predictor_feature_name(predictor, 4).decode() == "é"
    assert lib.scores(predictor, matrix(X * np.nan), odds) == NOT_FINITE
    for arguments in [
        (None, matrix(X), odds),
        (predictor, None, odds),
        (predictor, matrix(X), None),
    ]:
        assert lib.scores(*arguments) == BAD_ARGUMENT
    lib.predictor_free(predictor)


@pytest.mark.parametrize("opener", ["predictor_load", "learner_load"])
def test_bad_files(opener, lib, path):
    handle = c.c_void_p()
    assert getattr(lib, opener)(bytes(path), c.byref(handle)) == CANNOT_OPEN
    assert lib.last_error().decode() == f"cannot open {path}: No such file or directory"
    elmcore.save(fitted("ELMClassifier")[0], path)
    for fault, file, message in bad_files(path.read_bytes()):
        path.write_bytes(file)
        assert getattr(lib, opener)(bytes(path), c.byref(handle)) == BAD_FILE, fault
        assert message in lib.last_error().decode()
        assert not handle


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_classifier_learns_through_c(dtype, lib, path):
    X, y = problem(elmcore.ELMClassifier())
    model = small(elmcore.HELMClassifier, dtype=dtype).fit(X[:60], y[:60])
    elmcore.save(model, path)
    assert lib.learner_load(bytes(path), c.byref(c.c_void_p())) == BAD_ARGUMENT
    assert b"no online state" in lib.last_error()
    elmcore.save(model.partial_fit(X[:9], y[:9]), path)
    learner, weights = lib.new("learner_load", bytes(path)), X[:, 0] / 50
    for rows, labels, scale, message in [
        (X, y + 1, 1, b"is not a class number from 0 to 2"),
        (X, y / 2, 1, b"is not a class number"),
        (X, y[1:], 1, b"y has 119 rows, but needs 120"),
        (X[:, 1:], y, 1, b"x has 4 columns"),
        (X + np.inf, y, 1, b"x contains infinity"),
        (X, y, -1, b"is negative"),
    ]:
        assert (
            lib.learner_update(learner, matrix(rows), matrix(labels), weights * scale)
            == BAD_ARGUMENT
        )
        assert message in lib.last_error()
    assert lib.learner_update(learner, matrix(X), matrix(y), weights) == OK
    predictor, scores = lib.new("learner_freeze", learner), np.empty((len(X), 3))
    lib.learner_free(learner)
    assert lib.scores(predictor, matrix(X), scores) == OK
    assert_close(scores, output(model.partial_fit(X, y, sample_weight=weights), X), dtype)
    lib.predictor_free(predictor)


@pytest.mark.parametrize("forgetting", [1, 0.999, 0.98, 0.3])
def test_rows_one_by_one_give_the_exact_readout(forgetting, lib, path):
    X, y = problem(elmcore.ELMRegressor(), rows=700)
    X[300:, 2], weights = 50, np.random.default_rng(0).choice([0, 0.5, 4], 700)
    model = small(elmcore.OSELMRegressor, n_warmup=50, forgetting=forgetting, alpha=0.01)
    elmcore.save(model.fit(X[:60], y[:60]), path)
    learner, live, frozen = lib.new("learner_load", bytes(path)), np.empty(700), np.empty(700)
    for rows in np.split(np.arange(60, 700), [1, 2, 18, 50, *range(51, 640)]):
        assert lib.learner_update(learner, matrix(X[rows]), matrix(y[rows]), weights[rows]) == OK
    assert lib.learner_scores(learner, matrix(X), live) == OK
    assert lib.scores(lib.new("learner_freeze", learner), matrix(X), frozen) == OK
    assert lib.learner_save(learner, bytes(path)) == OK
    hidden = np.c_[np.ones(700), last_hidden_layer(model, X)]
    faded = np.r_[np.ones(60), weights[60:]] * forgetting ** np.arange(700.0)[::-1]
    gram = hidden.T * faded @ hidden + np.diag([0] + [0.01] * 40)
    expected = hidden @ np.linalg.solve(gram, hidden.T * faded @ y)
    assert_allclose(frozen, expected, atol=1e-7)
    assert_allclose(elmcore.load(path).predict(X), expected, atol=1e-7)
    assert relative_error(live[-50:], expected[-50:]) < (1e-9 if forgetting == 1 else 0.1)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_learner_from_nothing_goes_on_in_python(classes, lib, path):
    X, y = problem(elmcore.ELMClassifier() if classes else elmcore.ELMRegressor(), rows=900)
    y = y % classes if classes else y  # the fourth class never comes
    given = options(classes=classes, hidden=60, warm_up=200)
    learner, twin = (lib.new("learner_new", 5, 1, given) for _ in range(2))
    for row in range(600):
        assert lib.learner_update(learner, matrix(X[[row]]), matrix(y[[row]]), None) == OK
        assert (
            lib.learner_update(learner, matrix(X[[row]] * np.nan), matrix(y[[row]]), None)
            == BAD_ARGUMENT
        )
        assert lib.learner_work(learner) == OK
    assert lib.learner_update(twin, matrix(X[:600]), matrix(y[:600]), None) == OK
    assert lib.learner_save_with_rows(learner, bytes(path)) == OK
    model, live = elmcore.load(path), np.empty((900, classes or 2))
    assert (model.n_hidden_, model.n_features_in_) == (60, 5)
    if classes:
        assert lib.learner_probabilities(learner, matrix(X), live) == OK
        assert_allclose(live, model.predict_proba(X), atol=1e-9)
    else:
        assert lib.learner_intervals(learner, matrix(X), 0.8, live) == OK
        assert_allclose(live.T, model.predict_interval(X, 0.8), atol=1e-9)
        assert model.predict(X, return_std=True)[1].max() < 0.1
    assert lib.learner_update(twin, matrix(X[600:]), matrix(y[600:]), None) == OK
    expected = output(model.partial_fit(X[600:], y[600:]), X)
    scores = np.empty(expected.shape)
    assert lib.learner_scores(twin, matrix(X), scores) == OK
    assert_allclose(scores, expected, atol=1e-7)
    assert (
        model.score(X, y)
        > seeded(type(model), n_hidden=60, n_warmup=200).fit(X, y).score(X, y) - 0.06
    )
    elmcore.save(model, path)
    assert lib.learner_save(lib.new("learner_load", bytes(path)), bytes(path)) == OK
    assert_allclose(output(elmcore.load(path), X), expected, atol=1e-7)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("classes", [0, 3])
def test_fitting_through_c(classes, dtype, lib, path):
    X, y = problem(elmcore.ELMClassifier() if classes else elmcore.ELMRegressor(), rows=500)
    rows = matrix(X[:300].astype(dtype)), matrix(y[:300]), None
    elm, helm = (
        getattr(elmcore, name + ("Classifier" if classes else "Regressor"))
        for name in ("ELM", "HELM")
    )
    for predictor, twin in (
        (lib.new("fit_elm", *rows, options(classes=classes)), seeded(elm)),
        (
            lib.new("fit_helm", *rows, np.array([8, 8]), 2, options(classes=classes, hidden=200)),
            seeded(helm, layers=(8, 8), n_hidden=200),
        ),
    ):
        assert lib.predictor_save(predictor, bytes(path)) == OK
        twin.fit(X[:300].astype(dtype), y[:300])
        found, expected = (
            np.mean(abs(each.predict(X[300:]) - y[300:]) < 0.05)
            for each in (elmcore.load(path), twin)
        )
        assert found > expected - 0.05 > 0.7


@pytest.mark.parametrize("rows", [500, 1200], ids=["in the warm-up", "after it"])
def test_a_save_from_c_is_private(rows, lib, path):
    X, y = raw_table(rows)
    X["size"] = np.random.default_rng(0).normal(size=rows)
    model = small(elmcore.OSELMClassifier, class_weight={"WarmUp": 2.0})
    elmcore.save(model.fit(X, np.where(y > 2, "WarmUp", '"}')), path, keep_rows=True)
    path.chmod(0o600)

    def held():
        blob = path.read_bytes()
        return sum(each.tobytes() in blob for each in X["size"].to_numpy())

    assert held() >= 500
    learner = lib.new("learner_load", bytes(path))
    assert lib.learner_save(learner, bytes(path)) == OK
    assert held() <= 3
    assert b"row 0/" not in path.read_bytes()
    assert path.stat().st_mode & 0o777 == 0o600
    loaded = elmcore.load(path)
    assert loaded.class_weight == {"WarmUp": 2.0}
    assert_allclose(output(loaded, X), output(model, X), atol=1e-4)
    loaded.partial_fit(X, loaded.predict(X))
    assert lib.learner_save_with_rows(learner, bytes(path)) == OK
    assert held() >= 500
    lib.learner_free(learner)


def test_a_default_learner_takes_a_linear_path_into_python(lib, path):
    rng = np.random.default_rng(0)
    X = 30 * rng.normal(size=(400, 1)) + 0.3 * rng.normal(size=(400, 5))
    y, learner = X[:, 0] - X[:, 1], lib.new("learner_new", 5, 1, options(warm_up=200))
    assert lib.learner_update(learner, matrix(X[:300]), matrix(y[:300]), None) == OK
    assert lib.learner_save(learner, bytes(path)) == OK
    model = elmcore.load(path).partial_fit(X[300:350], y[300:350])
    assert (model.n_hidden_, model.n_linear_) == (500, 5)
    assert model.score(X[350:], y[350:]) > 0.9999
    lib.learner_free(learner)


def test_bad_arguments_of_training(lib):
    x, y, handle = matrix(np.eye(3)), matrix(np.arange(3)), c.byref(c.c_void_p())
    for name, arguments, message in [
        ("learner_new", (0, 1, None), b"inputs must be"),
        ("learner_new", (3, 2, options(classes=2)), b"targets must be 1"),
        ("learner_new", (3, 1, options(forgetting=1.5)), b"forgetting must be"),
        ("learner_new", (3, 1, options(activation=b"exp")), b"no activation 'exp'"),
        ("fit_elm", (x, y, None, options(classes=2)), b"not a class number"),
        ("fit_elm", (x, y, None, options(alpha=np.nan)), b"alpha is"),
        ("fit_elm", (x, y, np.zeros(3), None), b"all weights are zero"),
        ("fit_elm", (matrix(np.eye(3) * np.nan), y, None, None), b"NaN"),
        ("fit_helm", (x, y, None, None, 2, None), b"layers is null"),
        ("fit_helm", (x, matrix(np.arange(2)), None, None, 0, None), b"y has 2 rows"),
    ]:
        assert getattr(lib, name)(*arguments, handle) == BAD_ARGUMENT, name
        assert message in lib.last_error()
    assert lib.learner_new(3, 1, options(hidden=10**9), handle) == OUT_OF_MEMORY


@pytest.mark.parametrize("labels", [1, 2])
def test_probabilities_follow_the_stream_through_c(labels, lib, path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = (X[:, :labels] + rng.logistic(size=(3000, labels)) * 0.4 > 2).astype(float)
    head = small(elmcore.OSELMClassifier)
    model = make_pipeline(StandardScaler(), head).fit(X[:1100], y[:1100].squeeze())
    elmcore.save(model, path, keep_rows=True)
    # The library gives probabilities only where a row has one class.
    answer = model.predict_proba if labels == 1 else model.decision_function
    learner, before = lib.new("learner_load", bytes(path)), answer(X)
    targets = y[1100:] if labels == 1 else 2 * y[1100:] - 1
    assert lib.learner_update(learner, matrix(X[1100:]), matrix(targets), np.ones(1900)) == OK
    predictor, odds = lib.new("learner_freeze", learner), np.empty((len(X), 2))
    lib.learner_free(learner)
    assert (lib.probabilities if labels == 1 else lib.scores)(predictor, matrix(X), odds) == OK
    lib.predictor_free(predictor)
    head.partial_fit(model[0].transform(X[1100:]), y[1100:].squeeze())
    assert_allclose(odds, answer(X), atol=1e-6)
    assert abs(odds - before).max() > 0.01


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_solvers_through_c(dtype, lib):
    rng = np.random.default_rng(0)
    A, B, weights = *(rng.normal(size=(50, n)).astype(dtype) for n in (7, 2)), rng.random(50)
    a, b, x, inverse = matrix(A), matrix(B), np.empty((7, 2)), np.empty((7, 50))
    expected = np.linalg.solve(A.T * weights @ A + 0.5 * np.eye(7), A.T * weights @ B)
    assert lib.ridge(a, b, 0.5, weights, x) == OK
    assert_close(x, expected, dtype)
    assert lib.pinv(a, 0.0, inverse) == OK
    assert_close(inverse, np.linalg.pinv(A), dtype)
    assert lib.fista(a, b, np.array([3.0, 0, 0, 0]), None, x, None) == OK
    gradient = A.T @ (B - A @ x)
    assert 0 < np.count_nonzero(x) < x.size
    assert_allclose(gradient, np.where(x, 3 * np.sign(x), gradient.clip(-3, 3)), atol=1e-3)

    solver = lib.new("online_ridge_new", 7, 2, 0.5, 1.0)
    assert lib.online_ridge_update(solver, a, b, weights) == OK
    assert lib.online_ridge_update(solver, matrix(A * np.nan), b, None) == BAD_ARGUMENT
    assert lib.online_ridge_update(solver, b, a, None) == BAD_ARGUMENT
    assert lib.online_ridge_solve(solver, x) == OK
    assert_close(x, expected, "f8")
    lib.online_ridge_free(solver)


def test_bad_arguments_of_solvers(lib):
    a, x, handle = matrix(np.eye(2)), np.empty(4), c.byref(c.c_void_p())
    for name, arguments, status, message in [
        ("ridge", (None, a, 1.0, None, x), BAD_ARGUMENT, b"A is null"),
        ("ridge", (a, matrix(x), 1.0, None, x), BAD_ARGUMENT, b"differ in rows"),
        ("ridge", (a, a, np.nan, None, x), BAD_ARGUMENT, b"alpha must be"),
        ("ridge", (a, a, 1.0, np.zeros(2), x), BAD_ARGUMENT, b"all weights are zero"),
        ("pinv", (matrix(np.full((2, 2), np.inf)), 0.0, x), BAD_ARGUMENT, b"contains infinity"),
        ("pinv", (matrix(np.eye(2) * 1e-310), 0.0, x), OVERFLOW, b""),
        ("pinv", (c.byref(Matrix(x.ctypes.data, 9, 2, 2)), 0.0, x), BAD_ARGUMENT, b"unknown type"),
        ("fista", (a, a, -np.ones(4), None, x, None), BAD_ARGUMENT, b"must be at least 0"),
        ("online_ridge_new", (2, 1, 0.0, 1.0, handle), BAD_ARGUMENT, b"alpha must lie"),
        ("online_ridge_new", (10**9, 1, 1.0, 1.0, handle), OUT_OF_MEMORY, b"of memory"),
        ("set_threads", (0,), BAD_ARGUMENT, b"at least 1"),
    ]:
        assert getattr(lib, name)(*arguments) == status, (name, lib.last_error())
        assert message in lib.last_error()


def test_raw_rows_through_c(lib, path):
    X, y = raw_table()
    model = small(elmcore.OSELMRegressor, n_warmup=300, dtype="f8").fit(X, y)
    elmcore.save(model, path)
    new, new_y = raw_table(20, seed=1)
    new["id"] = None  # in Python, new categories would take the places that a stream leaves
    predictor, bad = lib.new("predictor_load", bytes(path)), np.empty(1, np.int64)

    def read(cells, row):
        return lib.read_row(predictor, (c.c_char_p * len(cells))(*cells), len(cells), row, bad)

    rows, scores = np.empty(new.shape), np.empty(20)
    for line, row in zip(new.to_csv(index=False, header=False).splitlines(), rows, strict=True):
        cells = [cell or None for cell in line.encode().split(b",")]
        assert (read(cells, row), bad[0]) == (OK, -1)
    assert lib.scores(predictor, matrix(rows), scores) == OK
    assert_allclose(scores, model.predict(new), atol=1e-9)
    learner = lib.new("learner_load", bytes(path))
    assert lib.learner_update(learner, matrix(rows), matrix(new_y[:, None]), None) == OK
    assert lib.scores(lib.new("learner_freeze", learner), matrix(rows), scores) == OK
    assert_allclose(scores, model.partial_fit(new, new_y).predict(new), atol=1e-7)
    assert read([*cells[:2], b"nowhere", *cells[3:]], rows[0]) == OK
    assert rows[0, 2] == -1
    assert (read([*cells[:5], b"1,500", b""], rows[0]), bad[0]) == (BAD_ARGUMENT, 5)
    assert (read(cells[:3], rows[0]), bad[0]) == (BAD_ARGUMENT, -1)

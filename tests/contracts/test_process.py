"""Instruction sets, threads, signals, fork and imports."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import joblib
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import elmcore
from elmcore._elmcore import USABLE_SETS
from subjects import SUBJECTS, for_each, is_estimator, names, new, takes_rows
from support import (
    ESTIMATORS,
    KERNELS,
    in_child,
    linux_only,
    posix_only,
    problem,
    run_python,
    small,
)

TUNED = elmcore.ELMRegressor, elmcore.HELMClassifier, elmcore.DPELMClassifier


def results(dtype):
    """Work large enough to be split among threads, through every solver and model."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1900, 6)) @ rng.normal(size=(6, 130)) + rng.normal(size=(1900, 130))
    X, y = X.astype(dtype), (np.sin(X[:, 0] / 3) + X[:, 1] / 5).astype(dtype)
    wide = new("ELMRegressor").settle().widen(1600 if dtype == "f4" else 400)
    found = {
        "singular": elmcore.solvers.pinv(np.c_[X, X[:, :5]]),
        "many targets": elmcore.solvers.fista(X, X[:, :50], 500.0).x,
        "wide": wide.fit(X, y).answer(X),
    }
    for name in names(takes_rows):
        subject = new(name).set(n_hidden=150, max_iter=5)
        rows = slice(600 if subject.kind in KERNELS else 1100)
        labels = is_estimator(subject) and is_classifier(subject.model)
        if subject.kind not in TUNED:
            subject.settle().set(gamma=0.05)
        found[name] = subject.fit(X[rows], y[rows] > 0 if labels else y[rows]).answer(X)
    return found


usual_results = cache(results)


@pytest.mark.each_isa
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_thread_counts_agree_bit_for_bit(dtype):
    expected = usual_results(dtype)
    for threads in (1, 3):
        with threadpoolctl.threadpool_limits({"_elmcore": threads}):
            assert elmcore._elmcore.thread_count() == threads
            for name, values in results(dtype).items():
                assert_array_equal(values, expected[name], err_msg=name)


@pytest.mark.parametrize("isa", USABLE_SETS[:-1])
def test_instruction_sets_agree_to_rounding(isa, tmp_path):
    code = f"""
        import pickle, sys
        sys.path[:] = {sys.path!r}
        import elmcore, test_process
        elmcore.show_config()
        with open({str(tmp_path / "results")!r}, "wb") as file:
            pickle.dump({{dtype: test_process.results(dtype) for dtype in ("f4", "f8")}}, file)
    """
    assert f"instruction set: {isa} " in run_python(code, ELMCORE_ISA=isa)
    found = pickle.loads((tmp_path / "results").read_bytes())
    for dtype, bound in (("f4", 1e-3), ("f8", 1e-7)):
        for name, values in usual_results(dtype).items():
            size = np.abs(values).max() * (3 if name.startswith("Kernel") else 1)  # weights cancel
            own = 1e-3 if name == "ImageClassifier" else bound  # which learns filters in float32
            assert_allclose(found[dtype][name], values, rtol=0, atol=own * size, err_msg=name)


def test_an_unknown_instruction_set_is_named():
    with pytest.raises(AssertionError, match="ELMCORE_ISA must be one of baseline, avx2, avx512"):
        run_python("import elmcore", ELMCORE_ISA="sse9")


def test_solvers_load_no_heavy_package():
    code = """
        import sys, elmcore
        elmcore.solvers.ridge([[1.0]], [1.0], 1.0)
        elmcore.solvers.OnlineRidge(1, 1, 1.0).update([1.0], 1.0).x
        print(sorted({"scipy", "sklearn", "pandas", "threadpoolctl", "tqdm"} & sys.modules.keys()))
    """
    assert run_python(code) == "[]"


def test_thread_limits(capsys):
    with threadpoolctl.threadpool_limits(1):
        elmcore.show_config()
    assert "threads:         1\n" in capsys.readouterr().out
    code = "import elmcore; print(elmcore._elmcore.thread_count())"
    assert run_python(code, OMP_NUM_THREADS="1") == "1"
    assert int(run_python(code, OMP_NUM_THREADS="9999")) <= os.cpu_count()


@pytest.mark.parametrize("order", ["elmcore, threadpoolctl", "threadpoolctl, elmcore"])
def test_thread_limits_in_either_order_of_import(order):
    code = f"import {order}; threadpoolctl.threadpool_limits(5); elmcore.show_config()"
    assert "threads:         5\n" in run_python(code)


@linux_only
def test_cpu_affinity():
    code = """
        import os, elmcore
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(elmcore._elmcore.thread_count())
    """
    assert run_python(code) == "1"


def fitted_answer(name):
    subject = new(name).settle().set(n_hidden=150, max_iter=2)
    X, y = subject.problem(*((700, 0, (100,)) if subject.takes_rows else (30,)))
    return subject.fit(X, y).answer(X)


def answers_before_and_after_fork():
    expected, done = [*map(fitted_answer, SUBJECTS)], threading.Event()

    def keep_the_pool_busy():
        while not done.is_set():
            fitted_answer("ELMRegressor")

    threading.Thread(target=keep_the_pool_busy).start()
    try:
        with multiprocessing.get_context("fork").Pool(2) as pool:
            done.set()
            return expected, pool.map_async(fitted_answer, SUBJECTS).get(100)
    finally:
        done.set()


@posix_only
def test_fork_after_and_during_fits():
    for name, before, after in zip(SUBJECTS, *in_child(answers_before_and_after_fork), strict=True):
        assert_array_equal(after, before, err_msg=name)


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_a_search_in_two_processes_takes_no_more_threads_than_cores():
    models = [new(name).settle().model for name in names(takes_rows) if is_estimator(new(name))]
    search = GridSearchCV(
        Pipeline([("model", models[0])]),
        {"model": models},
        scoring=lambda *_: elmcore._elmcore.thread_count(),
        cv=2,
        n_jobs=2,
        refit=False,
        error_score="raise",
    )
    threads = search.fit(*problem(elmcore.ELMClassifier())).cv_results_["mean_test_score"]
    assert 2 * threads.max() <= joblib.cpu_count()


def seconds_to_stop(work, delay):
    """From a signal, which Python handles as it does Ctrl-C, to the KeyboardInterrupt."""
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, delay)
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
    return time.monotonic() - start - delay


@cache
def overlapping_rows(rows, sample):
    """Distinct samples that take no memory."""
    size = int(np.prod(sample))
    numbers = np.random.default_rng(0).normal(size=rows + size - 1)
    return np.lib.stride_tricks.sliding_window_view(numbers, size).reshape(rows, *sample)


@posix_only
@for_each(lambda subject: subject.kind is not elmcore.vision.Tracker)  # a frame takes milliseconds
def test_ctrl_c(name):
    subject = new(name)
    X, y = subject.problem(30)
    before = subject.fit(X, y).answer(X)
    rows = 12_000 if subject.kind in KERNELS or subject.kind is elmcore.solvers.pinv else 900_000
    many = overlapping_rows(rows, (4000,) if subject.takes_rows else subject.sample)
    assert seconds_to_stop(lambda: subject.fit(many, np.arange(rows) % 3), 0.15) < 1
    assert_array_equal(subject.answer(X), before)


@posix_only
@pytest.mark.parametrize(
    "work",
    [
        "model.set_params(n_hidden=6000).fit(X, y)",
        "elmcore.solvers.fista(X[:400], X[:400], 1e-3, tol=0, max_iter=10**9)",
        "elmcore.SDAEDPELMRegressor(max_iter=10**6).fit(X[:2000], X[:2000, 0])",
        "model.partial_fit(overlapping_rows(2_000_000, (300,)), np.zeros(2_000_000))",
        "elmcore.solvers.OnlineRidge(3000, 1, 1).update(overlapping_rows(60000, (3000,)), y)",
        "elmcore.solvers.pinv(np.tile(X[:3000], 10))",
    ],
)
def test_ctrl_c_deep_in_the_work(work):
    X = overlapping_rows(60_000, (300,))
    model = elmcore.HELMRegressor(n_hidden=20).fit(X[:50], X[:50, 0])
    before, variables = model.predict(X[:5]), {"model": model, "X": X, "y": X[:, 0]}
    assert seconds_to_stop(lambda: eval(work, globals(), variables), 0.7) < 1
    assert_array_equal(model.predict(X[:5]), before)


@for_each(is_estimator)
def test_threads_that_predict_during_fits_see_one_model_or_the_other(name):
    subject = new(name).settle().set(max_iter=2)
    X, y = subject.problem(30)
    lessons = [(X, y), (X[::-1] ** 2, y % 2 + 7)]

    def answers():
        labels = subject.model.predict(X[:9]) if is_classifier(subject.model) else np.empty(0)
        return {subject.answer(X[:9]).tobytes(), labels.tobytes()}

    allowed = set().union(*(subject.fit(*lesson) and answers() for lesson in lessons))
    with ThreadPoolExecutor(2) as pool:
        fitting = pool.submit(lambda: [subject.fit(*lessons[i % 2]) for i in range(8)])

        def watch():
            while not fitting.done():
                assert answers() <= allowed

        for job in pool.submit(watch), fitting:
            job.result()


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_progress_bars(kind, capsys):
    X, y = problem(kind())
    small(kind).fit(X, y)
    assert capsys.readouterr() == ("", "")
    small(kind, verbose=True).fit(X, y)
    lines = capsys.readouterr().err.strip().split("\n")
    assert all("100%" in line.split("\r")[-1] for line in lines)


@posix_only
@pytest.mark.parametrize("kind", [elmcore.DPELMClassifier, elmcore.ELMClassifier])
def test_ctrl_c_with_thousands_of_classes(kind):
    X, y = overlapping_rows(6000, (10,)), np.arange(6000) % 3000
    assert seconds_to_stop(lambda: kind().fit(X, y), 1) < 1

"""What a job holds, what it leaves behind, and what happens when memory is short."""

import ctypes
import gc
import os
import pickle
import platform
import re
import sys
import time

import numpy as np
import pytest

import elmcore
from subjects import AS_SOLVERS, SUBJECTS, for_each, is_estimator, new, takes_rows
from support import KERNELS, in_child, linux_only, process_bytes

pytestmark = linux_only

CAPS = {"RLIMIT_AS": "VmSize", "RLIMIT_DATA": "VmData"}
MIB = 2**20
LEAKED_BYTES = 1024  # malloc takes at least 32 at a time


def leave_room(mebibytes, cap="RLIMIT_AS"):
    import resource

    limit = process_bytes(CAPS[cap]) + mebibytes * MIB
    resource.setrlimit(getattr(resource, cap), (limit, limit))


def fit_under_a_cap(name, cap):
    subject = new(name).settle()
    X, y = subject.problem(30)
    before = pickle.dumps(subject.fit(X, y).widen(12_000))
    rows, cols = 12_000, 12_000 if subject.kind in AS_SOLVERS else 4000
    large = np.broadcast_to(np.arange(cols, dtype="f8"), (rows, cols))
    ballast = np.empty(4000 * MIB, "u1")  # so the job is below the cap, and above what is left
    leave_room(200, cap)
    start = time.process_time()
    with pytest.raises(MemoryError) as caught:
        subject.fit(large, np.arange(rows) % 3)
    seconds = time.process_time() - start
    assert pickle.dumps(subject) == before
    assert np.isfinite(new(name).fit(X, y).answer(X)).all()
    return str(caught.value), seconds, len(ballast)


# The fit of filters or convolutions needs little.
@for_each(lambda each: takes_rows(each) and not re.search("Fields|Convol", each.kind.__name__))
@pytest.mark.parametrize("cap", CAPS)
def test_a_job_beyond_a_cap_is_refused_at_once_with_its_need(name, cap):
    message, seconds, _ = in_child(fit_under_a_cap, name, cap)
    left = re.search(r"needs [\d.]+ [MG]iB of memory, but only ([\d.]+) MiB is available", message)
    assert float(left[1]) <= 200
    assert seconds < 2


def solve_for_many_targets(solver):
    A = np.random.default_rng(0).random((2000, 2000), dtype="f4")  # its Gram matrix takes 15 MiB
    leave_room(150)
    with pytest.raises(MemoryError, match=r"(A|A and B) needs 289\.9 MiB"):
        solver(A, 1) if solver is elmcore.solvers.pinv else solver(A, A, 1)


@pytest.mark.parametrize("solver", [elmcore.solvers.ridge, elmcore.solvers.pinv])
def test_the_need_counts_the_targets(solver):
    in_child(solve_for_many_targets, solver)


@for_each(lambda subject: is_estimator(subject) and subject.kind not in KERNELS + AS_SOLVERS)
def test_ten_million_nodes(name):
    subject = new(name).set(n_hidden=10**7, n_filters=10**7, n_features=10**7)
    if subject.kind in (elmcore.SDAE, elmcore.RandomFeatures):  # these have no normal equations
        subject.widen(10**7).sample = (50_000,)
    message = r"needs [\d.]+ TiB|too many features"
    if subject.kind is elmcore.RandomConvolutions:
        message = "n_features must be at most"
    with pytest.raises((MemoryError, ValueError), match=message):
        subject.fit(*subject.problem(20))


def growth_of_the_peak(name, rows, nodes):
    subject = new(name).settle().set(n_hidden=nodes, max_iter=1, n_warmup=100)
    X = np.random.default_rng(0).random((rows, 4), dtype="f4")
    before = process_bytes("VmHWM")
    subject.fit(X, X[:, 0]).answer(X)
    return process_bytes("VmHWM") - before


@for_each(lambda subject: "Regressor" in subject.kind.__name__ and subject.kind not in KERNELS)
def test_the_hidden_layer_is_never_held(name):
    assert in_child(growth_of_the_peak, name, 400_000, 150) < 0.25 * 400_000 * 150 * 4


class MallocInfo(ctypes.Structure):
    _fields_ = [(f"field{number}", ctypes.c_size_t) for number in range(10)]


def held():
    """Bytes from malloc, Python's own blocks, open files and threads."""
    gc.collect()
    sys._clear_type_cache()
    ask = ctypes.CDLL(None).mallinfo2
    ask.restype = MallocInfo
    info, folders = ask(), ("/proc/self/fd", "/proc/self/task")
    in_use = info.field4 + info.field7  # mapped, and on the heap
    return np.array([in_use, sys.getallocatedblocks(), *(len(os.listdir(f)) for f in folders)])


def left_by_rounds(name, rounds, folder):
    subject = new(name).settle().set(n_hidden=8, layers=(3,), max_iter=1, missing="error")
    X, y = subject.problem(14)
    bad = X * np.nan

    def work(count):
        for number in range(count):
            subject.fit(X, y).answer(X)
            if number % 10 > 0:
                continue
            with pytest.raises(ValueError, match="NaN"):
                subject.fit(bad, y)
            if is_estimator(subject) and subject.takes_rows:
                if hasattr(subject.model, "partial_fit"):
                    subject.model.partial_fit(X, y)
                elmcore.save(subject.model, folder / "model.elm")
                elmcore.load(folder / "model.elm")
                elmcore.Predictor.load(folder / "model.elm").scores(X)
        return held()

    # malloc's caches count as in use, and may fill for a while. Only a leak grows in every part.
    marks = [work(30), work(rounds // 3), work(rounds // 3)]
    for _ in range(6):
        marks.append(work(rounds // 3))
        if (least := np.diff(marks, axis=0).min(axis=0))[0] < LEAKED_BYTES:
            break
    return least


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's account of malloc")
@for_each()
@pytest.mark.parametrize("in_all", [10_000, pytest.param(0, marks=pytest.mark.huge, id="each")])
def test_ten_thousand_fits_and_predictions_leak_nothing(name, in_all, tmp_path):
    rounds = in_all // (len(SUBJECTS) - 2) + 3 if in_all else 10_002
    if name in ("Detector", "Tracker"):  # a fit takes a hundred times as long
        rounds //= 20
    in_bytes, blocks, files, threads = in_child(left_by_rounds, name, rounds, tmp_path)
    assert in_bytes < LEAKED_BYTES
    assert blocks < 8
    assert files == threads == 0

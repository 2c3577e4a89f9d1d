"""Shutdown, fork and other people's locks, each in a process of its own."""

from support import posix_only, run_python

START = """
import os, pickle, signal, threading, time, warnings
import numpy as np, elmcore
X = np.random.default_rng(0).normal(size=(3000, 6))
model = elmcore.OSELMRegressor(100, n_warmup=50).fit(X, X[:, 0])
def forever(work):
    def loop():
        while True:
            work()
    threading.Thread(target=loop, daemon=True).start()
"""


def test_a_program_may_end_while_its_daemon_threads_work():
    run_python(
        START
        + """
from elmcore._data.blocks import Blocks
predictor = elmcore.freeze(model)
forever(lambda: model.predict(X))
forever(lambda: model.predict(Blocks(X)))
forever(lambda: predictor.predict(X))
forever(lambda: model.partial_fit(X[:9], X[:9, 0]))
forever(lambda: elmcore.solvers.ridge(X, X, 1))
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
slow = Slow()
time.sleep(0.2)
"""
    )


@posix_only
def test_a_child_that_is_forked_during_updates_has_a_whole_model():
    printed = run_python(
        START
        + """
warnings.simplefilter("ignore", DeprecationWarning)
solver = elmcore.solvers.OnlineRidge(6, 1, 1e-9).update(X, X[:, 0])
forever(lambda: (model.partial_fit(X[:9], X[:9, 0]), model.partial_fit(X, X[:, 0])))
forever(lambda: solver.update(X, X[:, 0]))
for _ in range(10):
    time.sleep(0.01)
    if os.fork() == 0:
        signal.alarm(10)
        model = pickle.loads(pickle.dumps(model)).partial_fit(X[:1], X[:1, 0])
        right = model.score(X, X[:, 0]) > 0.99 and abs(solver.x[0, 0] - 1) < 1e-6
        os._exit(0 if right else 1)
    print(os.wait()[1])
"""
    )
    assert printed.split() == ["0"] * 10


def test_pages_are_loaded_by_the_calling_thread_alone():
    run_python(
        START
        + """
import tempfile, h5py
with tempfile.TemporaryFile() as path, h5py.File(path, "w") as file:
    file["X"] = many = np.tile(X, (60, 1))
    def visit(name, rows):  # with h5py's lock held
        elmcore.ELMRegressor(20).fit(rows, many[:, 0]).predict(rows)
        model.partial_fit(rows, many[:, 0])
    file.visititems(visit)
"""
    )

"""The PyTorch back end against the core: on the CPU everywhere, and on CUDA where there is one."""

import copy
import pickle
import runpy
import signal
import sys
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits

import elmcore
from elmcore import SDAE, ELMClassifier, ELMRegressor, HELMClassifier, HELMRegressor, solvers
from elmcore.vision import ImageClassifier, LocalReceptiveFields, _front
from support import (
    KERNELS,
    LAYOUTS,
    NETWORKS,
    OSELMS,
    ROOT,
    output,
    posix_only,
    problem,
    relative_error,
    run_python,
    small,
)

torch = pytest.importorskip("torch")
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

from elmcore._backends import (  # noqa: E402
    byte_matrix,
    encoder,
    images,
    leave_one_out,
    precision,
    square,
    worker,
)
from elmcore._backends import rows as backend_rows  # noqa: E402
from elmcore._backends import solvers as backend_solvers  # noqa: E402

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
KINDS = [*(kind for kind in NETWORKS if kind not in OSELMS), SDAE]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request, monkeypatch):
    """With small blocks and panels, so that small problems have several."""
    monkeypatch.setattr(square, "_PANEL", 32)
    monkeypatch.setattr(backend_rows, "_MOST_BLOCK_ROWS", 100)
    return torch.device(request.param)


def smooth(model, rows=260, cols=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, cols))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.1 * rng.normal(size=rows)
    X = X * np.logspace(-2, 3, cols) + 50
    return X, np.digitize(y, [-0.4, 0.4]) if hasattr(model, "predict_proba") else y


def both(model, device, *data, **options):
    """The model from the core, and from the device."""
    return clone(model).fit(*data, **options), clone(model).set_params(device=device).fit(
        *data, **options
    )


def assert_agree(host, remote, X, bound=1e-6):
    assert relative_error(output(remote, X), output(host, X)) < bound
    if hasattr(host, "predict_proba"):
        assert_allclose(remote.predict_proba(X), host.predict_proba(X), atol=100 * bound)
    elif hasattr(host, "predict"):
        assert_allclose(remote.predict(X, True)[1], host.predict(X, True)[1], rtol=100 * bound)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("dtype", "bound"), [("f8", 1e-6), ("f4", 3e-3)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_the_cores_model(kind, dtype, bound, weighted, device):
    model = small(kind, dtype=dtype)
    X, y = smooth(model)
    weights = np.random.default_rng(0).integers(0, 4, len(X)) if weighted else None
    X[7] = X[3]
    assert_agree(*both(model, device, X, y, sample_weight=weights), smooth(model, seed=1)[0], bound)


VARIANTS = {
    "more nodes than rows": ELMRegressor(400),
    "growth past the rows": ELMRegressor(max_hidden=800),
    "growth": ELMClassifier(max_hidden=200),
    "pruning": ELMRegressor(100, prune=20),
    "pruning among rules": ELMRegressor(max_hidden=100, prune=20),
    "mixed nodes": ELMRegressor(90, node="mixed", activation=elmcore._elmcore.ACTIVATIONS),
    "rows standardised": ELMClassifier(50, scaling="sample"),
    "no penalty": ELMRegressor(30, alpha=0, gain=1),
    "no penalty, singular": ELMRegressor(30, alpha=0, activation="identity"),
    "receptive fields": HELMRegressor((8, 5), 60, receptive_field=3, encoder_iter=6),
    "unpenalised encoders": elmcore.MLELMRegressor((4, 4, 3), 40, encoder_alpha=0),
    **{name: KERNELS[1](name) for name in ("matern", "linear")},
    **{f"poly {n}": KERNELS[1]("poly", degree=n, alpha=1) for n in (2, 3, 4, 5)},
    "two layers, plain descent": SDAE((9, 4), solver="sgd", gaussian=0.1, max_iter=5),
    "early stopping": SDAE((9,), early_stopping=True, learning_rate=0.2, max_iter=30),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_way_of_training(name, device):
    model = clone(VARIANTS[name])
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    X, y = smooth(model)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    assert_agree(*both(model, device, X, y, sample_weight=weights), smooth(model, seed=1)[0], 1e-5)


@pytest.mark.parametrize("cols", [4, 300], ids=["tall", "wide"])
def test_a_linear_path_with_groups(cols, device):
    X = np.random.default_rng(0).normal(size=(260, cols)).cumsum(axis=1)
    y, model = X[:, -1] + np.sin(X[:, 0]), HELMRegressor(max_hidden=50, random_state=0)
    host, remote = both(model, device, X, y, groups=np.arange(260) % 13)
    assert host.n_linear_ == 1
    assert_agree(host, remote, X + 1, 1e-5)


def test_encoders_of_more_columns_than_a_covariance_is_held_for(device):
    model = HELMClassifier((20, 10), 50, random_state=0)
    X, y = smooth(model, 60, 200)
    assert_agree(*both(model, device, X, y), X, 1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_the_device_does_the_work(kind, device):
    model = small(kind, device=device)
    with FlopCounterMode(display=False) as counter:
        model.fit(*smooth(model))
    assert counter.get_total_flops() > 260 * 40 * 6 * 2
    assert model.get_params()["device"] is device


HELD_AS = {
    **LAYOUTS,
    **{name: lambda X, name=name: X.astype(name) for name in ("u1", "u2", "i8", "f2")},
    "list": np.ndarray.tolist,
    "sparse": scipy.sparse.csr_array,
    "bfloat16": lambda X: torch.tensor(X, dtype=torch.bfloat16),
    "gradient": lambda X: torch.tensor(X.T.copy(), requires_grad=True).T,
}


@pytest.mark.parametrize("name", HELD_AS)
@pytest.mark.parametrize("kind", [ELMRegressor, elmcore.SDAEDPELMClassifier])
def test_rows_as_users_hold_them(kind, name, device):
    model = small(kind, dtype="f8")
    X, y = problem(model)
    given = HELD_AS[name](X)
    if torch.is_tensor(given):
        given = given.to(device)
    remote = clone(model).set_params(device=device).fit(given, torch.tensor(y, device=device))
    assert relative_error(output(remote, given), output(model.fit(X, y), X)) < 1e-6


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in KERNELS][::3])
def test_only_a_sample_of_a_tensor_reaches_the_host(kind, device, monkeypatch):
    monkeypatch.setattr(backend_rows, "_MOST_BLOCK_ROWS", 2**14)
    model = small(kind, device=device)
    if "max_iter" in model.get_params():
        model.set_params(max_iter=1, batch_size=10_000)
    X, y = smooth(model, 200_000, 7)
    copied, to_numpy = [], torch.Tensor.numpy

    def counted(tensor, **options):
        copied.append(len(tensor) if tensor.shape[1:] == (7,) else 0)
        return to_numpy(tensor, **options)

    monkeypatch.setattr(torch.Tensor, "numpy", counted)
    model.fit(torch.tensor(X, device=device), y)
    assert 0 < sum(copied) < len(X) / 3


def wide_layer(nodes, rows, **params):
    model = ELMClassifier(
        nodes, activation="tanh", gain=1, scaling="standard", dtype="f4", random_state=0, **params
    )
    return model, *smooth(model, rows, 20)


def test_a_wide_classifier_minimises_the_hinge_loss(device, monkeypatch):
    monkeypatch.setattr(backend_rows, "_MOST_BLOCK_ROWS", 800)
    model, X, y = wide_layer(3000, 6000)
    host, remote = both(model, device, X, y)
    assert (remote.solver_, remote.loss_) == (host.solver_, host.loss_) == ("iterative", "hinge")
    new = smooth(model, 500, 20, seed=1)[0]
    assert relative_error(output(remote, new), output(host, new)) < 0.03


@pytest.mark.parametrize("grouped", [False, True])
def test_an_iterated_readout_is_the_exact_one_and_goes_on_learning(grouped, device):
    model = HELMClassifier(
        (6,),
        200,
        alpha=3,
        gain=1,
        activation="tanh",
        solver="iterative",
        dtype="f4",
        device=device,
        random_state=0,
    )
    X, y = smooth(model, 1000)
    options = {
        "sample_weight": np.arange(1000) % 3,
        "groups": np.arange(1000) // 9 if grouped else None,
    }
    exact = clone(model).set_params(solver="exact", device="cpu").fit(X, y, **options)
    assert model.fit(X, y, **options).solver_ == "iterative"
    assert relative_error(output(model, X), output(exact, X)) < 0.03
    assert_allclose(model.predict_proba(X), exact.predict_proba(X), atol=0.15)
    more = smooth(model, 300, seed=1)
    assert relative_error(*(output(each.partial_fit(*more), X) for each in (model, exact))) < 0.03


def test_bytes_that_find_no_room_are_made_again(device, monkeypatch):
    model, X, y = wide_layer(100, 1000, alpha=3, solver="iterative", device=device)
    held = output(model.fit(X, y), X)
    monkeypatch.setattr(byte_matrix.ByteMatrix, "_has_room", lambda self: not self._held)
    assert_array_equal(output(model.fit(X, y), X), held)
    assert model.solver_ == "iterative"


def watch(monkeypatch, owner, name):
    """The list to which each call adds its arguments."""
    calls, function = [], getattr(owner, name)

    def watched(*arguments, **options):
        calls.append(arguments)
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, watched)
    return calls


def test_large_trials_run_on_the_device_and_choose_alike(device, monkeypatch):
    monkeypatch.setattr(backend_rows, "_MOST_BLOCK_ROWS", 2000)
    monkeypatch.setattr(square, "_PANEL", 256)
    trials = watch(monkeypatch, leave_one_out.LeaveOneOut, "trace")
    model = HELMRegressor((6,), 400, encoder_iter=8, dtype="f8", random_state=0)
    X, y = smooth(model, 1500)
    X[7] = X[3]
    host, remote = both(model, device, X, y, sample_weight=1 + np.arange(1500) % 3)
    assert len(trials) > 5
    assert_agree(host, remote, X + 0.01, 1e-5)


FIELDS = {
    "plain": LocalReceptiveFields(3, 3, 2),
    "framed": LocalReceptiveFields(4, 4, 2, activation="crelu", stride=2, padding=True),
    "strided": LocalReceptiveFields(2, 3, 3, activation="tanh", stride=3),
}


@pytest.mark.parametrize("name", FIELDS)
def test_filters_on_moved_images(name, device):
    X = np.random.default_rng(0).integers(0, 256, (30, 13, 10, 3), np.uint8)
    fields = clone(FIELDS[name]).set_params(dtype="f8", random_state=0).fit(X)
    moves = [images.Move(), images.Move(1, 0), images.Move(0, 0, True)]
    moved = np.stack([X, X[:, [0, *range(12)]], X[:, :, ::-1]], 1).reshape(-1, 13, 10, 3)
    steps = fields._bank.lowered().steps
    codes = images.ImageCodes(X.reshape(30, -1), (13, 10, 3), moves, steps, np.dtype("f8"), device)
    assert_allclose(codes.whole(None), fields.transform(moved), atol=1e-7)


@pytest.mark.parametrize("held", [True, False])
def test_an_image_classifier(held, device, monkeypatch):
    monkeypatch.setattr(backend_rows, "_MOST_BLOCK_ROWS", 2000)
    if not held:
        monkeypatch.setattr(_front, "_MOST_HELD", 0)
    passes = watch(monkeypatch, images.ImageCodes, "take")
    digits = load_digits()
    X, y = digits.images[:150], digits.target[:150]
    model = ImageClassifier(layers=(4, 8), n_components=20, n_hidden=100, shifts=1, random_state=0)
    host, remote = both(model, device, X, y, sample_weight=np.arange(150) % 3)
    assert max(len(rows) for _, rows in passes) == 5 * (1 + host.mirror_) * len(X)
    new = digits.images[150:400]
    assert relative_error(output(remote, new), output(host, new)) < 0.01


def test_a_memory_map_is_never_copied_whole(device, tmp_path, monkeypatch):
    monkeypatch.setattr(backend_rows, "_MOST_BLOCK_ROWS", 2**14)
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((150_000, 50), "f4"))
    X = np.load(tmp_path / "x.npy", mmap_mode="r")
    model = ELMRegressor(20, alpha=1, gain=1, activation="tanh", scaling="range", device=device)
    tracemalloc.start()
    try:
        model.fit(X, X[:, 0].copy())
        solvers.ridge(X, torch.ones(len(X), device=device), 1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_two_devices_work_at_once_but_never_in_two_precisions():
    inside, rounded, earlier = threading.Event(), threading.Event(), settings()

    def other_fit():
        with worker.working_on(torch.device("cpu", 1)):
            inside.set()
            with precision.float32_products("tf32"):
                rounded.set()

    thread = threading.Thread(target=other_fit)
    with worker.working_on(torch.device("cpu", 0)):
        thread.start()
        assert inside.wait(30)
        assert not rounded.wait(0.1)
        with precision.float32_products(None):  # as while it waits for its device
            assert rounded.wait(30)
        assert torch.backends.cuda.matmul.fp32_precision == "ieee"
    thread.join()
    assert settings() == earlier


def large_sums(device, **params):
    """Enough work for tensor cores."""
    model = ELMRegressor(
        800, activation="tanh", gain=1, scaling="standard", random_state=0, **params
    )
    X, y = smooth(model, 6500, 12)
    exact = clone(model).set_params(dtype="f8").fit(X, y).predict(X)
    return relative_error(model.set_params(device=device, dtype="f4").fit(X, y).predict(X), exact)


@pytest.mark.parametrize(
    ("faults", "tried"),
    [
        ({"tf32": 1e-4}, ["tf32"]),
        ({"tf32": 0.1}, ["tf32", "float32"]),
        ({"tf32": -0.1}, ["tf32", "float32"]),
        ({"tf32": -0.1, "float32": -0.1}, ["tf32", "float32", "float64"]),
    ],
)
def test_rounded_sums_are_refined_or_taken_again(faults, tried, device, monkeypatch):
    monkeypatch.setattr(square, "_PANEL", 256)
    monkeypatch.setattr(backend_rows, "_MOST_BLOCK_ROWS", 4000)
    runs, seen, add_lower, factor = [], [], square.add_lower, square.Square.factor

    def watched(sums, a, *rest, **options):
        if torch.backends.cuda.matmul.fp32_precision == "tf32":
            runs.append(len(a))
        add_lower(sums, a, *rest, **options)

    def spoilt(self, *arguments):
        seen.append("tf32" if runs else str(self._dtype).removeprefix("torch."))
        assert max(runs, default=0) <= 1024
        runs.clear()
        self._sums.diagonal().mul_(1 + faults.get(seen[-1], 0))
        return factor(self, *arguments)

    monkeypatch.setattr(square, "add_lower", watched)
    monkeypatch.setattr(square.Square, "factor", spoilt)
    assert large_sums(device, alpha=0.5) < 1e-3
    assert seen == tried


def settings():
    matmuls = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
    return (
        *(each.fp32_precision for each in matmuls),
        torch.get_float32_matmul_precision(),
        torch.is_grad_enabled(),
        torch.get_rng_state().tolist(),
    )


@pytest.mark.parametrize("own", ["highest", "medium"])
def test_the_users_settings_neither_matter_nor_change(own, device):
    model = small(HELMClassifier, device=device, dtype="f4")
    X, y = smooth(model)
    expected = model.fit(X, y).decision_function(X)
    torch.set_float32_matmul_precision(own)
    try:
        before = settings()
        with torch.autocast(device.type), torch.inference_mode():
            assert_array_equal(model.fit(X, y).decision_function(X), expected)
        with pytest.raises(ValueError, match="NaN at row 130, column 2"):
            model.set_params(missing="error").fit(np.where(X[130, 2] == X, np.nan, X), y)
        assert settings() == before
    finally:
        torch.set_float32_matmul_precision("highest")


def test_the_model_needs_neither_the_device_nor_pytorch(device, tmp_path):
    X, y = smooth(HELMClassifier())
    host, remote = both(small(elmcore.SDAEDPELMClassifier, resumable=True), device, X, y)
    elmcore.save(remote, tmp_path / "model.elm")
    (tmp_path / "pickle").write_bytes(pickle.dumps((remote, X, y)))
    code = f"""
        import pickle, sys, elmcore
        class NoTorch:
            def find_spec(name, *_):
                if name == "torch":
                    raise ModuleNotFoundError(name, name=name)
        sys.meta_path.insert(0, NoTorch)
        model, X, y = pickle.load(open({str(tmp_path / "pickle")!r}, "rb"))
        loaded = elmcore.load({str(tmp_path / "model.elm")!r})
        print(*elmcore.freeze(model).predict(X), *loaded.partial_fit(X, y).predict(X))
        try:
            loaded.set_params(device="cuda").fit(X, y)
        except ImportError as error:
            print(error)
    """
    labels, message = run_python(code).splitlines()
    assert labels.split() == [*map(str, [*host.predict(X), *host.partial_fit(X, y).predict(X)])]
    assert "needs PyTorch; install elmcore's extra [gpu]" in message


@pytest.mark.parametrize("rows", [30, 260])
@pytest.mark.parametrize("kind", [HELMRegressor, SDAE])
def test_it_goes_on_learning(kind, rows, device):
    X, y = smooth(kind(), rows)
    more = smooth(kind(), seed=2)
    assert_agree(*(each.partial_fit(*more) for each in both(small(kind), device, X, y)), X)


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"device": "cuda:99"}, ValueError, "device='cuda:99' is not available.*device='cpu'"),
        ({"device": "cuda:x"}, ValueError, "device='cuda:x' is not valid"),
        ({"device": "gpu"}, ValueError, "device must be"),
        ({"device": torch.device("meta")}, ValueError, "device must be"),
        ({"device": None}, TypeError, "device must be"),
        ({"n_hidden": 900_000}, MemoryError, "n_hidden=900000 needs .* is available"),
    ],
)
def test_what_cannot_run_is_refused(params, error, message, device):
    X, y = smooth(ELMClassifier())
    model = small(ELMClassifier, device=device).fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(error, match=message):
        model.set_params(**params).fit(np.tile(X, (3000, 1)), np.tile(y, 3000))
    assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize("stop", ["memory", pytest.param("Ctrl-C", marks=posix_only)])
def test_a_fit_that_is_stopped_leaves_the_model(stop, device, monkeypatch):
    X, y = smooth(ELMClassifier())
    model = small(ELMClassifier, device=device).fit(X, y)
    before, earlier = copy.copy(model), settings()

    def fail(*_, **__):
        if stop == "memory":
            raise torch.OutOfMemoryError("CUDA out of memory")
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(square, "add_lower", fail)
    with pytest.raises(MemoryError if stop == "memory" else KeyboardInterrupt):
        model.fit(X[:200], y[:200])
    assert_array_equal(model.decision_function(X), before.decision_function(X))
    assert settings() == earlier


def test_progress(device, capsys):
    small(ELMClassifier, device=device, verbose=True).fit(*smooth(ELMClassifier()))
    shown = capsys.readouterr().err
    assert "normal equations 100%" in shown
    assert "solving          100%" in shown


@needs_cuda
def test_rows_beyond_the_devices_memory():
    model = ELMRegressor(100, alpha=1, gain=1, scaling="range", activation="tanh", random_state=0)
    X = np.random.default_rng(0).random((2_000_000, 256), "f4")
    torch.cuda.empty_cache()
    ballast = torch.empty(
        torch.cuda.mem_get_info()[0] - X.nbytes * 3 // 4, dtype=torch.uint8, device="cuda"
    )
    try:
        assert_agree(*both(model, "cuda", X, X[:, :9].sum(1)), X[:99], 1e-3)
    finally:
        del ballast
        torch.cuda.empty_cache()


def matrices():
    rng = np.random.default_rng(0)
    tall, counts = rng.normal(size=(90, 40)), rng.integers(-3, 4, (30, 4)).astype(float)
    return {
        "tall": tall,
        "wide": tall.T,
        "one column": tall[:, :1],
        "repeated columns": np.c_[counts, counts[:, :2], 0 * counts],
        "repeated rows": np.r_[counts.T, counts.T],
        "a timestamp": np.c_[tall, 1.7e18 + 1e15 * np.arange(90)],
        "mixed units, singular": np.c_[counts, counts] * np.logspace(-4, 4, 8),
        "heavy tails": rng.standard_cauchy((60, 20)),
        "huge": tall * 1e170,
        "zeros": 0 * counts,
    }


@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize("name", matrices())
def test_ridge(name, alpha, device):
    A, rng = matrices()[name], np.random.default_rng(1)
    B, weights = rng.normal(size=(len(A), 2)), rng.integers(0, 3, len(A))
    for options in ({}, {"sample_weight": weights}):
        found = solvers.ridge(
            torch.tensor(A, device=device), torch.tensor(B, device=device), alpha, **options
        )
        assert (found.device.type, found.dtype) == (device.type, torch.float64)
        expected = solvers.ridge(A, B, alpha, **options)
        assert_allclose(A @ found.cpu().numpy(), A @ expected, atol=1e-7)
        assert_allclose(found.cpu(), expected, atol=1e-6 * abs(expected).max())


def test_ridge_of_float32_with_a_list(device):
    A = np.outer([1, 1, -2, 2, -3, -2, 1], [-2, 2, 1, 3]).astype("f4") / 7
    found = solvers.ridge(torch.tensor(A, device=device), [*range(7)], 0, dtype="f4")
    assert found.dtype == torch.float32
    assert_allclose(found.cpu(), np.linalg.lstsq(A, np.arange(7), rcond=1e-5)[0], rtol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "l1", "l2", "with_gram"),
    [
        ((90, 30), 5, 0, True),
        ((90, 30), 0, 2, True),
        ((30, 90), 1e-7, 0, True),
        ((30, 90), 2, 0.5, False),
    ],
)
def test_fista(shape, l1, l2, with_gram, dtype, device, monkeypatch):
    if not with_gram:
        monkeypatch.setattr(backend_solvers, "_COLUMNS_WITH_GRAM", 0)
    rng = np.random.default_rng(0)
    A = (rng.normal(size=shape) * rng.uniform(0.1, 3, shape[1])).astype(dtype)
    B = np.c_[A[:, :3] @ rng.normal(size=(3, 2)), np.zeros(len(A))].astype(dtype)
    a, b = torch.tensor(A, device=device), torch.tensor(B, device=device)
    found, expected = solvers.fista(a, b, l1, l2=l2), solvers.fista(A, B, l1, l2=l2, dtype="f8")
    assert (found.x.device.type, found.x.dtype, found.converged) == (device.type, a.dtype, True)
    assert_allclose(found.x.cpu(), expected.x, atol=1e-5)
    assert found.objective == pytest.approx(expected.objective, rel=1e-5)
    assert solvers.fista(a, b[:, 0], l1, l2=l2, x0=expected.x[:, 0]).n_iter <= 24


def test_fista_stopped_early_has_taken_the_cores_steps(device):
    A, b = matrices()["heavy tails"], np.arange(60.0)
    with pytest.warns(solvers.ConvergenceWarning, match="after 7 iterations"):
        found, expected = (
            solvers.fista(a, b, 3, max_iter=7) for a in (torch.tensor(A, device=device), A)
        )
    assert_allclose(found.x.cpu(), expected.x, rtol=1e-9)


@pytest.mark.parametrize("solve", [solvers.ridge, solvers.fista])
def test_bad_tensors(solve, device):
    a = torch.ones(4, 2, device=device)
    for A, B, error, message in [
        (
            a / torch.arange(2, device=device),
            a,
            ValueError,
            "A contains infinity at row 0, column 0",
        ),
        (a, a * torch.nan, ValueError, "B contains NaN"),
        (a, a[:3], ValueError, "A has 4 rows, but B has 3"),
        (a[0], a, ValueError, "A must be a matrix"),
        (a * 1j, a, TypeError, "A must be a dense tensor"),
        (a.to_sparse(), a, TypeError, "A must be a dense tensor"),
        (a * 1e-30, a * 1e30, OverflowError, "too large for float32"),
    ]:
        with pytest.raises(error, match=message):
            solve(A, B, 0)


def test_the_benchmark_runs(device, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["gpu", "--quick", "--seeds=1", f"--device={device}"])
    runpy.run_path(str(ROOT / "bench" / "networks" / "gpu.py"), run_name="__main__")
    assert "Its accuracy less the CPU's: 0.00" in capsys.readouterr().out


def test_trials_of_a_wide_encoder_are_no_wider_than_the_input(device, monkeypatch):
    calls = watch(monkeypatch, encoder, "iterate")
    model = HELMClassifier((840,), 50, encoder_iter=4, device=device, dtype="f4", random_state=0)
    model.fit(*smooth(model, 120, 300))
    widths = [linear.shape[1] for _, linear, *_ in calls]
    assert set(widths[:-1]) == {300}
    assert widths[-1] == 840

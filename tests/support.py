"""What the test files share."""

import multiprocessing
import os
import re
import runpy
import subprocess
import sys
import textwrap
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from sklearn.base import is_classifier

import elmcore
from elmcore.vision import ImageClassifier, LocalReceptiveFields, ShiftAugmented

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("ELMCORE_DATA", ROOT.parent / "shared" / "data"))

RANDOM_CLASSIFIERS = [elmcore.ELMClassifier, elmcore.HELMClassifier, elmcore.MLELMClassifier]
RANDOM_REGRESSORS = [elmcore.ELMRegressor, elmcore.HELMRegressor, elmcore.MLELMRegressor]
DPELMS = [elmcore.DPELMClassifier, elmcore.DPELMRegressor]
SDAE_DPELMS = [elmcore.SDAEDPELMClassifier, elmcore.SDAEDPELMRegressor]
OSELMS = [elmcore.OSELMClassifier, elmcore.OSELMRegressor]
KERNELS = [elmcore.KernelELMClassifier, elmcore.KernelELMRegressor]

NETWORKS = RANDOM_CLASSIFIERS + RANDOM_REGRESSORS + DPELMS + SDAE_DPELMS + OSELMS + KERNELS
CLASSIFIERS = [kind for kind in NETWORKS if is_classifier(kind())]
REGRESSORS = [kind for kind in NETWORKS if kind not in CLASSIFIERS]
TRANSFORMERS = [elmcore.RandomFeatures, elmcore.ELMAutoencoder, elmcore.SDAE]
ESTIMATORS = NETWORKS + TRANSFORMERS
# To the last three, a row is an image.
ROW_MODELS = [*ESTIMATORS, LocalReceptiveFields, ShiftAugmented, ImageClassifier]

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or POSIX files")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def load_data(name):
    path = DATA / f"{name}.npz"
    if not path.exists():
        pytest.skip(f"the data set {name}.npz is not in {DATA}")
    with np.load(path) as arrays:
        return dict(arrays)


def seeded(kind, **params):
    """A kernel ELM has neither a seed nor a size."""
    params = {"random_state": 0, **params}
    if kind in KERNELS:
        params = {name: params[name] for name in params.keys() - {"random_state", "n_hidden"}}
    return kind(**params)


def small(kind, **params):
    if kind is LocalReceptiveFields:
        return kind(4, 3, 2, image_shape=(1, -1), random_state=0, **params)
    if kind is elmcore.RandomConvolutions:
        return seeded(kind, n_features=40, **params)
    if kind is ShiftAugmented:
        return kind(small(elmcore.ELMClassifier, **params), (), image_shape=(1, -1))
    params = {"n_hidden": 40, **params}
    if kind is ImageClassifier:
        params = {"layers": (3, 4), "image_shape": (1, -1), "dtype": None, **params}
    if kind is elmcore.SDAE:
        params.setdefault("layers", (params.pop("n_hidden"),))
    if kind is elmcore.SDAE or kind in SDAE_DPELMS:
        params = {"layers": (40,), "max_iter": 20, **params}
    return seeded(kind, **params)


def brief(kind, **params):
    """The defaults, but for limits on the time that they take."""
    limits = {"max_hidden": 200, "max_iter": 10}
    own = {name: value for name, value in limits.items() if name in kind().get_params()}
    return seeded(kind, **{**own, **params})


def strict(kind, **params):
    """A small model that refuses gaps."""
    model = small(kind, **params)
    return model.set_params(
        **{key: "error" for key in model.get_params() if key.endswith("missing")}
    )


def problem(model, rows=120, seed=0):
    """Whole numbers, which every dtype holds exactly, and a target that suits the model."""
    X = np.random.default_rng(seed).integers(0, 100, (rows, 5)).astype(float)
    y = np.sin(X[:, 0] / 30) + X[:, 1] / 100
    return X, np.digitize(y, [0.9, 1.3]) if is_classifier(model) else y


def raw_table(rows=400, seed=0):
    """A DataFrame with a column of each kind, and a target that depends on all but the last two."""
    rng = np.random.default_rng(seed)
    days, town = rng.integers(0, 900, rows), rng.integers(0, 30, rows)
    size, member = rng.lognormal(size=rows).round(3), rng.random(rows) < 0.5
    colour = rng.choice(np.array(["red", "grün", "dark blue", None]), rows)
    gap = rng.random(rows) < 0.1
    X = pd.DataFrame(
        {
            "size": np.where(gap, np.nan, size),
            "colour": colour,
            "town": [f"town {number}" for number in town],
            "member": member,
            "day": pd.Timestamp("2021-01-04") + pd.to_timedelta(days, "D"),
            "count": rng.integers(0, 9, rows),
            "id": [f"row {seed}/{number}" for number in range(rows)],
        }
    )
    y = np.where(gap, -1, size > 1) + (colour == "red") + town % 2 + member + (days % 7 >= 5)
    return X, y + rng.normal(0, 0.1, rows)


def output(model, X):
    for method in ("decision_function", "transform", "predict"):
        if hasattr(model, method):
            return getattr(model, method)(X)
    raise AssertionError(model)


def last_hidden_layer(model, X):
    """What the readout sees, in NumPy and float64."""
    functions = {
        "identity": lambda v: v,
        "relu": lambda v: np.maximum(v, 0),
        "sigmoid": lambda v: 0.5 + np.tanh(v / 2) / 2,
        "sine": np.sin,
        "tanh": np.tanh,
    }
    (_, scaling), *layers = model._chain.without_readout().native.steps()
    values = (X - scaling["affine"][0]) * scaling["affine"][1]
    for kind, layer in layers:
        sums = values @ layer["weights"] + layer["bias"]
        if kind == "dense mixed":  # linear nodes come last
            codes = layer["mixed"][0].astype(int)
            name = elmcore._elmcore.ALL_ACTIVATIONS[codes[0]]
            values = np.where(codes == 0, sums, functions[name](sums))
        else:
            values = functions[kind.removeprefix("dense ")](sums)
    return values


def feed(model, X, y, step):
    for i in range(0, len(X), step):
        model.partial_fit(X[i : i + step], y[i : i + step])
    return model


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def cuts_of(rows):
    """A strategy for slices that cover these rows in order, with short runs among them."""
    steps = st.lists(st.integers(1, 3) | st.integers(1, rows), max_size=12)
    edges = steps.map(lambda sizes: np.unique(np.minimum([0, *np.cumsum(sizes), rows], rows)))
    return edges.map(lambda found: [slice(*pair) for pair in pairwise(found.tolist())])


def _unaligned(a):
    copy = np.ndarray(a.shape, a.dtype, bytearray(a.nbytes + 1), offset=1)
    copy[...] = a
    return copy


def _read_only(a):
    copy = a.copy()
    copy.flags.writeable = False
    return copy


def _field_of_records(a):
    records = np.zeros(a.shape, [("flag", "u1"), ("value", a.dtype)])
    records["value"] = a
    return records["value"]


LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "negative": lambda a: np.flip(np.flip(a).copy()),
    "gaps": lambda a: np.repeat(a, 3, axis=-1)[..., ::3],
    "uneven": _field_of_records,
    "unaligned": _unaligned,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "read-only": _read_only,
}


def code_of(page, language):
    """The blocks of one language in a page of the manual."""
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def run_example(name, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


def in_child(function, *arguments):
    """What a function returns in a process of its own, which starts with the slow imports done."""
    context = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
    context.set_forkserver_preload(
        ["elmcore._saving.files", "hypothesis", "pytest", "sklearn.datasets"]
    )
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def process_bytes(field):
    """A size from Linux's account of this process, such as VmHWM for its peak."""
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def run_python(code, **environment):
    """What a new interpreter prints."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()

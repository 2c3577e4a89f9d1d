"""A fitted model of every kind that can be shipped, and a way to take a model file apart."""

import struct
import zlib
from functools import cache

import numpy as np
from sklearn import preprocessing as scalers
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

import elmcore
from elmcore import ELMAutoencoder, ELMClassifier, ELMRegressor, KernelELMRegressor, RandomFeatures
from elmcore.vision import ImageClassifier, LocalReceptiveFields
from support import ESTIMATORS, brief, problem, small

SCALERS = [
    scalers.StandardScaler(),
    scalers.StandardScaler(with_mean=False),
    scalers.StandardScaler(with_std=False),
    scalers.RobustScaler(),
    scalers.RobustScaler(with_centering=False, with_scaling=False),
    scalers.MaxAbsScaler(),
    scalers.MinMaxScaler(),
    scalers.MinMaxScaler((-2, 3), clip=True),
    *(scalers.Normalizer(norm) for norm in ("l1", "l2", "max")),
]

UNFITTED = {
    **{kind.__name__: small(kind) for kind in ESTIMATORS},
    **{name: small(RandomFeatures, activation=name) for name in elmcore._elmcore.ACTIVATIONS},
    **{repr(scaler): make_pipeline(scaler, small(ELMClassifier)) for scaler in SCALERS},
    **{name: small(KernelELMRegressor, kernel=name, alpha=0.01) for name in ("matern", "linear")},
    **{
        f"poly {n}": small(KernelELMRegressor, kernel="poly", degree=n, alpha=1, gamma=0.1)
        for n in (2, 3, 4, 5)
    },
    "rules": ELMClassifier(random_state=0),
    "pruned rules": ELMClassifier(prune=25, random_state=0),
    "a linear path through encoders": brief(elmcore.MLELMRegressor, max_hidden=30),
    "rules that fill": ELMRegressor(missing="fill", random_state=0),
    "filling behind a layer": make_pipeline(
        small(RandomFeatures, missing="fill"), small(ELMRegressor, missing="fill", alpha=0.01)
    ),
    "rbf": small(ELMClassifier, node="rbf", alpha=0.01),
    "mixed": small(
        ELMRegressor, n_hidden=150, node="mixed", activation=("relu", "sine"), alpha=0.1
    ),
    "pruned": small(ELMClassifier, activation=("tanh", "identity", "sigmoid"), prune=11),
    "rbf after a linear layer": make_pipeline(
        small(ELMAutoencoder, n_hidden=6),
        small(ELMRegressor, node="rbf", scaling="range", alpha=0.01),
    ),
    "sample scaling": small(ELMRegressor, scaling="sample"),
    "linear chain": make_pipeline(
        scalers.StandardScaler(),
        small(ELMAutoencoder, n_hidden=6),
        scalers.MinMaxScaler(),
        small(elmcore.OSELMRegressor, scaling="standard"),
    ),
    "nested": Pipeline(
        [
            ("skipped", "passthrough"),
            ("front", make_pipeline(small(elmcore.SDAE), scalers.Normalizer())),
            ("none", None),
            ("head", small(ELMClassifier)),
        ]
    ),
    "two layers": make_pipeline(small(RandomFeatures), small(ELMClassifier, scaling="standard")),
    "filters": make_pipeline(
        LocalReceptiveFields(3, 2, 2, image_shape=(1, 5), random_state=0), small(ELMClassifier)
    ),
    "images": small(ImageClassifier),
    "convolutions": make_pipeline(
        elmcore.RandomConvolutions(20, random_state=0), small(ELMClassifier)
    ),
    "outliers": small(elmcore.OneClassELM),
    "scaler last": make_pipeline(small(RandomFeatures), scalers.StandardScaler()),
}
NAMES = list(UNFITTED)


@cache
def fitted(name, dtype="f8"):
    """The model, which tests must not change, and new rows, some beyond the training range."""
    model = clone(UNFITTED[name])
    X, y = problem(model)
    if name.startswith("rules"):
        X = problem(model, 300)[0]
        y = (X[:, 0] > 40) * (1 + (X[:, 1] < 60))
    return model.fit(X.astype(dtype), y), (problem(model, 61, seed=1)[0] * 1.125 - 5).astype(dtype)


def assert_close(found, expected, dtype, magnified=1, model=None):
    """A classifier's readout magnifies its features' rounding errors by its weights' length."""
    bound = (2e-4 if dtype == "f4" else 1e-9) * np.abs(expected).max()
    if isinstance(model, Pipeline) and isinstance(model[-1], ELMClassifier):
        length = np.linalg.norm(model[-1]._chain.weights()[-1], axis=0).max()
        bound = max(bound, 6 * np.finfo(dtype).eps * length)
    np.testing.assert_allclose(found, expected, rtol=0, atol=magnified * bound)


def entries_of(file):
    """{name: (item size, rows, cols, bytes)}, by docs/format.md alone."""
    magic, version, checksum, size, count = struct.unpack_from("<8s2I2Q", file)
    assert (magic, version) == (b"\x89ELM\r\n\x1a\n", 7)
    assert (size, checksum) == (len(file), zlib.crc32(file[16:]))
    return {
        name.rstrip(b"\0").decode(): (item, rows, cols, file[at : at + item * rows * cols])
        for name, item, rows, cols, at in struct.iter_unpack("<32s4Q", file[32 : 32 + 64 * count])
    }


def sealed(body):
    """A file of all that follows the length."""
    body = struct.pack("<Q", 24 + len(body)) + body
    return b"\x89ELM\r\n\x1a\n" + struct.pack("<2I", 5, zlib.crc32(body)) + body


def file_of(entries):
    directory, payload = struct.pack("<Q", len(entries)), b""
    for name, (*shape, data) in entries.items():
        at = 32 + 64 * len(entries) + len(payload)
        directory += struct.pack("<32s4Q", name.encode(), *shape, at)
        payload += data
    return sealed(directory + payload)


def text(data):
    return 1, 1, len(data), data


def numbers(*values):
    return 8, 1, len(values), np.array(values, "<f8").tobytes()


def bad_files(good):
    """(what is wrong, the file, the message), from the file of a plain ELMClassifier."""
    entries = entries_of(good)
    _, rows, cols, weights = entries["1.weights"]
    listing = struct.pack("<4Q", 1, 1, len(good) - 32, 32)

    def changed(**new):
        return file_of(entries | {name.strip("_").replace("_", "."): new[name] for name in new})

    return [
        ("empty", b"", "it is empty"),
        ("text", b"1,2,3\n" * 20, "not an elmcore model file"),
        ("pickle", b"\x80\x04\x95" + good, "looks like a pickle"),
        ("line ends", good.replace(b"\r\n", b"\n"), "not an elmcore model file"),
        ("half a header", good[:20], "cut short"),
        ("short", good[:-1], "cut short"),
        ("long", good + b"\0", "too long"),
        ("altered", good[:-5] + bytes([good[-5] ^ 1]) + good[-4:], "checksum"),
        ("newer", good[:8] + b"\x08" + good[9:], "version 8, which is newer"),
        ("many entries", sealed(struct.pack("<Q", 2**60) + good[32:]), "directory is larger"),
        ("huge entry", changed(_1_weights=(8, 2**32, 2**32, weights)), "larger than the file"),
        ("wrapping size", changed(_1_weights=(8, 1, 2**61, weights)), "larger than the file"),
        (
            "much sharing",
            sealed(
                struct.pack("<Q", 3)
                + b"".join(name.ljust(32, b"\0") + listing for name in (b"a", b"b", b"c"))
                + good[224:]
            ),
            "larger than the file",
        ),
        ("misfit", changed(_1_weights=(8, cols, rows, weights)), "wrong shape"),
        ("NaN", changed(_1_bias=numbers(*[np.nan] * cols)), "NaN or infinity"),
        ("unknown step", changed(steps=text(b"affine\0dense soft\0")), "unknown kind"),
        (
            "unknown node",
            changed(steps=text(b"affine\0dense mixed\0"), _1_mixed=numbers(*[99] * cols)),
            "node of an unknown kind",
        ),
        ("short radial", changed(_1_radial=numbers(1)), "wrong shape"),
        ("no layer", changed(steps=text(b"affine\0")), "no layer"),
        ("endless", changed(steps=text(b"normalize l2\0" * 2000)), "1000 steps"),
        ("classes", changed(settings=numbers(64, 1e18, 1)), "settings do not fit"),
    ]

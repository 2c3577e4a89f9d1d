import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from elmcore import ELMRegressor, OSELMRegressor, SDAEDPELMRegressor
from support import ESTIMATORS, output, posix_only, run_python, small, strict


def counts(model, density=0.03):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 9, (300, 80)) * (rng.random((300, 80)) < density)
    X[:, 5], X[:, 6], X[7] = 0, X[:, 6] * -1, 0
    y = np.sqrt(X[:, 20:].sum(axis=1))
    return X, y > np.median(y) if is_classifier(model) else y


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("density", [0.03, 0.6])
@pytest.mark.each_isa
def test_it_gives_the_model_of_the_dense_rows(kind, density):
    X, y = counts(kind(), density)
    weights, sparse = np.arange(len(X)) % 4, scipy.sparse.csr_array(X)
    expected = output(small(kind).fit(X, y, sample_weight=weights), X)
    model = small(kind).fit(sparse, y, sample_weight=weights)
    assert_allclose(output(model, sparse), expected, atol=1e-6)
    assert_allclose(output(model, X), expected, atol=1e-6)


@pytest.mark.parametrize("scaling", ["standard", "range", "sample", "common"])
@pytest.mark.parametrize("nodes", [40, 1000], ids=["tall", "wide"])
@pytest.mark.parametrize(("dtype", "bound"), [("f4", 1e-3), ("f8", 1e-9)])
def test_every_scaling_before_mixed_nodes(scaling, nodes, dtype, bound):
    X, y = counts(ELMRegressor())
    X, sparse = X.astype(dtype), scipy.sparse.csr_array(X.astype(dtype))
    model = small(
        ELMRegressor,
        n_hidden=nodes,
        node="mixed",
        activation="tanh",
        gain=1,
        alpha=1,
        scaling=scaling,
    )
    expected = model.fit(X, y).predict(X, return_std=True)
    assert_allclose(model.fit(sparse, y).predict(sparse, return_std=True), expected, atol=bound)
    assert model._chain.native.dtype == dtype


def test_a_full_column_with_a_large_offset_does_not_cancel():
    X, y = counts(ELMRegressor())
    X = np.c_[X, 1e6 + y].astype("f4")
    model = small(ELMRegressor, alpha=1).fit(X, y)
    assert_allclose(model.predict(scipy.sparse.csr_array(X)), model.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "form", ["csc_matrix", "coo_array", "lil_matrix", "dok_array", "bsr_array"]
)
@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f4"])
def test_any_format_and_dtype(form, dtype):
    X, y = counts(ELMRegressor())
    X, model = np.abs(X).astype(dtype), small(ELMRegressor, alpha=1)
    sparse = getattr(scipy.sparse, form)(X)
    assert_allclose(model.fit(sparse, y).predict(sparse), model.fit(X, y).predict(X), atol=1e-4)


def test_unsorted_and_repeated_entries_are_summed_in_a_copy():
    sparse = scipy.sparse.csr_array(([1.0, 2, 3, 0, 4], [2, 0, 2, 1, 1], [0, 3, 4, 5]), (3, 3))
    model = small(ELMRegressor, alpha=1).fit(sparse, [1, 2, 3])
    assert_array_equal(sparse.indices, [2, 0, 2, 1, 1])
    assert_allclose(
        model.predict(sparse), model.fit(sparse.toarray(), [1, 2, 3]).predict(sparse.toarray())
    )


def test_bad_and_empty_matrices():
    X, y = counts(ELMRegressor())
    model = strict(ELMRegressor).fit(X, y)
    assert_allclose(model.predict(scipy.sparse.csr_array((1, 80))), model.predict(X[7:8]))
    spoilt = scipy.sparse.lil_array(X.astype(float))
    spoilt[3, 70] = np.nan
    damaged = scipy.sparse.csr_array(X)
    damaged.indices[0] = 80
    for bad, message in [
        (spoilt, "X contains NaN at row 3, column 70"),
        (damaged, "X is not a valid sparse matrix"),
        (scipy.sparse.csr_array(X * 1j), "Complex data"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(bad, y)
        with pytest.raises(ValueError, match=message):
            model.predict(bad)


def test_sparse_chunks_and_unlabelled_rows():
    X, y = counts(ELMRegressor())
    sparse = scipy.sparse.csr_array(X)
    stream = (
        small(OSELMRegressor, n_warmup=100)
        .partial_fit(sparse[:60], y[:60])
        .partial_fit(sparse[60:], y[60:])
    )
    assert_allclose(stream.predict(X), small(OSELMRegressor, n_warmup=100).fit(X, y).predict(X))
    found, expected = (
        small(SDAEDPELMRegressor).fit(X[:100], y[:100], X_unlabeled=rows[100:]).predict(X)
        for rows in (sparse, X)
    )
    assert_allclose(found, expected, atol=1e-6)


@posix_only
def test_a_matrix_of_32_gigabytes_when_dense():
    code = """
        import resource, sys, numpy as np, scipy.sparse, elmcore
        rng = np.random.default_rng(0)
        y = rng.integers(0, 2, 100_000)
        telling = y[:, None] * 9 + rng.integers(0, 9, (len(y), 9))
        words = np.c_[rng.integers(0, 40_000, (len(y), 6)), telling]
        X = scipy.sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(len(y) + 1) * 15))
        print(elmcore.ELMClassifier(100, random_state=0).fit(X, y).score(X, y))
        unit = 2**30 if sys.platform == "darwin" else 2**20
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)
    """
    accuracy, gibibytes = map(float, run_python(code).split())
    assert accuracy > 0.9
    assert gibibytes < 2

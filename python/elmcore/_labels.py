"""Class labels, as people hold them, to class numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d


def encode_labels(y: Any) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The sorted classes, and each label's place among them."""
    # Given pandas' nullable integers or booleans, scikit-learn would make floats of them.
    labels = column_or_1d(np.asarray(y), warn=True)
    if isinstance(y, list | tuple) and labels.dtype.kind == "U":
        # NumPy has made text of any number or NaN among the strings.
        _unique(np.asarray(y, dtype=object).ravel())
    classes, numbers = _unique(labels)
    # Numbers and booleans that are held as objects are labels too.
    plain = np.array(classes.tolist()) if classes.dtype == object else classes
    if plain.dtype.kind == "f" and not np.isfinite(plain).all():
        cause = "NaN: it has missing labels" if np.isnan(plain).any() else "infinity"
        raise ValueError(f"y contains {cause}")
    if len(classes) < 2:
        raise ValueError(f"y has only {len(classes)} class, but at least 2 are needed")
    if plain.dtype.kind not in "US":
        check_classification_targets(plain[numbers])
    return classes, numbers.astype(np.int64, copy=False)


def _unique(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from error

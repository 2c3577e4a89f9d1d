"""Converts class labels of any type to class indices."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .blocks import Blocks, Matrix, computed
from .checks import choice, refuse_masked

_FEW_LABELS = 256


def encode_labels(y: Any) -> tuple[NDArray[Any], Matrix]:
    """The sorted classes, and a column with each label's index among them."""
    if isinstance(y, Blocks):
        column_or_1d(np.empty((1, *y.source.shape[1:])), warn=True)
        classes = y.fold(_classes_of_page, _union) if len(y) else np.empty(0)
        _check_classes(classes, "y")
        y.convert = partial(_places, classes)
        return classes, y
    # scikit-learn's checks take as long as a small fit, and whole numbers that recur pass them.
    whole = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biu"
    classes, numbers = _unique(y if whole else _column(y, "y"), "y")
    if not whole or 2 * len(classes) > len(y):
        _check_classes(classes, "y", numbers)
    return classes, numbers[:, None]


def encode_more_labels(
    y: Any, known: NDArray[Any], declared: Any = None
) -> tuple[NDArray[Any], Matrix]:
    """Like ``encode_labels``, but the classes also include ``known`` and ``declared``.

    If no class is new, it returns the very object ``known``.
    """
    if declared is not None:
        more = _unique(_column(declared, "classes"), "classes")[0]
        known = _extended(known, more, "classes")
    if type(y) is np.ndarray and (places := places_of_few(y, known)) is not None:
        return known, places
    if isinstance(y, Blocks):
        classes = _extended(known, encode_labels(y)[0], "y")
        y.convert = partial(_places, classes)
        return classes, y
    labels = _column(y, "y")
    classes = _extended(known, _unique(labels, "y")[0], "y")
    return classes, _places(classes, labels)[:, None]


def encode_groups(groups: Any, rows: int) -> NDArray[np.int64] | None:
    """A number for each row, which is the same within a group."""
    if groups is None:
        return None
    if isinstance(groups, str):
        choice("groups", groups, ("time",))
        # The last 30% of rows are group 0. Earlier groups are negative, and so never validate.
        return np.minimum(10 * np.arange(1, rows + 1, dtype=np.int64) // (rows + 1) - 7, 0)
    groups = computed(groups)
    refuse_masked("groups", groups)
    labels = np.asarray(groups, object if isinstance(groups, list | tuple) else None)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"groups must have shape ({rows},); got {labels.shape}")
    names, numbers = _unique(labels.ravel(), "groups")
    if any(name is None or name != name for name in names):
        raise ValueError("groups has missing labels")
    return numbers.astype(np.int64)


def has_label_columns(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, object).shape
    return len(shape) == 2 and shape[1] > 1


def encode_label_columns(y: Any) -> tuple[NDArray[Any], Matrix]:
    """For multilabel ``y``: 0 and 1 in its dtype, and the matrix with ±1 for each label."""
    if isinstance(y, Blocks):
        y.convert, dtype = _signs, y.source.dtype
    else:
        table = np.asarray(y.toarray() if issparse(y) else y)
        y, dtype = _signs(table), table.dtype
    return np.array([0, 1], dtype if dtype.kind in "biuf" else np.int64), y


def _signs(page: Any) -> NDArray[np.int8]:
    table = np.asarray(page)
    try:
        present = table == 1
        valid = (present | (table == 0)).all()
    except TypeError:  # pandas' NA
        valid = False
    if not valid:
        raise ValueError(
            "y has several columns, so it must hold 0 or 1 for each label, with none missing; for "
            "several outputs of many classes, use scikit-learn's MultiOutputClassifier"
        )
    return np.where(present, np.int8(1), np.int8(-1))


def places_of_few(y: NDArray[Any], known: NDArray[Any]) -> NDArray[np.intp] | None:
    """The class indices, found without sorting. None unless ``y`` is short and all known."""
    if y.ndim != 1 or len(y) > _FEW_LABELS:
        return None
    try:
        return np.array([*map(known.tolist().index, y.tolist())], np.intp)[:, None]
    except (TypeError, ValueError):
        return None


def _column(values: Any, name: str) -> NDArray[Any]:
    # Given pandas' nullable integers or booleans, scikit-learn would make floats of them.
    labels: NDArray[Any] = column_or_1d(np.asarray(values), warn=True)
    if isinstance(values, list | tuple) and labels.dtype.kind == "U":
        # NumPy has made text of any number or NaN among the strings.
        _unique(np.asarray(values, dtype=object).ravel(), name)
    return labels


def _unique(labels: NDArray[Any], name: str) -> tuple[NDArray[Any], NDArray[np.intp]]:
    small = labels.dtype.kind == "i" and labels.size and 0 <= labels.min() <= labels.max() < 1024
    if small:  # sorting would be a tenth of a small fit
        classes = np.bincount(labels).nonzero()[0]
        return classes.astype(labels.dtype), classes.searchsorted(labels)
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"{name} has missing labels, or labels of mixed types: {error}") from error


def _check_classes(classes: NDArray[Any], name: str, numbers: Any = None) -> None:
    # Numbers and booleans that are held as objects are labels too.
    plain = np.array(classes.tolist()) if classes.dtype == object else classes
    if plain.dtype.kind == "f" and not np.isfinite(plain).all():
        cause = "NaN: it has missing labels" if np.isnan(plain).any() else "infinity"
        raise ValueError(f"{name} contains {cause}")
    if plain.dtype == object and None in plain:
        raise ValueError(f"{name} has missing labels")
    if plain.dtype.kind not in "UST":
        # scikit-learn warns if most labels are distinct, which is normal in a small chunk.
        check_classification_targets(plain.repeat(2) if numbers is None else plain[numbers])


def _extended(known: NDArray[Any], more: NDArray[Any], name: str) -> NDArray[Any]:
    # Compared as objects, since NumPy would make text of numbers that meet strings.
    both = _unique(np.concatenate([known.astype(object), more.astype(object)]), name)[0]
    if len(both) == len(known):
        return known
    _check_classes(more, name)
    return both.astype(np.result_type(known, more))


def _classes_of_page(page: Any) -> NDArray[Any]:
    classes = _unique(np.asarray(page).ravel(), "y")[0]
    _check_classes(classes, "y")  # at once, or real-valued targets would fill the memory
    return classes


def _union(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    return _unique(np.concatenate([a, b]), "y")[0]


def _places(classes: NDArray[Any], labels: Any) -> NDArray[np.intp]:
    return np.searchsorted(classes, np.asarray(labels).ravel())

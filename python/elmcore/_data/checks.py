"""Checks of arguments, for solvers and estimators alike.

The core looks for NaN and infinity in matrices itself, without the copy that NumPy would make.
"""

import io
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .blocks import Matrix, computed, is_torch

READ_IN_PLACE = frozenset(map(np.dtype, ["u1", "i1", "u2", "i2", "i4", "i8", "f4", "f8"]))
MOST_COUNT = 2**48  # far beyond any memory, and safe to multiply in the core

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_Value = TypeVar("_Value")


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def auto_or(check: Callable[..., _Value], name: str, value: object) -> _Value | None:
    """None for ``"auto"``, which is how the core is told to choose."""
    return None if is_auto(value) else check(name, value)


def number(name: str, value: object, below: float = math.inf, *, zero: bool = True) -> float:
    """``value`` as a finite float that is not negative."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number; got {value!r}")
    result = float(value)
    if not 0 <= result < below or (result == 0 and not zero):
        upper = "finite" if below == math.inf else f"below {below:g}"
        lower = "at least 0" if zero else "positive"
        raise ValueError(f"{name} must be {lower} and {upper}; got {value!r}")
    return result


def positive(name: str, value: object, below: float = math.inf) -> float:
    return number(name, value, below, zero=False)


def gain(name: str, value: object) -> float:
    # Sine nodes lose their phase in float32 well before this.
    return positive(name, value, 1e6)


def forgetting(value: object) -> float:
    factor = positive("forgetting", value)
    if factor > 1:
        raise ValueError(f"forgetting must be at most 1, which forgets nothing; got {value!r}")
    return factor


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a positive integer; got {value!r}")
    if not 1 <= int(value) <= MOST_COUNT:
        raise ValueError(f"{name} must be a positive integer up to 2**48; got {value!r}")
    return int(value)


def widths(name: str, value: Any) -> list[int] | None:
    """The widths of a stack of layers, or None for ``"auto"``."""
    if is_auto(value):
        return None
    if np.ndim(np.asarray(value, dtype=object)) != 1 or len(value) == 0:
        raise ValueError(f"{name} must be 'auto' or a sequence such as (700, 700); got {value!r}")
    return [count(f"each of {name}", width) for width in value]


def path(value: str | bytes | os.PathLike[str]) -> None:
    if "\0" in os.fsdecode(value):
        raise ValueError("path holds a null character")


def binary_file(value: Any, method: str) -> Any:
    if isinstance(value, io.TextIOBase) or not hasattr(value, method):
        raise TypeError(
            f"path must be a string, a path or a file in binary mode; got {type(value).__name__}"
        )
    return value


def choice(name: str, value: object, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}")
    return value


def auto_or_choice(name: str, value: object, options: Sequence[str]) -> str | None:
    chosen = choice(name, value, ("auto", *options))
    return None if chosen == "auto" else chosen


def columns_of(table: Any) -> Iterable[Any]:
    """The names in an Arrow table, a DataFrame, or one row of pandas'. Other input has none."""
    for attribute in ("column_names", "columns", "index"):
        names = getattr(table, attribute) if hasattr(type(table), attribute) else None
        if names is not None and not callable(names):
            return names  # type: ignore[no-any-return]
    return ()


def column_names(name: str, given: Iterable[Any], fitted: Iterable[str]) -> None:
    """Refuses column names other than the fit's, in the wording that scikit-learn tests for."""
    given, fitted = list(given), list(fitted)
    if given == fitted or not fitted or not any(isinstance(column, str) for column in given):
        return
    faults = {
        "unseen at fit time:": sorted(map(str, Counter(given) - Counter(fitted))),
        "seen at fit time, yet now missing:": sorted(Counter(fitted) - Counter(given)),
    }
    if not any(faults.values()):
        pairs = zip(given, fitted, strict=True)
        moved = [f"{name} has {a!r} in place of {b!r}" for a, b in pairs if a != b]
        faults = {"must be in the same order as they were in fit.": moved}
    message = "The feature names should match those that were passed during fit.\n"
    for fault, columns in faults.items():
        if columns:
            shown = [*columns[:5], "..."][: len(columns)]
            message += f"Feature names {fault}\n" + "".join(f"- {each}\n" for each in shown)
    raise ValueError(message)


def require_y(model: object, y: object) -> None:
    if y is None:
        raise ValueError(
            f"{type(model).__name__} requires y to be passed, but the target y is None"
        )


def same_rows(of_x: int, of_y: int) -> None:
    if of_x != of_y:
        raise ValueError(f"X and y have inconsistent numbers of samples: {of_x} and {of_y}")


def refuse_masked(name: str, value: object) -> None:
    """Converting a masked array would silently use what lies under the mask."""
    for part in value if isinstance(value, list | tuple) else [value]:
        if isinstance(part, np.ndarray) and hasattr(part, "_mask") and np.ma.is_masked(part):
            raise ValueError(f"{name} has masked entries; fill or drop them first")


def numeric(name: str, value: Any) -> NDArray[Any]:
    """``value`` as an array that the core can read, copied only if it must be."""
    if type(value) is np.ndarray and value.dtype in READ_IN_PLACE:
        return value
    value = computed(value)
    refuse_masked(name, value)
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} is sparse, but a dense array is needed; use {name}.toarray()")
    try:
        array = np.asarray(value)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers; got dtype {array.dtype}")
    if array.dtype in READ_IN_PLACE:
        return array
    if array.dtype == bool:
        return array.astype(np.uint8)
    return array.astype(precision(None, array))


def numeric_or_tensor(name: str, value: Any) -> Any:
    """Like ``numeric``, but a tensor stays on its device."""
    if type(value) is np.ndarray and value.dtype in READ_IN_PLACE:
        return value
    if not is_torch(value):
        return numeric(name, value)
    if value.is_complex() or str(value.layout) != "torch.strided":
        raise TypeError(f"{name} must be a dense tensor of real numbers")
    return value


def precision(dtype: DTypeLike | None, *arrays: Matrix) -> np.dtype[Any]:
    """``dtype`` if it is given; else float32 if that holds every array exactly; else float64."""
    if dtype is None:
        for array in arrays:
            if array.dtype == _FLOAT64 or not np.can_cast(array.dtype, _FLOAT32):
                return _FLOAT64
        return _FLOAT32
    try:
        wanted = np.dtype(dtype)
    except TypeError:
        wanted = None
    if wanted is None or wanted not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32, float64 or None; got {dtype!r}")
    return wanted


def row_weights(sample_weight: Any, rows: int, *, idle: bool = False) -> NDArray[np.float64] | None:
    """Checks ``sample_weight``. With ``idle``, as for a later chunk, all weights may be zero."""
    if sample_weight is None:
        return None
    weights = numeric("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have shape ({rows},); got {weights.shape}")
    weights = np.require(weights, np.float64, ["C_CONTIGUOUS", "ALIGNED"])
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity")
    if weights.min() < 0:
        raise ValueError("sample_weight contains a negative weight")
    if not idle and weights.max() == 0:
        raise ValueError("sample_weight is all zero; at least one weight must be positive")
    return weights

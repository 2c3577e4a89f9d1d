"""Series with an axis for their channels, as rows."""

from typing import Any

import numpy as np

from . import checks


def flattened(
    name: str, series: Any, fitted: tuple[int, int] | None
) -> tuple[Any, tuple[int, int] | None]:
    """Flattens 3D input to rows, and returns its (channels, length). Other input is unchanged."""
    if isinstance(series, list | tuple):
        shapes = {
            getattr(case, "shape", None) or np.shape(np.array(case, object)) for case in series
        }
        if len(shapes) > 1:
            raise ValueError(f"the series of {name} must have one shape; pad or resample them")
        axes = 1 + len(shapes.pop()) if shapes else 1
    else:
        axes = getattr(series, "ndim", 2)
    if axes != 3:
        return series, None
    cases = checks.numeric(name, series)
    count, channels, length = cases.shape
    if fitted not in (None, (channels, length)):
        raise ValueError(
            f"{name} has {channels} channels of length {length}, but the model expects "
            f"{fitted} as (channels, length)"
        )
    return cases.reshape(count, channels * length), (channels, length)

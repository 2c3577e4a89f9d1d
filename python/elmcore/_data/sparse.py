"""SciPy's sparse matrices, as compressed rows that the core reads in place."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from . import checks
from .blocks import Blocks, Matrix, TensorRows


class SparseRows(Blocks):
    def __init__(self, matrix: Any) -> None:
        rows = scipy.sparse.csr_array(matrix, copy=True)  # the next two steps work in place
        try:
            rows.check_format()
        except ValueError as error:
            raise ValueError(f"X is not a valid sparse matrix: {error}") from error
        rows.sum_duplicates()
        super().__init__(rows, partial(checks.numeric, "X"))
        self.nonzeros = (
            np.ascontiguousarray(rows.indptr, np.int64),
            np.ascontiguousarray(rows.indices, np.int64),
            np.ascontiguousarray(self.convert(rows.data), np.float64),
        )

    def has_gaps(self) -> bool:
        return bool(np.isnan(self.nonzeros[2]).any())

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        return self.convert(self.source[rows].toarray())


def in_memory(*parts: Matrix) -> Matrix:
    """These rows as one matrix that can be read in any order. It is sparse if any part is."""
    if all(isinstance(part, TensorRows) for part in parts):
        first, *rest = (part.source for part in parts)  # type: ignore[union-attr]
        joined = (
            sys.modules["torch"].cat([first, *(each.to(first.device) for each in rest)])
            if rest
            else first
        )
        return TensorRows(joined, partial(checks.numeric, "X"))
    held = [part.source if isinstance(part, SparseRows) else np.asarray(part) for part in parts]
    if any(isinstance(part, SparseRows) for part in parts):
        return SparseRows(scipy.sparse.vstack([*map(scipy.sparse.csr_array, held)]))
    return held[0] if len(held) == 1 else np.concatenate(held)

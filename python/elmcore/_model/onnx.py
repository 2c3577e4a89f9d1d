"""Export to ONNX. The package is optional, so it loads only with the call."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .._data import checks
from .predictor import freeze

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any, *, dtype: DTypeLike | None = None) -> onnx.ModelProto:
    """A fitted model as an ONNX graph of standard operators. It needs the extra ``[onnx]``.

    The input is ``X``, of shape (n, n_features). A model of a table with text or dates has instead
    one input of shape (n, 1) for each column, under its name: strings for categories, with "" for a
    gap, and float64 days since 1970 for dates. A column with a unit, or of times, is a number; each
    input's ``doc_string`` says which. The outputs of a classifier are ``label``,
    ``probabilities`` and ``scores``; any other model has ``scores`` alone, of shape (n, n_outputs).
    The graph does not check for NaN; if the model fills gaps, so does the graph. ONNX Runtime runs
    it from version 1.17 on.

    Parameters
    ----------
    model : estimator, Pipeline or Predictor
        Anything that :func:`save` takes.
    dtype : float32 or float64, optional
        Of the input and the scores: by default float32, unless that would blur a column of numbers
        or a target, such as a timestamp. The layers keep the model's precision, since large output
        weights may cancel. For a graph without float64, train in float32 with a tuned ``alpha``.

    Examples
    --------
    >>> from elmcore import ELMClassifier, to_onnx
    >>> model = ELMClassifier(10).fit([[0], [1], [2], [3]], ["low", "low", "high", "high"])
    >>> [output.name for output in to_onnx(model).graph.output]
    ['label', 'probabilities', 'scores']
    """
    try:
        from .onnx_graph import export
    except ModuleNotFoundError as error:
        error.add_note("to_onnx needs the onnx package, which elmcore's extra [onnx] installs")
        raise
    predictor = freeze(model)
    if dtype is None:
        dtype = np.float64 if predictor._program().needs_double(dates=False) else np.float32
    return export(predictor, checks.precision(dtype))

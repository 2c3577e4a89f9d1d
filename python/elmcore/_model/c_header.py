"""Export to one header of C99."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _elmcore as core
from .._data import checks
from .._data.schema import Schema
from . import c_columns, c_learning, c_rounding
from .c_forward import Passes, choice
from .c_learner import Learner
from .c_steps import Source
from .predictor import Predictor, freeze
from .program import Program

# For scalars, saved registers and math.h, whose sine of a large number takes most.
_FRAME_BYTES = {4: 768, 8: 1280}


def to_c(
    model: Any,
    name: str = "model",
    *,
    dtype: DTypeLike | None = None,
    learn: bool = False,
    bits: int | None = None,
    X: ArrayLike | None = None,
) -> str:
    """Export a fitted model as a C99 header, which needs only ``math.h`` and no heap.

    The header's main function is ``int model_predict(const model_real *x, model_real *scores)``.
    Its first lines state how much flash, RAM and stack it needs. :doc:`/docs/microcontrollers`
    describes the rest.

    Parameters
    ----------
    model : estimator, Pipeline or Predictor
        A fitted model of any kind that :func:`freeze` takes.
    name : str, default="model"
        The prefix of every name in the header, so that one program can include several models.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the header. None means the model's precision, or float32 with ``learn``.
        But it means float64 if float32 would change the predictions, or is too coarse for an input
        or a target, such as a timestamp.
    learn : bool, default=False
        Whether the header can continue to learn. This adds ``model_state``, ``model_init``,
        ``model_update`` and ``model_predict_with``. The model must be an OS-ELM or a
        :class:`OneClassELM`, or must have had a ``partial_fit``.
    bits : {8, 16} or None, default=None
        Quantise the weights of dense layers to integers of this many bits.
    X : array-like of shape (n_samples, n_features), default=None
        Typical rows, used to check that ``bits`` and a narrower ``dtype`` keep the predictions, and
        to adjust the output weights for the quantisation. Without them, the error is estimated from
        the weights. None of these rows goes into the header.

    Returns
    -------
    header : str
        The text of the header.

    Raises
    ------
    ValueError
        If ``dtype`` or ``bits`` would change the predictions too much, or if ``learn`` is True and
        the model cannot learn in a header.

    Examples
    --------
    >>> from elmcore import ELMRegressor, to_c
    >>> model = ELMRegressor(10).fit([[0], [1], [2], [3]], [0, 1, 4, 9])
    >>> "#define SQUARE_INPUTS 1" in to_c(model, "square")
    True
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise ValueError(f"name must be a C identifier that starts with a letter; got {name!r}")
    if bits is not None and not (isinstance(bits, int | np.integer) and bits in (8, 16)):
        raise ValueError(f"bits must be 8, 16 or None; got {bits!r}")
    learner = Learner.of(model) if checks.flag("learn", learn) else None
    predictor = freeze(model)
    inputs, outputs, classes = predictor.n_features, predictor.n_outputs, predictor.classes
    rows = None if X is None else _rows(predictor, X)
    exact = learner.program if learner else predictor._program()
    source = Source(_precision(exact, dtype, learner, rows))
    program = exact
    if bits is not None:
        layers = learner.hidden_steps if learner else len(exact.steps)
        program = c_rounding.in_bits(exact, int(bits), layers, rows)

    passes = Passes(source, inputs)
    _describe(source, program)
    ram = c_learning.write(source, passes, learner._replace(program=program)) if learner else 0
    if learner and program.interface.task == "detect":  # so that flash holds one triangle
        body = "return @predict_with(&@exported, x, scores);"
    else:
        passes.forward(program.steps)
        body = f"if (@forward(x, scores, 0) < 0) return -1;\n{choice(program)}"
    source.function(
        "int @predict(const @real *x, @real *scores)",
        body,
        "Fills `scores`. Returns the number of the class, or 0 if there are none, or -1 if the\n"
        " * input or the result is not finite.",
    )
    if program.interface.task in ("classify", "label"):
        _probabilities(source, program, outputs)
    if program.steps[-1][0] == "intervals":
        _intervals(source, program.steps[-1][1], _limits(program.steps[-2][1], outputs))
    upper, stack = name.upper(), max(source.stacks.values()) + _FRAME_BYTES[source.dtype.itemsize]
    head = f"""/* A model of elmcore {core.VERSION}. Link with -lm, and do not use -ffast-math. */
#ifndef {upper}_ELMCORE_H
#define {upper}_ELMCORE_H

#include <math.h>

/* On a processor of 32 bits. Code and math.h take about 10 KB of flash besides. */
#define {upper}_FLASH_BYTES {source.flash} /* of constants */
#define {upper}_RAM_BYTES {ram} /* {"of one @state" if learner else "it has no state"} */
#define {upper}_STACK_BYTES {stack} /* at most, in any call */

#define {upper}_INPUTS {inputs}
#define {upper}_OUTPUTS {outputs}
#define {upper}_CLASSES {0 if classes is None else len(classes)}

typedef {"float" if source.dtype == np.float32 else "double"} @real;"""
    return "\n\n".join([head, *source.parts, "#endif\n"]).replace("@", f"{name}_")


def _rows(predictor: Predictor, X: ArrayLike) -> NDArray[np.float64]:
    if np.size(predictor.scores(X)) == 0:  # which raises for bad rows
        raise ValueError("X has no rows")
    return np.array(predictor._array(X), np.float64, order="C", ndmin=2)


def _precision(
    program: Program,
    dtype: DTypeLike | None,
    learner: Learner | None,
    rows: NDArray[np.float64] | None,
) -> np.dtype[Any]:
    single, double = np.dtype(np.float32), np.dtype(np.float64)
    if dtype is None:
        if program.needs_double() or (program.dtype == double and not learner):
            return double
    elif checks.precision(dtype) == double:
        return double
    harm = learner.harm_of(single) if learner else None
    if harm is None and program.dtype == double:
        harm = c_rounding.harm_of_float32(program, rows)
    if harm is not None and dtype is not None:
        raise ValueError(f"dtype='float32' does not suit this model: {harm}")
    return single if harm is None else double


def _describe(source: Source, program: Program) -> None:
    interface = program.interface
    for title, values in (("label", interface.classes), ("feature_name", interface.feature_names)):
        if values is not None:
            texts = source.texts(values)
            body = f"return number >= 0 && number < {len(values)} ? {texts}[number] : 0;"
            source.function(f"const char *@{title}(long number)", body, "UTF-8, or null.")
    if interface.schema:
        c_columns.describe(source, Schema(**interface.schema))


def _probabilities(source: Source, program: Program, outputs: int) -> None:
    classes = 0 if program.interface.classes is None else len(program.interface.classes)
    sharpness, each = source.number(program.sharpness), f"for (long j = 0; j < {outputs}; ++j)"
    if classes == 0:
        body = f"{each} out[j] = 1 / (1 + exp(-2 * {sharpness} * scores[j]));"
    elif classes == 2:
        body = f"""
            out[0] = 1 / (1 + exp(2 * {sharpness} * scores[0]));
            out[1] = 1 / (1 + exp(-2 * {sharpness} * scores[0]));"""
    else:
        body = f"""
            @real most = scores[0], total = 0;
            {each} most = scores[j] > most ? scores[j] : most;
            {each} total += out[j] = exp({sharpness} * (scores[j] - most));
            {each} out[j] /= total;"""
    source.function(
        "void @probabilities(const @real *scores, @real *out)",
        body,
        "One for each class, or each label.",
    )


def _limits(last: dict[str, NDArray[Any]], targets: int) -> NDArray[np.float64]:
    """The least and the most that each target can be, from the step before the intervals."""
    if "limits" not in last:
        return np.tile([-np.inf, np.inf], (targets, 1))
    (least, most), (low, high, _) = last["limits"], last["envelope"]
    return np.column_stack(
        [np.where(low < least, -np.inf, least), np.where(high > most, np.inf, most)]
    )


def _intervals(source: Source, arrays: dict[str, NDArray[Any]], limits: NDArray[Any]) -> None:
    targets, largest = len(limits), np.finfo(source.dtype).max
    pairs = source.reals(limits.clip(-largest, largest))
    tails, levels = source.reals(np.log(-np.log1p(-np.array(core.COVERAGES)))), len(core.COVERAGES)
    bounds, widths = source.reals(arrays["bounds"]), source.reals(arrays["widths"])
    source.function(
        "int @intervals(const @real *x, @real coverage, @real *ends)",
        f"""
        @real scores[{targets}], scales[{targets}];
        if (!(coverage > 0 && coverage < 1) || @forward(x, scores, scales) < 0) return -1;
        const @real tail = log(-log1p(-coverage));
        long k = 0;
        while (k < {levels - 1} && {tails}[k] < tail) ++k;
        for (long j = 0; j < {targets}; ++j) {{
          const @real *at = {widths} + j * {levels} + k;
          const @real low = {bounds}[2 * j], high = {bounds}[2 * j + 1];
          const int within = k > 0 && tail <= {tails}[k];
          const @real slope = within ? (at[0] - at[-1]) / ({tails}[k] - {tails}[k - 1]) : 1;
          const @real scale = scales[j] < low ? low : scales[j] > high ? high : scales[j];
          const @real half = exp(scale + at[0] + slope * (tail - {tails}[k]));
          ends[2 * j] = scores[j] - half;
          ends[2 * j + 1] = scores[j] + half;
          if (!isfinite(ends[2 * j]) || !isfinite(ends[2 * j + 1])) return -1;
          if (ends[2 * j] < {pairs}[2 * j]) ends[2 * j] = {pairs}[2 * j];
          if (ends[2 * j + 1] > {pairs}[2 * j + 1]) ends[2 * j + 1] = {pairs}[2 * j + 1];
        }}
        return 0;""",
        "The lower and the upper end for each target. Returns 0, or -1 after a fault.",
    )

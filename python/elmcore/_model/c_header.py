"""Export to one header of C99."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _elmcore as core
from .._data import checks
from .._data.schema import Schema
from . import c_columns
from .c_steps import STEPS, Source
from .predictor import freeze
from .program import Program, Step


def to_c(model: Any, name: str = "model", *, dtype: DTypeLike | None = None) -> str:
    """A fitted model as the text of a C99 header, which needs only ``math.h`` and no heap.

    Its main function is ``int model_predict(const model_real *x, model_real *scores)``.
    :doc:`/docs/embedding` lists the rest.

    Parameters
    ----------
    model : estimator, Pipeline or Predictor
        Anything that :func:`freeze` takes.
    name : str, default="model"
        The start of every name in the header, so that a program can hold several.
    dtype : float32 or float64, optional
        Of all its numbers; by default the model's, or float64 if float32 would blur an input or a
        target, such as a time. Only a float32 model can have float32, since large output weights
        may cancel.

    Examples
    --------
    >>> from elmcore import ELMRegressor
    >>> model = ELMRegressor(10).fit([[0], [1], [2], [3]], [0, 1, 4, 9])
    >>> "#define SQUARE_INPUTS 1" in to_c(model, "square")
    True
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise ValueError(f"name must be a C identifier that starts with a letter; got {name!r}")
    predictor = freeze(model)
    program = predictor._program()
    own = np.float64 if program.needs_double() else program.dtype
    source = Source(checks.precision(own if dtype is None else dtype))
    if source.dtype.itemsize < program.dtype.itemsize:
        raise ValueError("dtype='float32' needs a model that was fitted so, with a tuned alpha")
    inputs, outputs, classes = predictor.n_features, predictor.n_outputs, predictor.classes
    _describe(source, program)
    _forward(source, program.steps, inputs)
    _decide(source, program, outputs)
    if program.steps[-1][0] == "intervals":
        _intervals(source, program.steps[-1][1], _limits(program.steps[-2][1], outputs))
    upper = name.upper()
    head = f"""/* A model of elmcore {core.VERSION}. Link with -lm, and do not use -ffast-math. */
#ifndef {upper}_ELMCORE_H
#define {upper}_ELMCORE_H

#include <math.h>

#define {upper}_INPUTS {inputs}
#define {upper}_OUTPUTS {outputs}
#define {upper}_CLASSES {0 if classes is None else len(classes)}

typedef {"float" if source.dtype == np.float32 else "double"} @real;"""
    return "\n\n".join([head, *source.parts, "#endif\n"]).replace("@", f"{name}_")


def _describe(source: Source, program: Program) -> None:
    interface = program.interface
    for title, values in (("label", interface.classes), ("feature_name", interface.feature_names)):
        if values is not None:
            texts = source.texts(values)
            body = f"return number >= 0 && number < {len(values)} ? {texts}[number] : 0;"
            source.function(f"const char *@{title}(long number)", body, "UTF-8, or null.")
    if interface.schema:
        c_columns.describe(source, Schema(**interface.schema))


def _takes_gaps(steps: list[Step]) -> bool:
    kind, arrays = next(step for step in steps if step[0] not in ("affine", "clip"))
    return kind == "columns" and bool(arrays["gaps"].all())


def _forward(source: Source, steps: list[Step], width: int) -> None:
    """Steps write to two buffers in turn."""

    def add(kind: str, arrays: dict[str, NDArray[Any]], inputs: int) -> tuple[str, int]:
        family, _, rest = kind.partition(" ")
        body, outputs = STEPS[family](source, rest, arrays, inputs)
        name = f"@step{len(source.parts)}"
        source.function(f"void {name}(const @real *x, @real *y)", body, kind)
        return name, outputs

    def check(values: str, count: int, bad: str = "!isfinite") -> str:
        return f"for (long j = 0; j < {count}; ++j) {{\n  if ({bad}({values}[j])) return -1;\n}}"

    intervals = steps[-1][1] if steps[-1][0] == "intervals" else None
    steps = steps[:-1] if intervals else steps
    last = max(i for i, (_, arrays) in enumerate(steps) if {"weights", "terms"} & set(arrays))
    lines = [check("x", width, "isinf" if _takes_gaps(steps) else "!isfinite")]
    sizes, given = {"a": 1, "b": 1}, "x"
    for place, (kind, arrays) in enumerate(steps):
        if place == last and intervals:
            lines.append(
                f"if (scales) {add('dense identity', intervals, width)[0]}({given}, scales);"
            )
        name, width = add(kind, arrays, width)
        out = "scores" if place == len(steps) - 1 else "ab"[place % 2]
        lines.append(f"{name}({given}, {out});")
        sizes[out], given = max(width, sizes.get(out, 0)), out
        if place in (last, len(steps) - 1):  # a clip would hide an overflow
            lines.append(check(out, width))
    lead = [f"@real a[{sizes['a']}], b[{sizes['b']}];", "(void)a, (void)b, (void)scales;"]
    body = "\n".join([*lead, *lines, "return 0;"])
    source.function("int @forward(const @real *x, @real *scores, @real *scales)", body)


def _decide(source: Source, program: Program, outputs: int) -> None:
    classes = 0 if program.interface.classes is None else len(program.interface.classes)
    choice = f"for (int j = 1; j < {classes}; ++j) best = scores[j] > scores[best] ? j : best;"
    source.function(
        "int @predict(const @real *x, @real *scores)",
        "int best = 0;\nif (@forward(x, scores, 0) < 0) return -1;\n"
        + ("best = scores[0] > 0;\n" if classes == 2 else f"{choice}\n" * (classes > 2))
        + "return best;",
        "Fills `scores`. Returns the number of the class, or 0 if there are none, or -1 if the\n"
        " * input or the result is not finite.",
    )
    if program.interface.task not in ("classify", "label"):
        return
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

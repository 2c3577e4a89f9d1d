"""Each kind of step as C. A body maps ``x`` to ``y``, and ``@`` stands for the model's prefix."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _elmcore as core
from .._data.columns import LOOK_UP, MEAN
from .program import subtracting_first, text_of

_Arrays = dict[str, NDArray[Any]]
_ACTIVATIONS = {
    "identity": "v",
    "sigmoid": "1 / (1 + exp(-v))",
    "tanh": "tanh(v)",
    "relu": "v < 0 ? 0 : v",
    "sine": "sin(v)",
    "gaussian": "exp(-v * v)",
    "hardlim": "v >= 0 ? 1 : v < 0 ? 0 : v",
    "exp": "v > 0 ? 1 : exp(v)",
    "matern": "v > 0 ? 1 : (1 + sqrt(-v)) * exp(-sqrt(-v))",
    "square": "v * v",
    "cube": "v * v * v",
    "quartic": "v * v * v * v",
    "quintic": "v * v * v * v * v",
}
_FUNCTIONS = re.compile(r"\b(exp|log|log1p|tanh|sin|sqrt|fabs|floor)\(")
# On a processor of 32 bits.
_BYTES = {"signed char": 1, "short": 2, "long": 4, "char *const": 4, "unsigned long long": 8}


def braced(items: list[str]) -> str:
    lines = (", ".join(items[i : i + 6]) for i in range(0, len(items), 6))
    return "{\n  " + ",\n  ".join(lines) + "}"


class Source:
    """Declarations, in the order in which C needs them."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype, self.parts = dtype, list[str]()
        self.flash = 0  # the bytes of all constants
        self.stacks: dict[str, int] = {}  # those of each function's arrays, with its callees'

    def number(self, value: Any) -> str:
        if not abs(value) <= np.finfo(self.dtype).max:
            raise ValueError("model has numbers beyond float32; pass dtype='float64'")
        return str(self.dtype.type(value)) + "f" * (self.dtype == np.float32)

    def reals(self, values: ArrayLike) -> str:
        return self.array("@real", [*map(self.number, np.ravel(values).tolist())])

    def wholes(self, values: ArrayLike) -> str:
        numbers = np.ravel(values).astype(int)
        kind = "short" if np.abs(numbers).max() < 2**15 else "long"
        return self.array(kind, [*map(str, numbers.tolist())])

    def texts(self, values: Any, name: str = "") -> str:
        """Octal escapes keep quotes, trigraphs and any other character from being read as code."""
        encoded = [
            text_of(each).replace("\0", "\ufffd").encode(errors="replace") for each in values
        ]
        self.flash += sum(len(each) // 4 * 4 + 4 for each in encoded)
        escaped = (
            re.sub(rb"[^\w.+-]", lambda byte: b"\\%03o" % byte[0][0], each) for each in encoded
        )
        return self.array("char *const", [f'"{each.decode()}"' for each in escaped], name)

    def array(self, kind: str, items: list[str], name: str = "") -> str:
        name = name or f"@data{len(self.parts)}"
        self.flash += -(-len(items) * _BYTES.get(kind, self.dtype.itemsize) // 4) * 4
        self.parts.append(f"static const {kind} {name}[] = {braced(items)};")
        return name

    def function(self, signature: str, body: str, comment: str = "") -> None:
        body = textwrap.indent(
            "\n".join(textwrap.dedent(part).strip("\n") for part in body.split("\f")), "  "
        )
        if self.dtype == np.float32:
            body = _FUNCTIONS.sub(r"\1f(", body)
        declared = " ".join(re.findall(r"^ *@real [^;=]*(?:= y \+ [^;]*)?;", body, re.MULTILINE))
        own = sum(map(int, re.findall(r"\[(\d+)\]", declared))) * self.dtype.itemsize
        called = sum(self.stacks.get(name, 0) for name in {*re.findall(r"@\w+\(", body)})
        self.stacks[re.findall(r"@\w+\(", signature)[0]] = own + called
        lead = f"/* {comment} */\n" if comment else ""
        self.parts.append(f"{lead}static inline {signature} {{\n{body.rstrip()}\n}}")


def _affine(source: Source, _: str, arrays: _Arrays, width: int) -> tuple[str, int]:
    offset, scale, shift = arrays["affine"]
    if source.dtype == np.float32:
        exact, scale, shift = subtracting_first(arrays["affine"])
        offset = exact.clip(-3e38, 3e38).astype(np.float32)
        shift = shift + (offset - exact) * scale
    offset, scale, shift = map(source.reals, (offset, scale, shift))
    line = f"y[j] = (x[j] - {offset}[j]) * {scale}[j] + {shift}[j];"
    return f"for (long j = 0; j < {width}; ++j) {line}", width


def _clip(source: Source, _: str, arrays: _Arrays, width: int) -> tuple[str, int]:
    most = np.finfo(source.dtype).max
    bounds = source.reals(arrays["bounds"].clip(-most, most))
    return (
        f"""
        for (long j = 0; j < {width}; ++j) {{
          const @real *pair = {bounds}{" + 2 * j" * (len(arrays["bounds"]) > 1)};
          y[j] = x[j] < pair[0] ? pair[0] : x[j] > pair[1] ? pair[1] : x[j];
        }}""",
        width,
    )


def _normalize(source: Source, norm: str, _: _Arrays, width: int) -> tuple[str, int]:
    each = f"for (long j = 0; j < {width}; ++j)"
    least = source.number(core.LEAST_NORMS[source.dtype == np.float64])
    sizing = {
        "l1": f"{each} size += fabs(x[j]);",
        "l2": f"{each} size += x[j] * x[j];\nsize = sqrt(size);",
        "max": f"{each} size = fabs(x[j]) > size ? fabs(x[j]) : size;",
        "standard": f"{each} mean += x[j] / {width};\n"
        f"{each} size += (x[j] - mean) * (x[j] - mean);\n"
        f"size = sqrt(size / {width} + {source.number(core.VARIANCE_FLOOR)});",
    }[norm]
    scaling = f"{each} y[j] = (x[j] - mean) / (size < {least} ? 1 : size);"
    return f"@real mean = 0, size = 0;\n{sizing}\n{scaling}", width


def _products(source: Source, arrays: _Arrays, width: int) -> str:
    """Adds node j's weighted inputs to v. Weights may have been rounded to whole ``codes``."""
    matrix = arrays.get("codes", arrays["weights"])
    stored, count, start = matrix.T.ravel(), str(width), f"j * {width}"
    if matrix.shape[1] == width + 1 and not np.tril(matrix).any():  # as a detector's is
        stored, count, start = matrix.T[np.tril_indices(width + 1, -1)], "j", "j * (j - 1) / 2"
    loop = f"for (long i = 0; i < {count}; ++i) v += x[i]"
    if "codes" not in arrays:
        return f"{loop} * {source.reals(stored)}[{start} + i];"
    kind = "signed char" if matrix.itemsize == 1 else "short"
    if "input_units" in arrays:
        loop += f" * {source.reals(arrays['input_units'])}[i]"
    codes, units = source.array(kind, [*map(str, stored.tolist())]), source.reals(arrays["units"])
    return f"{loop} * {codes}[{start} + i];\n          v *= {units}[j];"


def _dense(source: Source, activation: str, arrays: _Arrays, width: int) -> tuple[str, int]:
    products, bias = _products(source, arrays, width), source.reals(arrays["bias"])
    nodes, lead, radial = arrays["bias"].size, "", ""
    if "radial" in arrays:
        lead = f"@real square = 0;\nfor (long i = 0; i < {width}; ++i) square += x[i] * x[i];\f"
        radial = f" + square * {source.reals(arrays['radial'])}[j]"
    if activation == "mixed":
        codes = source.wholes(arrays["mixed"])
        value = (
            "".join(
                f"{codes}[j] == {code} ? ({_ACTIVATIONS[core.ALL_ACTIVATIONS[code]]}) : "
                for code in np.unique(arrays["mixed"]).astype(int)
            )
            + "v"
        )
    else:
        value = _ACTIVATIONS[activation]
    return (
        lead
        + f"""
        for (long j = 0; j < {nodes}; ++j) {{
          @real v = 0;
          {products}
          v += {bias}[j]{radial};
          y[j] = {value};
        }}""",
        nodes,
    )


def _rules(source: Source, rest: str, arrays: _Arrays, width: int) -> tuple[str, int]:
    dense, nodes = _dense(source, rest.removeprefix("and dense "), arrays, width)
    count = len(arrays["rules"])
    links, ramps = source.wholes(arrays["rules"][:, :2]), source.reals(arrays["rules"][:, 2:])
    return (
        dense
        + f"""\f
        @real *rules = y + {nodes}, rests[{count}];
        for (long j = 0; j < {count}; ++j) {{
          const long code = {links}[2 * j + 1];
          const @real gate = code == 0 ? 1 : code % 2 ? rules[code / 2] : rests[code / 2 - 1];
          const @real v = (x[{links}[2 * j]] - {ramps}[2 * j]) * {ramps}[2 * j + 1];
          rules[j] = v < 0 ? 0 : v > 1 ? gate : v * gate;
          rests[j] = gate - rules[j];
        }}""",
        nodes + count,
    )


def _columns(source: Source, _: str, arrays: _Arrays, __: int) -> tuple[str, int]:
    plan = arrays["plan"]
    # A float could not hold every start of a table.
    starts = np.isin(plan[:, 1], (LOOK_UP, MEAN)) * plan[:, 2]
    links, numbers = source.wholes(np.c_[plan[:, :2], starts]), source.reals(plan[:, 2:])
    values = source.reals(arrays.get("values", 0))
    return (
        f"""
        for (long j = 0; j < {len(plan)}; ++j) {{
          const @real c = x[{links}[3 * j]], a = {numbers}[3 * j], b = {numbers}[3 * j + 1];
          const long kind = {links}[3 * j + 1];
          if (isnan(c)) y[j] = {numbers}[3 * j + 2];
          else if (kind == 0) y[j] = c;
          else if (kind == 1) y[j] = c == a;
          else if (kind == 3) y[j] = c + b - a * floor((c + b) / a);
          else if (c >= 0 && c < b) y[j] = {values}[{links}[3 * j + 2] + (long)c];
          else y[j] = kind == 2 ? 0 : {numbers}[3 * j + 2];
        }}""",
        len(plan),
    )


def _filters(source: Source, activation: str, arrays: _Arrays, _: int) -> tuple[str, int]:
    high, wide, channels = arrays["field"].ravel().astype(int)
    (rows, lines), (cols, places) = arrays["down"].shape, arrays["across"].shape
    unframed = lines + high - 1, places + wide - 1, 0, 0, 1
    height, width, top, left, stride = np.ravel(arrays.get("frame", unframed)).astype(int)
    count, size = arrays["bias"].size, high * wide * channels
    maps, value = count, _ACTIVATIONS["relu" if activation == "crelu" else activation]
    response = "r[f]"
    if activation == "crelu":
        threshold = source.number(arrays["threshold"].item())
        maps, response = 2 * count, f"(f < {count} ? r[f] : -r[f - {count}]) - {threshold}"
    weights, bias, down, across = (
        source.reals(each)
        for each in (arrays["weights"], arrays["bias"], arrays["down"], arrays["across"])
    )
    return (
        f"""
        for (long j = 0; j < {rows * cols * maps}; ++j) y[j] = 0;
        for (long at = 0; at < {lines * places}; ++at) {{
          const long line = at / {places}, place = at % {places};
          @real r[{count}];
          for (long f = 0; f < {count}; ++f) r[f] = {bias}[f];
          for (long k = 0; k < {size}; ++k) {{
            long i = line * {stride} + k / {wide * channels} - {top};
            long j = place * {stride} + k / {channels} % {wide} - {left};
            i = i < 0 ? 0 : i < {height} ? i : {height - 1};
            j = j < 0 ? 0 : j < {width} ? j : {width - 1};
            const @real pixel = x[(i * {width} + j) * {channels} + k % {channels}];
            for (long f = 0; f < {count}; ++f) r[f] += pixel * {weights}[k * {count} + f];
          }}
          for (long pool = 0; pool < {rows * cols}; ++pool) {{
            const @real share = {down}[pool / {cols} * {lines} + line] *
                                {across}[pool % {cols} * {places} + place];
            for (long f = 0; share != 0 && f < {maps}; ++f) {{
              const @real v = {response};
              y[pool * {maps} + f] += share * ({value});
            }}
          }}
        }}
        for (long j = 0; j < {rows * cols * maps}; ++j) y[j] = sqrt(fabs(y[j]));""",
        rows * cols * maps,
    )


def _convolutions(source: Source, _: str, arrays: _Arrays, __: int) -> tuple[str, int]:
    channels, length = arrays["series"].ravel().astype(int)
    kernels, lines = source.wholes(arrays["kernels"]), source.wholes(arrays["terms"][:, 0])
    taps, thresholds = source.reals(arrays["terms"][:, 1:]), source.reals(arrays["thresholds"])
    return (
        f"""
        for (long i = 0, term = 0, pool = 0; i < {len(arrays["kernels"])}; ++i) {{
          const long dilation = {kernels}[4 * i], before = 4 * dilation * {kernels}[4 * i + 1];
          const long terms_end = term + {kernels}[4 * i + 2], end = pool + {kernels}[4 * i + 3];
          const long places = {length} - 8 * dilation + 2 * before;
          for (long j = pool; j < end; ++j) y[j] = 0;
          for (long place = 0; place < places; ++place) {{
            @real v = 0;
            for (long k = 9 * term; k < 9 * terms_end; ++k) {{
              const long line = {lines}[k / 9], t = place - before + k % 9 * dilation;
              const @real *series = x + line % {channels} * {length};
              if (t < 0 || t >= {length}) continue;
              if (line < {channels}) v += {taps}[k] * series[t];
              else if (t > 0) v += {taps}[k] * (series[t] - series[t - 1]);
            }}
            for (long j = pool; j < end; ++j) y[j] += v > {thresholds}[j];
          }}
          for (; pool < end; ++pool) y[pool] /= (@real)places;
          term = terms_end;
        }}""",
        arrays["thresholds"].size,
    )


# From the rest of the kind's name, the arrays and the width so far, to a body and its outputs.
STEPS: dict[str, Callable[[Source, str, _Arrays, int], tuple[str, int]]] = {
    "affine": _affine,
    "clip": _clip,
    "columns": _columns,
    "convolutions": _convolutions,
    "dense": _dense,
    "filters": _filters,
    "normalize": _normalize,
    "rules": _rules,
}

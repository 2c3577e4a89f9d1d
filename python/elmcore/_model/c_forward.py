"""The C functions that take a row through a list of steps."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from .c_steps import STEPS, Source
from .program import Program, Step


def choice(program: Program) -> str:
    """C code that returns the index of the class that ``scores`` predict."""
    classes = 0 if program.interface.classes is None else len(program.interface.classes)
    if classes <= 2:
        return "return scores[0] > 0;" if classes == 2 else "return 0;"
    return (
        "int best = 0;\n"
        f"for (int j = 1; j < {classes}; ++j) best = scores[j] > scores[best] ? j : best;\n"
        "return best;"
    )


def check(values: str, count: int, bad: str = "!isfinite") -> str:
    return f"for (long j = 0; j < {count}; ++j) {{\n  if ({bad}({values}[j])) return -1;\n}}"


def _takes_gaps(steps: list[Step]) -> bool:
    kind, arrays = next(step for step in steps if step[0] not in ("affine", "clip"))
    return kind == "columns" and bool(arrays["gaps"].all())


class Passes:
    """Writes the forward functions. A step that several of them use is written only once."""

    def __init__(self, source: Source, inputs: int) -> None:
        self._source, self._inputs = source, inputs
        self._written: dict[int, tuple[str, int]] = {}

    def forward(self, steps: list[Step]) -> None:
        intervals = steps[-1][1] if steps[-1][0] == "intervals" else None
        body = self._body(steps[:-1] if intervals else steps, "scores", intervals)
        signature = "int @forward(const @real *x, @real *scores, @real *scales)"
        self._source.function(signature, f"(void)scales;\n{body}")

    def hidden(self, steps: list[Step]) -> None:
        self._source.function("int @hidden(const @real *x, @real *h)", self._body(steps, "h"))

    def _step(self, kind: str, arrays: dict[str, NDArray[Any]], inputs: int) -> tuple[str, int]:
        if id(arrays) not in self._written:
            family, _, rest = kind.partition(" ")
            body, outputs = STEPS[family](self._source, rest, arrays, inputs)
            name = f"@step{len(self._source.parts)}"
            self._source.function(f"void {name}(const @real *x, @real *y)", body, kind)
            self._written[id(arrays)] = name, outputs
        return self._written[id(arrays)]

    def _body(
        self, steps: list[Step], result: str, intervals: dict[str, NDArray[Any]] | None = None
    ) -> str:
        """Steps write to two buffers in turn."""
        last = max(i for i, (_, arrays) in enumerate(steps) if {"weights", "terms"} & set(arrays))
        width, sizes, given = self._inputs, {"a": 1, "b": 1}, "x"
        lines = [check("x", width, "isinf" if _takes_gaps(steps) else "!isfinite")]
        for place, (kind, arrays) in enumerate(steps):
            if place == last and intervals:
                name = self._step("dense identity", intervals, width)[0]
                lines.append(f"if (scales) {name}({given}, scales);")
            name, width = self._step(kind, arrays, width)
            out = result if place == len(steps) - 1 else "ab"[place % 2]
            lines.append(f"{name}({given}, {out});")
            sizes[out], given = max(width, sizes.get(out, 0)), out
            if place in (last, len(steps) - 1):  # a clip would hide an overflow
                lines.append(check(out, width))
        lead = [f"@real a[{sizes['a']}], b[{sizes['b']}];", "(void)a, (void)b;"]
        return "\n".join([*lead, *lines, "return 0;"])

"""Writes the state and the update function of a C header that learns.

As in the core's ``OnlineRidge``, the normal equations are kept as UᵀDU·x = UᵀDZ, and rows enter by
Givens rotations without square roots. So rounding can never make the matrix indefinite.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .c_forward import Passes, check, choice
from .c_learner import Learner
from .c_steps import Source, braced

# Among more rows than this, a new one would be lost in the rounding of floats.
FLOAT_ROWS = 250_000
# By the size of a float: the largest allowed node or scaled target, and what is flushed to zero.
_LARGEST, _FORGOTTEN = {4: 1e6, 8: 1e50}, {4: 1e-15, 8: 1e-140}
# As in the core: the usual and the largest factor by which a penalty fades before it is restored.
_USUAL_FADING, _MOST_FADING = 1.125, 10
# One row's step in a detector's log threshold, and the rows that its mean log leverage averages.
_TRACKING_STEP, _LEVEL_ROWS = 0.02, 100
# A threshold from few rows is less sure, so the step is twice as long after this many.
_EARLY_ROWS = 2000


def write(source: Source, passes: Passes, learner: Learner) -> int:
    """Returns the bytes of the state."""
    if (harm := learner.harm_of(source.dtype)) is not None:
        raise ValueError(f"learn=True does not suit this model: {harm}")
    writer = _Writer(source, learner)
    size = writer.state()
    passes.hidden(learner.program.steps[: learner.hidden_steps])
    writer.rotation()
    writer.prediction()
    writer.update()
    return size


class _Writer:
    def __init__(self, source: Source, learner: Learner) -> None:
        self.source, self.learner, self.task = source, learner, learner.program.interface.task
        self.size = size = learner.arrays["pivots"].size
        stored = learner.arrays["upper"][0]
        width = size + (stored.size - size * (size - 1) // 2) // size
        self.upper = np.eye(size, width)
        self.upper[np.triu_indices(size, 1, width)] = stored
        self.targets = 0 if self.task == "detect" else width - size
        self.width = size + self.targets
        after = dict(learner.program.steps[learner.hidden_steps :])
        self.clip = after.get("clip", {})
        self.scales = self.shifts = ""
        if "affine" in after:
            offset, scale, shift = after["affine"]["affine"]
            self.scales, self.shifts = source.reals(scale), source.reals(shift - offset * scale)

    def state(self) -> int:
        source, arrays = self.source, self.learner.arrays
        _, _, held, rows, _ = arrays["settings"][0]
        fields: list[tuple[str, Any, str]] = [
            ("pivots", arrays["pivots"][0], "the diagonal D of the equations U'DUx = U'DZ"),
            (
                "upper",
                self.upper[np.triu_indices(self.size, 1, self.width)],
                "the rows of [U Z], right of the diagonal",
            ),
            ("held", np.full(self.size - 1, held), "each node's penalty, which fades"),
            ("owed", 0, "the turns of penalties that are due"),
            ("turn", 0, "the row whose turn is next"),
            ("rows", min(rows, FLOAT_ROWS), f"those learned, up to {FLOAT_ROWS}"),
        ]
        if self.task == "detect":
            threshold = arrays["threshold"][0, 0]
            fields += [
                ("threshold", threshold, "on the leverage"),
                ("level", math.log(self._usual_leverage(threshold)), "the mean log leverage"),
                ("last", 0, "a checksum of the last row"),
            ]
        if "envelope" in self.clip:
            low, high, _ = self.clip["envelope"]
            fields += [("low", low, "the least targets so far"), ("high", high, "and the most")]
        members, values = [], []
        for name, value, comment in fields:
            numbers = [*map(source.number, np.ravel(value).tolist())]
            members.append(f"  @real {name}{f'[{len(numbers)}]' * np.ndim(value)}; /* {comment} */")
            values.append(braced(numbers) if np.ndim(value) else numbers[0])
        source.parts += [
            "/* All that learning changes. It is plain data, so it can be copied to flash. */\n"
            "typedef struct {\n" + "\n".join(members) + "\n} @state;",
            "static const @state @exported = {\n" + ",\n".join(values) + "};",
        ]
        source.function(
            "void @init(@state *state)", "*state = @exported;", "The model as it was exported."
        )
        size = sum(np.size(value) for _, value, _ in fields) * source.dtype.itemsize
        source.flash += size
        return size

    def _usual_leverage(self, threshold: float) -> float:
        """Estimates a new row's leverage. The learned rows' sum to the degrees of freedom."""
        pivots, held = self.learner.arrays["pivots"][0], self.learner.arrays["settings"][0, 2]
        inverse = np.linalg.inv(self.upper[:, : self.size])
        freedom = self.size - held * (inverse[1:] ** 2 / pivots).sum()
        learned = min(max(freedom, 1) / pivots[0], 0.9)
        return float(min(learned / (1 - learned), threshold))

    def rotation(self) -> None:
        size, width = self.size, self.width
        self.source.function(
            "@real @rotate(@state *state, @real *row, long first, @real weight, @real fade)",
            f"""
            @real leverage = 0;
            @real *u = state->upper + first * {width - 1} - first * (first - 1) / 2;
            for (long i = first; i < {size}; u += {width - 1} - i, ++i) {{
              const @real p = row[i], old = state->pivots[i], kept = old - old * fade;
              const @real added = weight * p * p, pivot = kept + added;
              @real *rest = row + i + 1;
              state->pivots[i] = pivot;
              if (p == 0 || pivot == 0) continue;
              const @real keep = kept / pivot, take = weight * p / pivot;
              if (old > 0) leverage += p / old * p;
              weight *= keep;
              if (added < kept) {{ /* a small change is added, as `keep` has too few digits */
                for (long j = 0; j < {width - 1} - i; ++j) {{
                  rest[j] -= p * u[j];
                  u[j] += take * rest[j];
                }}
              }} else {{
                for (long j = 0; j < {width - 1} - i; ++j) {{
                  const @real given = rest[j];
                  rest[j] -= p * u[j];
                  u[j] = keep * u[j] + take * given;
                }}
              }}
            }}
            return leverage;""",
            "Fades the equations, and adds a row from `first` on. Returns its leverage before.",
        )

    def prediction(self) -> None:
        size, width, detects = self.size, self.width, self.task == "detect"
        parts = [
            f"""
            @real row[{width}];
            const @real *u = state->upper;
            if (@hidden(x, row + 1) < 0) return -1;
            row[0] = 1;""",
            f"for (long j = {size}; j < {width}; ++j) row[j] = 0;" * (not detects),
            f"""
            for (long i = 0; i < {size}; ++i) {{
              const @real p = row[i];
              for (long j = i + 1; j < {width}; ++j) row[j] -= p * *u++;
            }}""",
        ]
        if detects:
            parts.append(
                f"""
                @real leverage = 0;
                for (long i = 0; i < {size}; ++i) leverage += row[i] / state->pivots[i] * row[i];
                scores[0] = state->threshold - leverage;
                if (!isfinite(scores[0])) return -1;"""
            )
        else:
            parts += self._scores()
        self._function(
            "int @predict_with(const @state *state, const @real *x, @real *scores)",
            [*parts, choice(self.learner.program)],
            "As @predict, with all that the state has learned.",
        )

    def _in_units(self, value: str) -> str:
        return f"({value} * {self.scales}[j] + {self.shifts}[j])" if self.scales else value

    def _scores(self) -> list[str]:
        source, each = self.source, f"for (long j = 0; j < {self.targets}; ++j)"
        parts = [f"{each} scores[j] = -row[{self.size} + j];"]
        if "tilt" in self.learner.arrays:
            slopes, shifts, shares = map(source.reals, self.learner.arrays["tilt"])
            parts.append(
                f"""
                {each} {{ /* Platt scaling, while the class stays rare */
                  const @real mean = {self._in_units(f"state->upper[{self.size - 1} + j]")};
                  if (1 - fabs(mean) <= 4 * {shares}[j])
                    scores[j] = scores[j] * {slopes}[j] + {shifts}[j];
                }}"""
            )
        if self.scales:
            parts.append(f"{each} scores[j] = {self._in_units('scores[j]')};")
        parts.append(check("scores", self.targets))
        if "envelope" in self.clip:
            unlimited = np.repeat([[-np.inf], [np.inf]], self.targets, axis=1)
            least, most = map(self._within_range, self.clip.get("limits", unlimited))
            reach = self._within_range(self.clip["envelope"][2])
            parts.append(
                f"""
                {each} {{ /* a limit holds until a target has passed it */
                  const @real low = state->low[j], high = state->high[j];
                  const @real margin = {reach}[j] * (high - low);
                  if (scores[j] < low - margin) scores[j] = low - margin;
                  if (scores[j] > high + margin) scores[j] = high + margin;
                  if (low >= {least}[j] && scores[j] < {least}[j]) scores[j] = {least}[j];
                  if (high <= {most}[j] && scores[j] > {most}[j]) scores[j] = {most}[j];
                }}"""
            )
        return parts

    def _within_range(self, values: NDArray[Any]) -> str:
        largest = np.finfo(self.source.dtype).max
        return self.source.reals(values.clip(-largest, largest))

    def update(self) -> None:
        source, weights = self.source, self.learner.weights
        largest = source.number(_LARGEST[source.dtype.itemsize])
        weight = (
            f"{source.reals(weights)}[(long)y[0]]"
            if len(weights) > 1
            else source.number(weights[0])
        )
        fade, turns, full = self._fading()
        parts = [
            f"""
            @real row[{self.width}];
            if (@hidden(x, row + 1) < 0) return -1;
            row[0] = 1;""",
            *self._targets(),
            f"""
            for (long j = 0; j < {self.width}; ++j) {{
              if (!(fabs(row[j]) <= {largest})) return -1;
            }}
            const @real weight = {weight}, fade = {fade};""",
            self._tracking() if self.task == "detect" else "@rotate(state, row, 0, weight, fade);",
        ]
        if "envelope" in self.clip and self.task == "regress":
            parts.append(
                f"""
                for (long j = 0; j < {self.targets}; ++j) {{
                  if (y[j] < state->low[j]) state->low[j] = y[j];
                  if (y[j] > state->high[j]) state->high[j] = y[j];
                }}"""
            )
        given = {
            "detect": "y is not read",
            "classify": "y[0] is the number of its class",
            "label": "y has 0 or 1 for each label",
            "regress": "y has its targets",
        }[self.task]
        self._function(
            "int @update(@state *state, const @real *x, const @real *y)",
            [*parts, self._penalties(turns, full), "return 0;"],
            f"Learns a row; {given}.\n * Returns 0, or -1 for bad input, which changes nothing.",
        )

    def _targets(self) -> list[str]:
        if self.task == "detect":
            return ["(void)y;"]
        each, value = f"for (long j = 0; j < {self.targets}; ++j)", "y[j]"
        parts = ["if (!y) return -1;"]
        if (classes := self.learner.program.interface.classes) is not None:
            count = len(classes)
            parts.append(f"if (!(y[0] >= 0 && y[0] < {count}) || y[0] != floor(y[0])) return -1;")
            value = f"(@real)((long)y[0] == j + {count - self.targets} ? 1 : -1)"
        elif self.task == "label":
            parts.append(f"{each} {{\n  if (y[j] != 0 && y[j] != 1) return -1;\n}}")
            value = "2 * y[j] - 1"
        if self.scales:
            value = f"({value} - {self.shifts}[j]) / {self.scales}[j]"
        return [*parts, f"{each} row[{self.size} + j] = {value};"]

    def _tracking(self) -> str:
        """C code that adapts the threshold by counting alarms, as a header stores no sample."""
        step, share = map(self.source.number, (_TRACKING_STEP, self.learner.contamination))
        return f"""
            @real checksum = 0;
            for (long j = 0; j < {self.size}; ++j) checksum += row[j];
            const @real leverage = @rotate(state, row, 0, weight, fade);
            if (checksum != state->last) {{ /* an idle sensor must not lower the threshold */
              const @real drift = (log(leverage) - state->level) / {_LEVEL_ROWS};
              const @real alarm = leverage > state->threshold ? 1 : 0;
              const @real step = {step} * (1 + {_EARLY_ROWS} / (state->rows + {_LEVEL_ROWS}));
              state->threshold *= exp(drift + step * (alarm - {share}));
              state->level += drift;
              state->last = checksum;
            }}"""

    def _fading(self) -> tuple[str, str, str]:
        """C expressions for how forgetting acts on each row.

        They are the fraction by which the state fades, the number of penalties to restore, and the
        value to which a penalty is restored.
        """
        alpha, forgetting = self.learner.arrays["settings"][0, :2]
        number, size = self.source.number, self.size

        def plan(kept: float) -> tuple[float, float, float]:
            fading = -math.log(kept) * size
            turns = max(min(1, fading / math.log(_USUAL_FADING)), fading / math.log(_MOST_FADING))
            # So that the harmonic mean of the penalties is alpha.
            excess = math.expm1(fading / turns) / (fading / turns) if 0 < turns < size else 1
            return 1 - kept, min(turns, size), alpha * excess

        early = late = plan(forgetting)
        if self.source.dtype == np.float32:
            late = plan(min(forgetting, 1 - 1 / FLOAT_ROWS))
        fade, turns = (
            number(a) if a == b else f"state->rows < {FLOAT_ROWS} ? {number(a)} : {number(b)}"
            for a, b in zip(early[:2], late[:2], strict=True)
        )
        return fade, turns, number(late[2])

    def _penalties(self, turns: str, full: str) -> str:
        """C code that restores faded penalties. Otherwise constant input would become singular."""
        size, width = self.size, self.width
        stride = int(0.618 * size)  # alternates costly early rows of U with cheap late ones
        while math.gcd(stride, size) != 1:
            stride += 1
        forgotten = self.source.number(_FORGOTTEN[self.source.dtype.itemsize])
        return f"""
            for (long j = 0; j < {size - 1}; ++j) state->held[j] -= state->held[j] * fade;
            state->owed += {turns};
            if (state->rows < {FLOAT_ROWS}) state->rows += 1;
            for (; state->owed >= 1; state->owed -= 1) {{ /* penalties are restored in turn */
              const long i = (long)state->turn;
              @real *u = state->upper + i * {width - 1} - i * (i - 1) / 2;
              state->turn = (@real)((i + {stride}) % {size});
              for (long j = 0; j < {width - 1} - i; ++j) {{
                if (fabs(u[j]) < {forgotten}) u[j] = 0; /* subnormal numbers may be slow */
              }}
              if (i == 0 || state->held[i - 1] >= {full}) continue;
              for (long j = i; j < {width}; ++j) row[j] = j == i ? 1 : 0;
              @rotate(state, row, i, {full} - state->held[i - 1], 0);
              state->held[i - 1] = {full};
            }}"""

    def _function(self, signature: str, parts: list[str], comment: str) -> None:
        self.source.function(signature, "\f".join(filter(None, parts)), comment)

"""Runs a header on QEMU's Cortex-M4, for the tests and the benchmark."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BENCH = Path(__file__).resolve().parent
BOARD = BENCH.parent / "examples" / "vibration"
MISSING = [tool for tool in ("arm-none-eabi-gcc", "qemu-system-arm") if not shutil.which(tool)]


class Run(NamedTuple):
    results: NDArray[np.int64]  # of each call: the updates, and then the predictions
    instructions: NDArray[np.int64]
    scores: NDArray[Any]
    stack: int
    flash: int  # of the whole program, without its rows


def stated(header: str, what: str) -> int:
    return int(re.findall(rf"#define \w+_{what}_BYTES (\d+)", header)[0])


def run(
    folder: Path, header: str, x: NDArray[Any], y: NDArray[Any] | None = None, level: str = "-O2"
) -> Run:
    """Learns as many first rows as there are in ``y``, and scores the others."""
    dtype = np.dtype("f4" if "typedef float" in header else "f8")
    learned, y = (0, np.zeros((1, 1))) if y is None else (len(y), y.reshape(len(y), -1))
    lines = [f"enum {{ ROWS = {len(x)}, LEARNED = {learned}, TARGETS = {y.shape[1]} }};"]
    for name, values in (("inputs", x), ("targets", y)):
        numbers = ",".join(map(repr, values.astype(dtype).ravel().tolist())).replace("nan", "NAN")
        lines.append(f"static const model_real {name}[] = {{{numbers}}};")
    (folder / "rows.h").write_text("\n".join(lines) + "\n")
    (folder / "model.h").write_text(header)

    def output(command: str, *more: str | Path) -> str:
        words = [*command.split(), *map(str, more)]
        done = subprocess.run(words, cwd=folder, text=True, capture_output=True, timeout=120)
        if done.returncode:
            raise RuntimeError(f"{words[0]} failed:\n{done.stderr[-2000:]}")
        return done.stdout + done.stderr

    output(
        f"arm-none-eabi-gcc -std=c99 {level} -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard "
        "-nostartfiles --specs=nano.specs -Wl,--gc-sections,--defsym=ram_bytes=4M -o chip.elf -I.",
        *("-T", BOARD / "board.ld", "-I", BOARD),
        *(BOARD / "board.c", BENCH / "shipping" / "chip.c", "-lm"),
    )
    printed = output(
        "qemu-system-arm -M mps2-an386 -display none -nic none -semihosting -icount shift=0 "
        "-kernel chip.elf"
    )
    table = np.array([line.split() for line in printed.splitlines() if line[:1].isdigit()], int)
    scores = np.ascontiguousarray(table[learned:, 3:], np.uint32).view(dtype)
    flash = int(output("arm-none-eabi-size chip.elf").split()[6])
    flash -= (x.size + y.size * (learned > 0)) * dtype.itemsize
    return Run(table[:, 0] - 1, table[:, 1], scores, int(table[:, 2].max()), flash)

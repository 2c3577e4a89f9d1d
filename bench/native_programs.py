"""Build and run the programs in native/, which print times in nanoseconds."""

import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import elmcore


def microseconds(folder: Path, name: str, *arguments: object) -> NDArray[np.float64]:
    build, prefix = folder / "build", f"-DCMAKE_PREFIX_PATH={elmcore.library_prefix()}"
    source = Path(__file__).with_name("native")
    subprocess.check_output(
        ["cmake", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=Release", prefix]
    )
    subprocess.check_output(["cmake", "--build", build])
    printed = subprocess.check_output([build / name, *map(str, arguments)], cwd=folder)
    nanoseconds: NDArray[np.float64] = np.array(printed.split(), float)
    return nanoseconds / 1000

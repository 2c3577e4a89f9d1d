"""What was built, and where it lies."""

from pathlib import Path

from . import _elmcore as core


def show_config() -> None:
    """Print the version, instruction set, number of threads and compiler that are in use."""
    facts = {
        "elmcore": core.VERSION,
        "instruction set": f"{core.INSTRUCTION_SET} ({core.SIMD})",
        "this CPU allows": ", ".join(core.USABLE_SETS),
        "threads": core.thread_count(),
        "BLAS": f"none; elmcore's own kernels, on Eigen {core.EIGEN}",
        "compiler": core.COMPILER,
    }
    for name, value in facts.items():
        print(f"{name + ':':17}{value}")


def library_prefix() -> Path:
    """Find the C and C++ library that was installed with the package.

    Returns
    -------
    prefix : pathlib.Path
        The folder that holds ``include`` and ``lib``, for CMake's ``CMAKE_PREFIX_PATH``. A copy of
        it works without Python.
    """
    return Path(__file__).with_name("library")

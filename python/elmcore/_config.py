"""What was built, and where it lies."""

from pathlib import Path

from . import _elmcore as core


def show_config() -> None:
    """Print what runs: the instruction set, the threads and the matrix kernels."""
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
    """The folder of the library for C and C++, for CMake's ``CMAKE_PREFIX_PATH``.

    It holds ``include`` and ``lib``. A copy of it works without Python.
    """
    return Path(__file__).with_name("library")

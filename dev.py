"""Set up .venv, build elmcore into it, and run a task. Needs only Python and a C++ compiler.

python dev.py demo [FILE.npz]      train an H-ELM, and print its accuracy and time
python dev.py test [PYTEST ARGS]   run the C++ and Python tests
python dev.py lint                 run ruff, mypy and clang-format
python dev.py bench [NAME [ARGS]]  run a benchmark: mnist (the default), tabular, sdae, noise,
                                   stability, streams or disk
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
BUILD = ROOT / "build"


class Environment:
    """A virtual environment in the checkout, made on first use."""

    def __init__(self, name: str) -> None:
        self.bin = ROOT / name / ("Scripts" if os.name == "nt" else "bin")
        if not self.bin.exists():
            venv.create(ROOT / name, with_pip=True)

    def run(
        self, program: str, *arguments: str | Path, cwd: Path | None = ROOT, capture: bool = False
    ) -> str:
        done = subprocess.run(
            [self.bin / program, *arguments],
            cwd=cwd,
            env={**os.environ, "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}"},
            stdout=subprocess.PIPE if capture else None,
            text=True,
        )
        if done.returncode != 0:
            sys.exit(done.returncode)
        return done.stdout

    def install(self, *arguments: str | Path) -> None:
        self.run("python", "-m", "pip", "install", "--quiet", *arguments)


def build(*groups: str, cpp_tests: bool = False) -> Environment:
    """Build without isolation and in one folder, so that the next build is incremental."""
    print("Building elmcore; the first time takes a few minutes.", flush=True)
    environment = Environment(".venv")
    known = PROJECT["dependency-groups"] | PROJECT["project"]["optional-dependencies"]
    tools = [tool for group in groups for tool in known[group]]
    environment.install("cmake", "ninja", *PROJECT["build-system"]["requires"], *tools)
    environment.install(
        "--no-build-isolation",
        f"--config-settings=build-dir={BUILD}",
        f"--config-settings=cmake.define.ELMCORE_BUILD_TESTS={cpp_tests}",
        ROOT,
    )
    return environment


def demo(*arguments: str) -> None:
    build().run("python", ROOT / "examples" / "train_helm.py", *arguments, cwd=None)


def test(*arguments: str) -> None:
    environment = build("test", "files", "dask", cpp_tests=True)
    probe = "from elmcore._cpu import instruction_sets; print(*instruction_sets(), sep='|', end='')"
    usable = environment.run("python", "-c", probe, capture=True)
    environment.run(
        "ctest", "--test-dir", BUILD, "-C", "Release", "--output-on-failure", "-R", usable
    )
    environment.run("pytest", "--quiet", *arguments)


def lint() -> None:
    environment = Environment(".venv")
    environment.install("numpy", *PROJECT["dependency-groups"]["lint"])
    environment.run("ruff", "check")
    environment.run("ruff", "format", "--check")
    environment.run("mypy")
    environment.run("clang-format", "--dry-run", "--Werror", *sorted(ROOT.glob("cpp/**/*.[ch]pp")))


def bench(name: str = "mnist", *arguments: str) -> None:
    environment = build("plots", "files")
    if requirements := PROJECT["dependency-groups"].get(f"{name}-peers"):
        peers = Environment(".venv-peers")
        peers.install(*requirements)
        arguments = ("--peer-python", str(peers.bin / "python"), *arguments)
    environment.run("python", ROOT / "bench" / f"{name}.py", *arguments, cwd=None)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in ("demo", "test", "lint", "bench"):
        sys.exit(__doc__)
    globals()[sys.argv[1]](*sys.argv[2:])

"""Build wheels for other systems into dist/, and try them in those systems' own Python.

`python dev.py platforms` checks the tools and runs this. Builds are kept in build/platforms.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import ziglang

ROOT = Path(__file__).resolve().parents[1]
TESTS = ROOT / "tests"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
ZIG = Path(ziglang.__file__).with_name("zig")
VERSION = "{}.{}".format(*sys.version_info)
ABI = VERSION.replace(".", "")
QUICK_FILES = "saved_models", "ridge", "online_ridge", "lasso", "one_class"
QUICK_TESTS = [next(TESTS.glob(f"*/test_{name}.py")) for name in QUICK_FILES]
# Those are slow, or start a second Python, which QEMU cannot.
QUICK_TESTS += ["-k", "not (million or 2_to_the_31 or never_made_dense or hold_no_prediction)"]


class System(NamedTuple):
    cmake_name: str
    conda_name: str
    tag: str
    suffix: str
    zig_target: str = ""
    runner: tuple[str, ...] = ()
    tags_of_packages: tuple[str, ...] = ()


SYSTEMS = {
    "linux-arm": System(
        "Linux",
        "linux-aarch64",
        "linux_aarch64",
        f".cpython-{ABI}-aarch64-linux-gnu.so",
        # A core with NEON alone, which is also the quickest to emulate.
        runner=("qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"),
        tags_of_packages=("manylinux_2_28_aarch64", "manylinux2014_aarch64"),
    ),
    # Clang, since MinGW's GCC does not align the stack for AVX.
    "windows": System(
        "Windows",
        "win-64",
        "win_amd64",
        f".cp{ABI}-win_amd64.pyd",
        "x86_64-windows-gnu",
        ("wine",),
        ("win_amd64",),
    ),
    "macos-arm": System(
        "Darwin",
        "osx-arm64",
        "macosx_11_0_arm64",
        f".cpython-{ABI}-darwin.so",
        "aarch64-macos.11.0",
    ),
    "macos-intel": System(
        "Darwin", "osx-64", "macosx_11_0_x86_64", f".cpython-{ABI}-darwin.so", "x86_64-macos.11.0"
    ),
}


def run(*command, **environment):
    print("$", *command, flush=True)
    # Pipes, since Python under Wine cannot start with a file as a standard stream.
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=os.environ | environment, **streams) as process:
        for line in process.stdout:
            print(line.decode(errors="replace"), end="", flush=True)
    if process.returncode != 0:
        sys.exit(f"{command[0]} failed")


def python_of(system, folder):
    prefix = folder / f"python-{VERSION}"
    if not prefix.exists():
        place = "--prefix", prefix, "--platform", system.conda_name, "--channel", "conda-forge"
        overrides = {"CONDA_OVERRIDE_GLIBC": "2.36", "CONDA_OVERRIDE_OSX": "11.0"}
        run("micromamba", "create", "--quiet", "--yes", *place, f"python={VERSION}", **overrides)
    return prefix


def toolchain(system, folder):
    if not system.zig_target:
        return {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_CXX_COMPILER": "aarch64-linux-gnu-g++"}
    tools = {
        "CMAKE_CXX_COMPILER": f"c++ -g0 -target {system.zig_target}",  # Zig's default is -g
        "CMAKE_AR": "ar",
        "CMAKE_RANLIB": "ranlib",
        "CMAKE_RC_COMPILER": "rc",
    }
    for name, words in tools.items():  # CMake wants a program for each
        tools[name] = script = folder / f"zig-{words.split()[0]}"
        if not script.exists():
            given = '"${@/#-bundle/-shared}"'  # Zig crashes on a bundle, and Python loads either
            script.write_text(f"#!/bin/bash\nexec {shlex.quote(str(ZIG))} {words} {given}\n")
            script.chmod(0o755)
    unneeded = dict.fromkeys(["CMAKE_STRIP", "CMAKE_INSTALL_NAME_TOOL"], shutil.which("true"))
    return {
        "CMAKE_SYSTEM_NAME": system.cmake_name,
        "CMAKE_LINK_DEPENDS_USE_LINKER": "OFF",
        **tools,
        **unneeded,
    }


def build(system, folder, prefix):
    settings = toolchain(system, folder) | {
        "Python_EXECUTABLE": sys.executable,  # which has Eigen's headers
        "Python_INCLUDE_DIR": next(prefix.glob("include/**/Python.h")).parent,
        "PYBIND11_USE_CROSSCOMPILING": "ON",
    }
    if system.cmake_name == "Windows":
        settings["Python_LIBRARY"] = prefix / "libs" / f"python{ABI}.lib"
    options = [f"-Ccmake.define.{name}={value}" for name, value in settings.items()]
    options += [f"-Cbuild-dir={folder / f'build-{VERSION}'}", "-Ccmake.python-hints=false"]
    build_wheel = "build", "--wheel", "--no-isolation", "--outdir", ROOT / "dist"
    target = {"_PYTHON_HOST_PLATFORM": system.tag, "SETUPTOOLS_EXT_SUFFIX": system.suffix}
    run(sys.executable, "-m", *build_wheel, *options, ROOT, **target)
    return ROOT / "dist" / f"elmcore-{PROJECT['version']}-cp{ABI}-cp{ABI}-{system.tag}.whl"


def try_out(system, folder, prefix, wheel):
    packages, files = folder / "packages", folder / "files"
    tags = [f"--platform={tag}" for tag in (system.tag, *system.tags_of_packages)]
    # pip takes the conditions of requirements from this system, so those of Windows are named.
    wanted = wheel, "hypothesis", "opencv-python-headless", "pandas", "pytest", "colorama", "tzdata"
    place = "--upgrade", "--target", packages, "--only-binary=:all:", *tags
    run(sys.executable, "-m", "pip", "install", "--quiet", *place, *wanted)
    environment = {"PYTHONPATH": str(packages), "OPENBLAS_NUM_THREADS": "1"}
    python = *system.runner, prefix / "bin" / "python"
    if system.cmake_name == "Windows":
        python = *system.runner, prefix / "python.exe"
        # Wine's own C runtime lacks functions that NumPy needs, and its WMI hangs Python.
        environment |= {"WINEDLLOVERRIDES": "ucrtbase=n,b", "WINEDEBUG": "-all"}
        environment["WINEPREFIX"] = str(folder / "wine")
        (prefix / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)
        run("wine", "winecfg", "-v", "win10", **environment)
    run(*python, TESTS / "readme_example.py", **environment)
    run(*python, "-m", "pytest", "--quiet", *QUICK_TESTS, **environment)
    here, there = ((sys.executable,), {}), (python, environment)
    for action, (program, settings) in zip(
        ["write", "check"] * 2, [here, there, there, here], strict=True
    ):
        run(*program, TESTS / "exchange.py", action, files, **settings)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("systems", nargs="+", choices=SYSTEMS)
parser.add_argument("--build-only", action="store_true")
arguments = parser.parse_args()
for name in arguments.systems:
    system, folder = SYSTEMS[name], ROOT / "build" / "platforms" / name
    folder.mkdir(parents=True, exist_ok=True)
    prefix = python_of(system, folder)
    wheel = build(system, folder, prefix)
    if system.runner and not arguments.build_only:
        try_out(system, folder, prefix, wheel)
    print(f"{name}: {wheel}")

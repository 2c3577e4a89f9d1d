"""Set up .venv, build elmcore into it, and run a task. Needs only Python and a C++ compiler.

python dev.py demo [FILE.npz]      train a classifier of images, and print its accuracy and time
python dev.py test [PYTEST ARGS]   run the C++ and Python tests, on each instruction set
python dev.py docs                 build the manual into out/site
python dev.py lint                 run ruff, mypy and clang-format
python dev.py tidy                 run clang-tidy
python dev.py sanitize [ISA]       run the C++ tests under ASan and UBSan, then TSan; needs clang
python dev.py fuzz [SECONDS]       fuzz the readers of model files and of cells; needs clang
python dev.py versions [END] [PYTEST ARGS]
                                   run the Python tests on the oldest Python and packages that we
                                   allow, then on the newest; END is oldest or newest, for one alone
python dev.py bench [NAME [ARGS]]  run a benchmark: speed (the default), lasso, tabular,
                                   raw_tables, series, anomalies, intervals, streams, updates, disk,
                                   latency, chip, family, paper_tables, paper_images, sdae, noise,
                                   stability, images, fields, cars, tracking, weizmann, numerals,
                                   small, embeddings, continual or gpu
python dev.py wheel                build the last commit into dist/, and try it as a user would
python dev.py platforms [SYSTEMS]  from Linux, build wheels for linux-arm, windows, macos-arm and
                                   macos-intel, and test the first two under QEMU and Wine
"""

import os
import platform
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
GROUPS = PROJECT["dependency-groups"] | PROJECT["project"]["optional-dependencies"]
BUILD_TOOLS = "cmake", "ninja", *PROJECT["build-system"]["requires"]
BUILD = ROOT / "build"
TEST_GROUPS = "test", "files", "dask", "onnx", "plot", "vision"
LATE_TOOLS = "h5py", "onnxruntime"  # these get wheels months after a new Python
IN_TWO = "-n", "2", "--dist", "worksteal"
# The lowest set that has every kind of kernel.
CHECKED_ISA = "avx2" if platform.machine() == "x86_64" else "baseline"
SOURCES_OF_TOOLS = {
    "aarch64-linux-gnu-g++": "Debian's g++-aarch64-linux-gnu",
    "clang++": "Debian's clang and libclang-rt-dev",
    "git": "Debian's git",
    "micromamba": "conda-forge",
    "pkg-config": "Debian's pkg-config",
    "qemu-aarch64": "Debian's qemu-user",
    "qemu-x86_64": "Debian's qemu-user",
    "wine": "Debian's wine and wine64",
}


class Environment:
    """A virtual environment in the checkout, made on first use."""

    def __init__(self, name: str | Path) -> None:
        self.bin = ROOT / name / ("Scripts" if os.name == "nt" else "bin")
        if not self.bin.exists():
            venv.create(ROOT / name, with_pip=True)

    def run(
        self,
        program: str | Path,
        *arguments: str | Path,
        cwd: Path | None = ROOT,
        capture: bool = False,
        **settings: str,
    ) -> str:
        done = subprocess.run(
            [self.bin / program, *arguments],
            cwd=cwd,
            env={**os.environ, "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}", **settings},
            stdout=subprocess.PIPE if capture else None,
            text=True,
        )
        if done.returncode != 0:
            sys.exit(done.returncode)
        return done.stdout

    def ask(self, code: str) -> str:
        return self.run("python", "-c", code, capture=True).strip()

    def install(self, *arguments: str | Path) -> None:
        self.run("python", "-m", "pip", "install", "--quiet", "--no-compile", *arguments)


def require(*tools: str) -> None:
    """Fail before the minutes of compiling, not after them."""
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        sys.exit("\n".join(f"Install {tool}, from {SOURCES_OF_TOOLS[tool]}." for tool in missing))


def build(*groups: str, cpp_tests: bool = False, place: str = ".venv") -> Environment:
    """Install into .venv, without isolation and in one folder, so that a rebuild is incremental."""
    print("Building elmcore; the first time takes a few minutes.", flush=True)
    environment = Environment(place)
    environment.install(*BUILD_TOOLS, *(tool for group in groups for tool in GROUPS[group]))
    environment.install(
        "--no-build-isolation",
        f"--config-settings=build-dir={BUILD}",
        f"--config-settings=cmake.define.ELMCORE_BUILD_TESTS={cpp_tests}",
        ROOT,
    )
    return environment


def checkers(*tools: str) -> Environment:
    """An environment without elmcore, so that checks may run beside a build."""
    environment = Environment(".venv-checks")
    environment.install(*tools)
    return environment


def sanitized(program: str, sanitizers: str, isa: str) -> Path:
    """Build a program of cpp/checks."""
    require("clang++")
    environment, folder = checkers(*BUILD_TOOLS), BUILD / f"{sanitizers.split(',')[0]}-{isa}"
    options = {
        "CMAKE_CXX_COMPILER": "clang++",
        "Python_EXECUTABLE": environment.bin / "python",
        "SANITIZERS": sanitizers,
        "ELMCORE_ONLY_ISA": isa,
    }
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    environment.run("cmake", "-S", "cpp/checks", "-B", folder, "-GNinja", *definitions)
    environment.run("cmake", "--build", folder, "--target", program)
    return folder / program


def demo(*arguments: str) -> None:
    build().run("python", ROOT / "examples" / "train.py", *arguments, cwd=None)


def test(*arguments: str) -> None:
    environment = build(*TEST_GROUPS, "lint", cpp_tests=True)
    usable = environment.ask("import elmcore; print(*elmcore._elmcore.USABLE_SETS)").split()
    environment.run(
        "ctest", "--test-dir", BUILD, "-C", "Release", "--output-on-failure", "-R", "|".join(usable)
    )
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, and slow the other process
    environment.run("pytest", "--quiet", *(arguments or IN_TWO))
    if arguments:
        return
    stubs = "--allowlist", ".ci/stubtest-allowlist.txt", "elmcore._elmcore"
    environment.run("stubtest", "--mypy-config-file", "pyproject.toml", *stubs)
    for isa in usable[:-1]:
        print(f"The numerical tests, on {isa}", flush=True)
        environment.run(
            "pytest",
            "--quiet",
            *IN_TWO,
            "-m",
            "each_isa and not slow and not huge",
            ELMCORE_ISA=isa,
        )


def docs() -> None:
    site = ROOT / "out" / "site"
    strictly = "--fail-on-warning", "--nitpicky", "--fresh-env", "--quiet"
    build("docs", "plot").run("sphinx-build", *strictly, "--conf-dir", "docs", ROOT, site)
    print(shutil.copy(site / "README.html", site / "index.html"))


def lint() -> None:
    environment = checkers("narwhals", "numpy", *GROUPS["lint"])
    environment.run("ruff", "check")
    environment.run("ruff", "format", "--check")
    environment.run("mypy")
    patterns = [
        f"{top}/**/*.[ch]{end}" for top in ("cpp", "bench", "examples") for end in ("", "pp")
    ]
    sources = [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    environment.run("clang-format", "--dry-run", "--Werror", *sources)


def tidy() -> None:
    """Check all sources as one file, so that Eigen is instantiated once."""
    environment = checkers(*BUILD_TOOLS, *GROUPS["tidy"])
    folders = "cpp/src/**", "cpp/library", "cpp/bindings"
    sources = [path for folder in folders for path in sorted(ROOT.glob(f"{folder}/*.cpp"))]
    BUILD.mkdir(exist_ok=True)
    (BUILD / "all.cpp").write_text("".join(f'#include "{path}"\n' for path in sources), "utf-8")
    foreign = environment.ask(
        "import eigency, pybind11, sysconfig; print(eigency.__path__[0] + '/eigen', "
        "pybind11.get_include(), sysconfig.get_path('include'), sep='\\n')"
    )
    flags = [
        *("-std=c++17", "-DNDEBUG", "-march=haswell", "-Icpp/src", "-Icpp/library/include"),
        *(f"-isystem{folder}" for folder in foreign.splitlines()),
        *('-DELMCORE_VERSION=""', '-DELMCORE_COMPILER=""', "-DELMCORE_HAS_avx2"),
        *("-DELMCORE_ISA=avx2", "-DELMCORE_KERNELS=avx2_kernels"),
    ]
    environment.run("clang-tidy", "--quiet", BUILD / "all.cpp", "--", *flags)


def sanitize(isa: str = CHECKED_ISA) -> None:
    os.environ["ELMCORE_MODEL"] = str(ROOT / "tests" / "saved" / "v1" / "HELMClassifier.elm")
    for sanitizers, names in ("address,undefined", ""), ("thread", "threads"):
        # Older sanitizers fail at random where the system spreads addresses widely.
        command = "setarch", "-R", sanitized("checks", sanitizers, isa), names
        if subprocess.run(command).returncode != 0:
            sys.exit(f"the tests failed under -fsanitize={sanitizers}")


def fuzz(seconds: str = "300") -> None:
    limits = f"-max_total_time={int(seconds)}", "-timeout=25", "-malloc_limit_mb=256"
    programs = {
        reader: sanitized(f"fuzz_{reader}", "fuzzer-no-link,address,undefined", "baseline")
        for reader in ("cells", "model_file")
    }
    environment, folder = build("test"), programs["cells"].parent
    environment.run("python", ROOT / "tests" / "fuzz_seeds.py", folder / "corpus")
    for reader, program in programs.items():
        environment.run(program, *limits, folder / "corpus" / reader, cwd=folder)


def environment_at(end: str) -> Environment:
    """elmcore and the tests' packages, all at their oldest or all at their newest."""
    project, folder = PROJECT["project"], BUILD / "versions" / end
    wanted = [*BUILD_TOOLS, *project["dependencies"]]
    # The pinned PyTorch is gigabytes, and its tests skip without it.
    wanted += [each for group in TEST_GROUPS for each in GROUPS[group] if "torch" not in each]
    python = "python"
    if end == "oldest":
        python += project["requires-python"].replace(">=", "=")
        wanted = [each.replace(">=", "==") for each in wanted] + GROUPS["oldest"]
    else:
        wanted = [each for each in wanted if each not in LATE_TOOLS]
    shutil.rmtree(folder / "python", ignore_errors=True)  # what was newest last time is no longer
    place = "--prefix", folder / "python", "--channel", "conda-forge"
    subprocess.run(["micromamba", "create", "--quiet", "--yes", *place, python, "pip"], check=True)
    environment = Environment(folder / "python")
    environment.install(*wanted)
    environment.install(
        "--no-build-isolation", f"--config-settings=build-dir={folder / 'build'}", ROOT
    )
    return environment


def versions(*arguments: str) -> None:
    require("micromamba")
    ends = ["oldest", "newest"]
    if arguments and arguments[0] in ends:
        ends, arguments = [arguments[0]], arguments[1:]
    for end in ends:
        environment = environment_at(end)
        print(f"The {end} versions:", environment.ask("import elmcore; elmcore.show_config()"))
        left_out = [
            f"--ignore={path}"
            for path in sorted(ROOT.glob("tests/*/test_*.py"))
            if end == "newest"
            and any(f"\nimport {tool}\n" in path.read_text("utf-8") for tool in LATE_TOOLS)
        ]
        print(*left_out, sep="\n", flush=True)
        options = *left_out, *(arguments or IN_TWO)
        environment.run("pytest", "--quiet", *options, OPENBLAS_NUM_THREADS="1")


def bench(name: str = "speed", *arguments: str) -> None:
    scripts = {path.stem: path for path in ROOT.glob("bench/*/*.py")}
    if name not in scripts:
        sys.exit(__doc__)
    if name == "lasso":  # adelie needs NumPy 1
        environment = build(name, place=".venv-lasso")
    else:
        environment = build("bench", "files", "onnx", "plot", "vision", *[name] * (name in GROUPS))
    if requirements := GROUPS.get(f"{name}-peers"):
        peers = Environment(".venv-peers")
        peers.install(*requirements)
        arguments = ("--peer-python", str(peers.bin / "python"), *arguments)
    environment.run("python", scripts[name], *arguments, cwd=None, PYTHONPATH=str(ROOT / "bench"))


def wheel() -> None:
    require("git", "micromamba", "pkg-config", "qemu-x86_64")
    checkers(*GROUPS["wheel"]).run("python", ROOT / "tests" / "try_wheel.py")


def platforms(*arguments: str) -> None:
    runners = {"linux-arm": "qemu-aarch64", "windows": "wine"}
    if all(word.startswith("-") for word in arguments):
        arguments = (*runners, "macos-arm", "macos-intel", *arguments)
    emulators = [runners[name] for name in arguments if name in runners]
    emulators *= "--build-only" not in arguments
    require("micromamba", *emulators, *["aarch64-linux-gnu-g++"] * ("linux-arm" in arguments))
    tools = *BUILD_TOOLS, *GROUPS["platforms"]
    environment = build("platforms", "test") if emulators else checkers(*tools)
    environment.run("python", ROOT / "tests" / "try_platforms.py", *arguments)


if __name__ == "__main__":
    every = demo, test, docs, lint, tidy, sanitize, fuzz, versions, bench, wheel, platforms
    tasks = {task.__name__: task for task in every}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](*sys.argv[2:])

"""Build the last commit into dist/, and try it as a user would. `python dev.py wheel` runs this.

The wheel is built much as manylinux builds a release: by GCC 14, for glibc 2.28. It is then tried
with this system's own compiler and libraries, which may be older.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "tests" / "readme_example.py"
RELEASE = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["cibuildwheel"]
GCC = ROOT / "build" / "wheel" / "gcc"


def run(*command, capture=False, **environment):
    print("$", *command, flush=True)
    options = {"check": True, "stdout": subprocess.PIPE if capture else None, "text": True}
    return subprocess.run(command, cwd=folder, env=os.environ | environment, **options).stdout


def built_wheel():
    if not GCC.exists():
        packages = "gxx_impl_linux-64=14", "sysroot_linux-64=2.28"
        run("micromamba", "create", "--yes", "--prefix", GCC, "--channel", "conda-forge", *packages)
    # This compiler would write its own folder into the wheel, as a place to look for libraries.
    (specs,) = GCC.glob("lib/gcc/*/*/specs")
    specs.write_text(re.sub(r"%\{!static:-rpath .*?\}", "", specs.read_text()))
    run("git", "clone", "--quiet", ROOT, "clone")
    settings = [f"-C{name}={value}" for name, value in RELEASE["linux"]["config-settings"].items()]
    # This builds the wheel from the source archive, which shows that the archive is complete.
    run(
        *(sys.executable, "-m", "build", *settings, "--outdir", "built", "clone"),
        CXX=str(GCC / "bin" / "x86_64-conda-linux-gnu-g++"),
        # manylinux likewise links statically what an old libstdc++ lacks.
        LDFLAGS="-static-libstdc++ -Wl,--exclude-libs,libstdc++.a",
    )
    repair = "auditwheel", "repair", "--plat", "manylinux_2_28_x86_64", "--wheel-dir", "repaired"
    run(*repair, *folder.glob("built/*.whl"))
    (wheel,) = folder.glob("repaired/*.whl")
    return wheel


def check_metadata(wheel):
    with zipfile.ZipFile(wheel) as archive:
        files = {name.partition(".dist-info/")[2]: name for name in archive.namelist()}
        description = archive.read(files["METADATA"]).decode().partition("\n\n")[2]
    licences = ROOT / "LICENSE", *ROOT.glob("licenses/*")
    assert {f"licenses/{path.relative_to(ROOT)}" for path in licences} <= files.keys()
    assert "```python" in description
    assert not re.findall(r"\]\((?!https://).*?\)", description), "these would break on PyPI"


def installed(name, requirement):
    venv.create(folder / name, with_pip=True)
    python = folder / name / "bin" / "python"
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", requirement)
    run(python, EXAMPLE)
    return python


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    wheel = built_wheel()
    (ROOT / "dist").mkdir(exist_ok=True)
    for product in (wheel, *folder.glob("built/*.tar.gz")):
        print(shutil.copy(product, ROOT / "dist"))
    check_metadata(wheel)
    python = installed("from-wheel", wheel)
    run(python, ROOT / "tests" / "try_linking.py")
    without_avx = "qemu-x86_64", "-cpu", "Nehalem"
    report = run(*without_avx, python, EXAMPLE, capture=True, OPENBLAS_CORETYPE="Nehalem")
    print(report)
    assert "this CPU allows: baseline\n" in report
    installed("from-git", f"git+{ROOT.as_uri()}")

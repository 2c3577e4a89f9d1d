"""Build the last commit into dist/, and try it as a user would. Needs Linux and qemu-user."""

import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "tests" / "readme_example.py"


def run(*command):
    print("$", *command, flush=True)
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def installed(name, requirement):
    venv.create(folder / name, with_pip=True)
    python = folder / name / "bin" / "python"
    run(python, "-m", "pip", "install", "--quiet", requirement)
    print(run(python, EXAMPLE))
    return python


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    run("git", "clone", "--quiet", ROOT, "clone")
    # This builds the wheel from the source archive, which shows that the archive is complete.
    run(sys.executable, "-m", "build", "--outdir", "built", "clone")
    run("auditwheel", "repair", "--wheel-dir", "repaired", *folder.glob("built/*.whl"))
    (wheel,) = folder.glob("repaired/*.whl")
    python = installed("from-wheel", wheel)
    report = run("qemu-x86_64", "-cpu", "Nehalem", python, EXAMPLE)
    print(report)
    assert "this CPU allows: baseline\n" in report
    installed("from-git", f"git+{ROOT.as_uri()}")
    (ROOT / "dist").mkdir(exist_ok=True)
    for product in (wheel, *folder.glob("built/*.tar.gz")):
        print(shutil.copy(product, ROOT / "dist"))

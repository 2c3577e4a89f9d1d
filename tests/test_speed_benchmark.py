import os
import subprocess
import sys

import pytest

from support import DATA, ROOT, load_data, posix_only


@posix_only
@pytest.mark.slow
def test_the_quick_mode_writes_its_tables(tmp_path, monkeypatch):
    for name in ("mnist", "tabular/glass"):
        load_data(name)
    monkeypatch.setenv("ELMCORE_DATA", str(DATA))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "bench"), prepend=os.pathsep)
    command = [sys.executable, ROOT / "bench" / "speed" / "speed.py", "--quick", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    tables = (tmp_path / "speed.md").read_text("utf-8")
    for work in ("H-ELM", "ELM, glass", "`fista`", "`ridge`", "`ridge_path`", "Two threads"):
        assert work in tables

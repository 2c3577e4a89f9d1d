"""Run the README's example in an empty folder. Wheels are tried with this."""

import contextlib
import re
import tempfile
from pathlib import Path

import elmcore

elmcore.show_config()
assert Path(elmcore.__file__).with_name("py.typed").exists()
assert (Path(elmcore.library_prefix()) / "include" / "elmcore").is_dir()
readme = (Path(__file__).resolve().parents[1] / "README.md").read_text("utf-8")
names = {}
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    exec("\n".join(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)), names)
assert names["model"].score(names["X_test"], names["y_test"]) > 0.97
assert list(names["predictor"].predict(names["X_test"])) == list(
    names["model"].predict(names["X_test"])
)

"""Link programs in C and C++ to both libraries of the installed wheel, with this system's tools."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import elmcore

ROOT = Path(__file__).resolve().parents[1]
PREFIX = elmcore.library_prefix()
MODEL = ROOT / "tests" / "saved" / "v1" / "HELMClassifier.elm"


def run(*command, given=None, **settings):
    environment = os.environ | settings
    return subprocess.run(command, input=given, env=environment, capture_output=True, text=True)


def output_of(*command, **settings):
    done = run(*command, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


predictor = elmcore.Predictor.load(MODEL)
row = np.arange(predictor.n_features, dtype=float)
words = [*map(str, row)]
with tempfile.TemporaryDirectory() as folder:
    program = Path(folder) / "program"
    for package in "elmcore", "elmcore_static":
        search = {"PKG_CONFIG_PATH": str(PREFIX / "lib" / "pkgconfig")}
        flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", package, **search))
        flags += ["-pthread", f"-Wl,-rpath,{PREFIX / 'lib'}"]
        for compiler, source, arguments in [
            (["cc"], "c/predict.c", words),
            (["c++", "-std=c++17"], "cpp/serve.cpp", []),
        ]:
            output_of(*compiler, ROOT / "examples" / source, "-o", program, *flags)
            label, *scores = output_of(program, MODEL, *arguments, given=" ".join(words)).split()
            assert label == str(predictor.predict(row))
            np.testing.assert_allclose(np.array(scores, float), predictor.scores(row), atol=1e-5)
            # Within the library, this error is an exception, which needs the C++ runtime.
            refused = run(program, __file__, *arguments, given="")
            assert refused.returncode == 1, refused.stderr
            assert "not an elmcore model file" in refused.stderr
            print(f"{source} links to {package} and runs")

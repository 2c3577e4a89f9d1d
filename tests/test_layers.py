"""Dependencies point one way, as docs/architecture.md lays them out."""

import ast
import inspect
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

import elmcore
from support import ESTIMATORS, ROOT

CORE = ["simd", "platform", "data", "linalg", "solvers", "model"]
TRAINING = ["engine", "rows", "readout", "features", "rules", "tuning", "linear"]
CORE += [*(f"training/{part}" for part in TRAINING), "training", "training/stream"]
SUBPACKAGES = ["_data", "_model", "_backends", "_solvers", "_estimators", "vision", "_saving"]
PACKAGE = ROOT / "python" / "elmcore"


def test_the_core():
    for path in ROOT.glob("cpp/src/**/*pp"):
        text = path.read_text("utf-8")
        own = path.parent.relative_to(ROOT / "cpp/src").as_posix()
        own, *used = (
            CORE.index(re.sub("/(steps|lasso)", "", folder))
            for folder in [own, *re.findall(r'#include "(.*)/', text)]
        )
        assert max(used, default=0) <= own, path
        assert CORE[own] != "model" or CORE.index("solvers") not in used, path
        assert "pybind11" not in text
        assert own == 0 or not re.search("EIGEN_VECTORIZE|Eigen::internal::p", text), path


def file_of(module):
    return module / "__init__.py" if module.is_dir() else module.with_suffix(".py")


def imports(path, nodes):
    """Modules of the package, as paths, and the names of other packages."""
    for node in nodes:
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
            home = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{home}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            top, *rest = name.split(".")
            module = PACKAGE.joinpath(*rest)
            if top != "elmcore":
                yield top
            elif file_of(module).exists():
                yield file_of(module)
            elif "_elmcore" not in rest:  # which is compiled
                yield file_of(module.parent)


def graph(nodes_of):
    return {
        path: set(imports(path, nodes_of(ast.parse(path.read_text("utf-8")))))
        for path in PACKAGE.rglob("*.py")
    }


def test_no_imports_form_a_circle():
    """Those inside functions and under TYPE_CHECKING count too."""
    TopologicalSorter(graph(ast.walk)).prepare()  # its CycleError lists the circle


def test_the_package():
    direct, reached = graph(lambda module: module.body), {}
    for module in TopologicalSorter(direct).static_order():
        reached[module] = {module}.union(*(reached[each] for each in direct.get(module, ())))
    assert not reached[PACKAGE / "__init__.py"] & {"scipy", "sklearn", "tqdm"}
    assert "torch" not in reached[PACKAGE / "_saving" / "files.py"]
    for number, name in enumerate(SUBPACKAGES):
        later = {PACKAGE / each for each in SUBPACKAGES[number + 1 :]}
        for path in (PACKAGE / name).glob("*.py"):
            assert not later & {getattr(each, "parent", None) for each in reached[path]}, path


def defaults(kind):
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()}


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if "Regressor" in kind.__name__])
def test_constructors_that_scikit_learn_makes_us_repeat_agree(kind):
    twin = getattr(elmcore, kind.__name__.replace("Regressor", "Classifier"))
    shared = {name: value for name, value in defaults(kind).items() if name != "loss"}
    assert defaults(twin) == {**shared, "class_weight": None}
    if kind is elmcore.SDAEDPELMRegressor:
        assert defaults(kind).items() >= defaults(elmcore.SDAE).items()


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_estimator_has_few_ancestors(kind):
    assert sum(each.__module__.startswith("elmcore") for each in kind.__mro__[1:]) <= 3

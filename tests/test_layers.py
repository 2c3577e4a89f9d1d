"""Dependencies point one way, as docs/architecture.md lays them out."""

import ast
import inspect
import re
from graphlib import TopologicalSorter

import pytest

import elmcore
from support import ESTIMATORS, ROOT

MAY_INCLUDE = {
    "kernels": {"kernels"},
    "solvers": {"kernels", "solvers"},
    "runtime": {"kernels", "runtime"},
    "training": {"kernels", "solvers", "runtime", "training"},
}
PACKAGE = ROOT / "python" / "elmcore"


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_the_core(layer):
    files = [*ROOT.glob(f"cpp/src/{layer}/*"), *ROOT.glob(f"cpp/include/elmcore/{layer}/*")]
    text = "".join(path.read_text("utf-8") for path in files)
    assert set(re.findall(r'#include "(?:elmcore/)?([^/"]+)/', text)) == MAY_INCLUDE[layer]
    assert "pybind11" not in text


def imports_at_the_top(path):
    """Modules of the package, as paths, and the names of other packages."""
    for node in ast.parse(path.read_text("utf-8")).body:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]
        elif isinstance(node, ast.ImportFrom):
            for name in [node.module] if node.module else [alias.name for alias in node.names]:
                module = path.parents[node.level - 1] / name
                yield module / "__init__.py" if module.is_dir() else module.with_suffix(".py")


def test_the_package():
    direct = {path: set(imports_at_the_top(path)) for path in PACKAGE.rglob("*.py")}
    reached = {}
    for module in TopologicalSorter(direct).static_order():  # which refuses a cycle
        reached[module] = {module}.union(*(reached[each] for each in direct.get(module, ())))
    assert not reached[PACKAGE / "__init__.py"] & {"scipy", "sklearn", "tqdm"}
    seeing = {
        path.name
        for path in PACKAGE.glob("*.py")
        if any(getattr(each, "parent", None) == PACKAGE / "vision" for each in reached[path])
    }
    assert seeing == {"_saving.py"}


def defaults(kind):
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()}


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if "Regressor" in kind.__name__])
def test_constructors_that_scikit_learn_makes_us_repeat_agree(kind):
    twin = getattr(elmcore, kind.__name__.replace("Regressor", "Classifier"))
    assert defaults(twin) == {**defaults(kind), "class_weight": None}
    if kind is elmcore.SDAEDPELMRegressor:
        assert defaults(kind).items() >= defaults(elmcore.SDAE).items()

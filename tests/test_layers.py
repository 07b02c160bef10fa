"""Each layer imports only from those below it, and keeps clear of the libraries that belong to the others."""

import ast
import pkgutil
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from itertools import takewhile
from pathlib import Path

import pytest

import pdedsl

# From the lowest to the highest. `__init__` is the package's own face.
ORDERS = {
    "pdedsl": "errors support settings tables problem language engine lowering accuracy result report storage "
    "solution choosing solving residuals bench testing __init__ cli __main__",
    "pdedsl.language": "syntax symbolic semantics checks model printing reading __init__",
    "pdedsl.engine": "runtime taylor terms ansatz optimisers loss sampling balancing estimate strategy "
    "patches loop marching __init__",
}
ROOT = Path(pdedsl.__file__).parents[1]
MODULES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in (ROOT / "pdedsl").rglob("*.py")}


def imports(node, with_annotations):
    """The package's modules that are imported anywhere under the node, lazily or not."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING" and not with_annotations:
        return
    if isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            guesses = (each + end for each in (name, name.rpartition(".")[0]) for end in ("", ".__init__"))
            yield from [guess for guess in guesses if guess in MODULES][:1]
    for child in ast.iter_child_nodes(node):
        yield from imports(child, with_annotations)


def graph(with_annotations):
    return {name: set(imports(ast.parse(path.read_bytes()), with_annotations)) for name, path in MODULES.items()}


def is_upward(importer, imported):
    pairs = list(zip(importer.split("."), imported.split("."), strict=False))
    shared = [a for a, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    order = ORDERS.get(".".join(shared), "").split()
    return bool(order) and order.index(pairs[len(shared)][0]) < order.index(pairs[len(shared)][1])


def test_no_layer_imports_from_a_higher_one():
    assert is_upward("pdedsl.engine.loss.scales", "pdedsl.engine.loop")
    assert not [(a, b) for a, imported in graph(with_annotations=True).items() for b in imported if is_upward(a, b)]


def test_no_modules_import_each_other_in_a_cycle():
    assert len(list(TopologicalSorter(graph(with_annotations=False)).static_order())) == len(MODULES)


def test_the_engine_is_entered_only_through_its_face():
    outside = [imported for name, imported in graph(True).items() if not name.startswith("pdedsl.engine.")]
    assert {name for name in set().union(*outside) if name.startswith("pdedsl.engine.")} == {"pdedsl.engine.__init__"}


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("language", {"torch"}),
        ("problem", {"torch", "lark"}),
        ("lowering", {"lark"}),
        ("engine", {"lark", "matplotlib"}),
        ("report", {"lark"}),
    ],
)
def test_imports(package, forbidden):
    root = import_module(f"pdedsl.{package}")
    modules = [module.name for module in pkgutil.walk_packages(root.__path__, f"{root.__name__}.")]
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not forbidden.intersection(loaded)


def test_the_engine_knows_a_problem_only_by_its_geometry():
    used = set().union(*(imported for name, imported in graph(True).items() if name.startswith("pdedsl.engine.")))
    assert all(name.startswith("pdedsl.problem.geometry.") for name in used if name.startswith("pdedsl.problem."))

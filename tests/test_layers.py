"""Each layer keeps clear of the libraries that belong to the others."""

import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("language", {"torch"}),
        ("geometry", {"torch", "sympy", "lark"}),
        ("lowering", {"lark"}),
        ("engine", {"lark", "sympy", "matplotlib"}),
        ("report", {"lark"}),
    ],
)
def test_imports(package, forbidden):
    root = import_module(f"pdedsl.{package}")
    modules = [module.name for module in pkgutil.walk_packages(root.__path__, f"{root.__name__}.")]
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not forbidden.intersection(loaded)

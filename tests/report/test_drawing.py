import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pdedsl

DRAW = """
import io, os
from pdedsl.report.drawing import Figure, matplotlib
Figure().savefig(io.BytesIO(), format="png")
print(os.environ["MPLBACKEND"], matplotlib.get_backend())
"""


@pytest.mark.parametrize(("backend", "in_force"), [("svg", "svg"), ("not_installed", None)])
def test_the_users_backend_is_kept_and_need_not_exist(backend, in_force):
    done = subprocess.run(
        [sys.executable, "-c", DRAW], env=os.environ | {"MPLBACKEND": backend}, capture_output=True, text=True
    )
    assert done.stdout.startswith(f"{backend} {in_force or ''}"), done.stderr


def test_nothing_else_imports_matplotlib():
    sources = Path(pdedsl.__file__).parent.rglob("*.py")
    importers = [path.name for path in sources if re.search(rb"(?m)^ *(from|import) matplotlib", path.read_bytes())]
    assert importers == ["drawing.py"]

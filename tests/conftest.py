import os
import shutil
import subprocess

import numpy as np
import pytest
import torch

import pdedsl

# The tests' solves are too small to gain from threads, and the tests run side by side.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"

# Small and quick, yet with a coordinate of each kind, a system, a constant and a part cut out of the box.
PLATE = """\
const    a = 1
domain   (x, y) in box([0, 0], [2, 1]) - ball([1, 0.5], 0.1)
unknown  u, v
exact    u = a*exp(x/2)*cos(y)
exact    v = x*y
equation -laplace(u) + v = manufactured
equation -laplace(v) = 0
boundary u = exact
boundary v = exact
"""


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")


@pytest.fixture(scope="session")
def plate():
    return pdedsl.solve(pdedsl.parse(PLATE, a=2), stages=2, width=6, depth=2, device="cpu")


@pytest.fixture(scope="session")
def plate_run(plate, tmp_path_factory):
    return plate.save(tmp_path_factory.mktemp("runs") / "plate")


@pytest.fixture
def pdflatex(tmp_path):
    """Compiles a piece of LaTeX, and fails the test if it cannot."""
    if not shutil.which("pdflatex"):
        pytest.skip("there is no pdflatex")

    def pdflatex(body):
        document = rf"\documentclass{{article}}\usepackage{{amsmath,booktabs}}\begin{{document}}{body}\end{{document}}"
        (tmp_path / "page.tex").write_text(document, encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "page.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout

    return pdflatex


@pytest.fixture
def data(tmp_path):
    """From columns to the statement that names a table of them."""

    def statement(**columns):
        path = tmp_path / "probes.csv"
        np.savetxt(path, np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns), comments="")
        return f'data "{path.as_posix()}"\n'

    return statement

"""Runs the tests marked `gpu`, then times solves on CUDA and prints a Markdown table.

    python tests/benchmarks/gpu.py [--no-tests] [--seed N]

Each solve is a command of its own, so its seconds include loading CUDA's libraries and recording graphs.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

import pdedsl

TESTS = Path(__file__).parents[1]
SOLVES = [
    "nonlinear10d --tol 1e-6",
    "burgers --tol 4e-7",
    "nonlinear10d",
    "burgers",
    "kovasznay",
    "surrogate8p",
    "nonlinear10d --dtype float32 --tol 1e-3",
]


def row(arguments, seed):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pdedsl", "solve", *arguments.split(), "--device", "cuda", "--out", folder]
        start = time.monotonic()
        subprocess.run([*command, "--seed", str(seed)], check=True, capture_output=True)
        whole, solution = time.monotonic() - start, pdedsl.open_run(folder)
    errors = [error.relative_l2 for error in solution.errors.values()]
    cells = [f"`{arguments}`", f"{max(errors):.1e}", f"{solution.estimated_error:.1e}"]
    cells += [solution.ansatz.size, solution.history[-1].steps]
    cells += [f"{seconds:.1f}" for seconds in (solution.history[-1].seconds, solution.seconds, whole)]
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--no-tests", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device")
    marked = [path for path in TESTS.rglob("test_*.py") if "mark.gpu" in path.read_text(encoding="utf-8")]
    failed = 0 if options.no_tests else subprocess.call([sys.executable, "-m", "pytest", "-q", "-m", "gpu", *marked])
    print(f"\n{torch.cuda.get_device_name()}, torch {torch.__version__}, seed {options.seed}\n")
    print("| `pdedsl solve` | Error | Estimate | Weights | Steps | Training, s | Solve, s | Command, s |")
    print("|---" * 8 + "|")
    for arguments in SOLVES:
        print(row(arguments, options.seed), flush=True)
    sys.exit(failed)

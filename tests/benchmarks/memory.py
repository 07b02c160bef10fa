"""Prints the peak memory of a short solve at the default number of points and at multiples of it, as a Markdown table.

    python tests/benchmarks/memory.py [--optimizer adam] [--multiples 10 100]

The memory is that of the whole command, imports and report included. Beside it is what the solver expects to need,
by which it refuses a size; that leaves out the imports. Needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import pdedsl
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.lowering import lower

MODEL = "nonlinear10d"


def measured(*options):
    """The solution, and the command's peak bytes and seconds."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pdedsl", "solve", MODEL, "--stages", "2", "--device", "cpu", "--out", folder]
        start = time.monotonic()
        process = subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL)
        kilobytes, seconds = os.wait4(process.pid, 0)[2].ru_maxrss, time.monotonic() - start
        return pdedsl.open_run(folder), 1024 * kilobytes, seconds


def sizes_of(solution):
    return Sizes(lower(solution.problem).system, solution.settings, solution.ansatz.scale)


def interior_points(solution):
    sizes = sizes_of(solution)
    return max(sizes.points(term, solution.ansatz) for term in sizes.system.terms if term.interior)


def row(solution, peak, seconds):
    expected = sizes_of(solution).bytes_needed(solution.ansatz)
    return f"| {interior_points(solution):,} | {peak / 1e9:.2f} | {expected / 1e9:.2f} | {seconds:.0f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--optimizer", choices=["gauss-newton", "adam"], default="gauss-newton")
    parser.add_argument("--multiples", type=int, nargs="*", default=[10, 100])
    arguments = parser.parse_args()
    # Adam's memory does not depend on its epochs, and its time does.
    options = ["--optimizer", arguments.optimizer] + ["--epochs", "3"] * (arguments.optimizer == "adam")
    default = measured(*options)
    print(f"| Points | Peak GB | Expected GB | Seconds |\n|---|---|---|---|\n{row(*default)}", flush=True)
    for multiple in arguments.multiples:
        print(row(*measured(*options, "--points", str(multiple * interior_points(default[0])))), flush=True)

"""Times everything else that a user waits for, and prints a Markdown table.

python tests/benchmarks/waits.py
"""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import pdedsl
from pdedsl.support.resources import bundled_models

NAVIER_STOKES = """\
domain x in [0, 1]^3
time t in [0, 1]
unknown w[3], p
exact w = exp(-t)*[sin(x3) + cos(x2), sin(x1) + cos(x3), sin(x2) + cos(x1)]
exact p = exp(-2*t)*sin(x1*x2)*cos(x3)
equation w_t + dot(grad(w), w) + grad(p) - laplace(w)/100 = manufactured
equation div(w) = 0
initial w = exact
boundary w = exact
constraint p = exact at (0, 0, 0)
"""
EASY = "domain x in [0, 2]\nunknown u\nequation -u_xx + x*u = exp(-x)\nboundary u = 0\n"


def seconds(action, repeats=3):
    """The median."""
    return sorted(timeit.repeat(action, number=1, repeat=repeats))[repeats // 2]


def command(*arguments, repeats=3):
    call = [sys.executable, "-m", "pdedsl", *map(str, arguments)]

    def run():
        done = subprocess.run(call, capture_output=True)
        assert done.returncode in (0, 3), done.stderr  # a run of one stage may have failed, and is timed all the same

    return seconds(run, repeats)


def rows(folder):
    from pdedsl.report.page import write_report

    (folder / "flow.pde").write_text(NAVIER_STOKES)
    (folder / "easy.pde").write_text(EASY)
    yield "`--help`", command("--help")
    checks = {name: command("check", name, repeats=1) for name in bundled_models()}
    yield f"`check`, slowest bundled model (`{max(checks, key=checks.get)}`)", max(checks.values())
    yield (
        "`show --code`, which lowers: the bump at d = 100",
        command("show", "nonlinear10d", "--set", "d=100", "--code"),
    )
    yield "`show --code`: Navier-Stokes in 3-D and time", command("show", folder / "flow.pde", "--code")
    yield "`solve`: a linear problem in 1-D", command("solve", folder / "easy.pde", "--out", folder / "easy", repeats=1)
    for name, grid in (("four_holes", ["--grid", 1000]), ("nonlinear10d", ["--grid", 1000, "--fix", "x3..x10=0"])):
        solution = pdedsl.solve(
            pdedsl.load(name), device="cpu", width=20, stages=1, out=folder / name, allow_failed=True
        )
        for suffix in ("csv", "npz", "vtu") if name == "four_holes" else ("csv",):
            yield (
                f"`eval`, a million points of `{name}`, to .{suffix}",
                command("eval", folder / name, *grid, "--out", folder / f"values.{suffix}"),
            )
    points = np.random.default_rng(0).uniform(-1, 1, (10**6, 10))
    yield "Python: the 10-D solution at a million points", seconds(lambda: solution(points))
    yield "Python: the same at one point", seconds(lambda: solution(points[0]))
    yield "Python: its report", seconds(lambda: write_report(solution, folder / name))


if __name__ == "__main__":
    print("| What | Seconds |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for what, time in rows(Path(scratch)):
            print(f"| {what} | {time:.2g} |", flush=True)

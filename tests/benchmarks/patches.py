"""How the time and memory of patches grow with the boxes and with the span, and how quickly their solution is used.

python tests/benchmarks/patches.py. Each row runs in a process of its own, and its peak memory includes the imports.
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch

import pdedsl
from pdedsl.engine import Random
from pdedsl.engine.patches.cells.tree import Tree
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.steady.level import Plan, laid_out, level_on
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.threads import sparing_threads
from pdedsl.lowering import lower
from pdedsl.lowering.structure import patch_features, structure_of
from pdedsl.storage.export.program import write_program

POISSON = "domain (x, y) in [0, 1]^2\nunknown u\nequation -laplace(u) = sin(40*x*y)\nboundary u = 0"
WAVE = (
    "domain x in [0, 1]\ntime t in [0, {}]\nunknown u\nequation u_t + u_x = 0\ninitial u = exp(sin(2*pi*x))\nperiodic x"
)
PLATE = (
    "domain (x, y) in [0, 1]^2 - ball([0.5, 0.5], 0.2)\ntime t in [0, {}]\nunknown u\nequation u_t = laplace(u)/10\n"
    "initial u = 0\nboundary dn(u) = x*sin(2*pi*t) - u"
)


def uniform_mesh(side):
    """One solve of degree 8, from the geometry to the coefficients."""
    problem = pdedsl.parse(POISSON)
    system, random = lower(problem, patch_features(problem)).system, Random(0, torch.device("cpu"), torch.float64)
    setting = Setting.of(system, structure_of(problem), Budget(np.inf, None, bool), random)
    tree, start = Tree.of_box(system.low, system.high), time.monotonic()
    while len(wide := tree.leaves[(tree.high - tree.low)[tree.leaves].max(1) > 1.5 / side]):
        axes = (tree.high - tree.low)[wide].argmax(1)
        tree = tree.split(wide, axes, ((tree.low + tree.high)[wide, axes] * side / 2).round() / side)
    with sparing_threads():
        solved = level_on(setting, laid_out(setting, system, Plan(tree, (8, 8))), None, 1e-9).solved
    return f"Poisson's equation on {side**2:,} boxes", solved.patches.size, time.monotonic() - start


def march(span):
    solution = pdedsl.solve(pdedsl.parse(WAVE.format(span)), tol=1e-4)
    return f"Advection over {span} periods, to 1e-4", solution.ansatz.size, solution.seconds


def stages(span):
    solution = pdedsl.solve(pdedsl.parse(PLATE.format(span)), tol=1e-2)
    return f"A plate with a hole through {span} cycles of heating, to 1e-2", solution.ansatz.size, solution.seconds


def use(what):
    solution, points = pdedsl.solve(pdedsl.load("four_holes")), np.random.default_rng(0).uniform(-0.5, 0.5, (10**6, 2))
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        {
            "at a million points": lambda: solution(points),
            "saved with its report": lambda: solution.save(Path(folder) / "run"),
            "exported": lambda: write_program(solution, Path(folder) / "u.pt2"),
        }[what]()
        return f"`four_holes` {what}", solution.ansatz.size, time.monotonic() - start


def row(function, argument):
    what, weights, seconds = function(argument)
    return f"| {what} | {weights:,} | {seconds:.1f} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} |"


if __name__ == "__main__":
    print("| What | Weights | Seconds | GB |\n|---|---|---|---|")
    jobs = [(uniform_mesh, 44), (uniform_mesh, 140), (march, 4), (march, 40), (stages, 2), (stages, 20)]
    for job in [*jobs, *((use, what) for what in ("at a million points", "saved with its report", "exported"))]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(pool.submit(row, *job).result(), flush=True)

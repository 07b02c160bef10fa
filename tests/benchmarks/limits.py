"""How near a Gauss-Newton step is to the hardware's limit, where a solve's time goes, and how that grows with d.

python tests/benchmarks/limits.py
"""

import collections
import math
import time

import scipy.linalg
import torch
from timing import median_seconds

import pdedsl
from pdedsl.engine.ansatz.initialisation import empty_network, glorot_network
from pdedsl.engine.loss.jacobian import Rows
from pdedsl.engine.loss.residuals import TrainingSet
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.optimisers import dense
from pdedsl.engine.optimisers.state import OptimizerState
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.krnet import Flow
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.sampling.validation import points_of
from pdedsl.engine.strategy import gauss_newton, training
from pdedsl.lowering import lower

PARTS = {
    "steps": (gauss_newton.GaussNewton, "improve"),
    "Jacobian": (Rows, "linearise"),
    "Gram products": (dense, "lower_gram"),
    "factorisations": (dense.DenseSolver, "normal_equations"),
    "trial passes": (Rows, "residual"),
    "flow fitting": (Flow, "fitted"),
    "error estimate": (training.Training, "estimate"),
}


def profile(**settings):
    """The seconds and calls of each part in a solve of the 10-D problem."""
    seconds, calls = collections.Counter(), collections.Counter()
    originals = {part: getattr(*place) for part, place in PARTS.items()}

    def timed(part):
        def call(*arguments):
            start, result = time.perf_counter(), originals[part](*arguments)
            seconds[part] += time.perf_counter() - start
            calls[part] += 1
            return result

        return call

    for part, place in PARTS.items():
        setattr(*place, timed(part))
    solution = pdedsl.solve(pdedsl.load("nonlinear10d"), device="cpu", **settings)
    for part, place in PARTS.items():
        setattr(*place, originals[part])
    return solution, seconds, calls


def step_against_the_limit():
    solution, seconds, calls = profile(network="quadratic", width=12, points=1778, stages=4)
    size, steps = solution.ansatz.size, calls["Jacobian"]
    jacobian = torch.randn(2400, size, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    array, gram = jacobian.numpy(), jacobian.T @ jacobian
    products = [lambda: jacobian.T @ jacobian, lambda: array.T @ array, lambda: scipy.linalg.blas.dsyrk(1.0, array.T)]
    roots = [lambda: torch.linalg.cholesky_ex(gram), lambda: scipy.linalg.lapack.dpotrf(gram.numpy().T, clean=False)]
    limit = sum(min(median_seconds(call, 20) for call in calls) for calls in (products, roots))
    operations, step = 2400 * size**2 + size**3 / 3, seconds["steps"] / steps
    print(f"{size} weights, 2,400 rows. Gram product and factorisation alone: {1e3 * limit:.1f} ms, ", end="")
    print(f"{operations / limit / 1e9:.0f} GFLOP/s. A step: {1e3 * step:.1f} ms, {operations / step / 1e9:.0f} GFLOP/s")
    for part in list(PARTS)[1:-2]:
        print(f"  {part}: {1e3 * seconds[part] / steps:.1f} ms in {calls[part] / steps:.1f} calls")


def shares_of_a_default_solve():
    solution, seconds, _ = profile()
    print("Default solve:", ", ".join(f"{part} {seconds[part] / solution.seconds:.0%}" for part in PARTS))


def growth_row(dimension):
    """The default first layer at width 12, with 1,000 points inside and 350 on the boundary."""
    system, random = (
        lower(pdedsl.load("nonlinear10d", d=dimension)).system,
        Random(0, torch.device("cpu"), torch.float64),
    )
    draws = [Proposal(term.region).draw(count, random) for term, count in zip(system.terms, (1000, 350), strict=True)]
    sets = [
        TrainingSet(term, points_of(system, term, draw), draw.log_weights.exp().sqrt()[:, None])
        for term, draw in zip(system.terms, draws, strict=True)
    ]
    network = glorot_network(empty_network(draws[0].points, 1, 4, "quadratic"), 12, random)

    def step():
        state = OptimizerState()
        sizes, work = Sizes(system, pdedsl.Settings(), network.scale), Budget(math.inf, None, lambda: False)
        start = time.perf_counter()
        gauss_newton.GaussNewton(state, sizes, work).improve(network, sets, 1.0)
        return (time.perf_counter() - start) / state.steps

    forward = median_seconds(lambda: [batch.residual(network) for batch in sets[0].batches(network)])
    return f"| {dimension} | {network.size} | {1e3 * forward:.1f} | {1e3 * min(step(), step()):.0f} |"


if __name__ == "__main__":
    step_against_the_limit()
    shares_of_a_default_solve()
    print("\n| d | Weights | Propagation, ms | Step, ms |\n" + "|---" * 4 + "|")
    with torch.no_grad():
        for d in (2, 5, 10, 20, 25, 50, 100):
            print(growth_row(d), flush=True)

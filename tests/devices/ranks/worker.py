"""Run under torchrun by test_ranks.py: solves on all ranks and on the first alone, and stores the results."""

import sys

import torch

import pdedsl
from pdedsl.engine.optimisers.levenberg_marquardt import LevenbergMarquardt
from pdedsl.engine.runtime.ranks import launched_ranks

# An interface, a single point that leaves one rank without rows, and an inferred constant.
MIXED = """
domain x in [0, 1], y in [0, 1]
unknown u
infer c = 1
equation -div(if(x < 0.4, 1, 3)*grad(u)) + u^3 = c*y
boundary u = x*y
constraint u = 0.3 at (0.7, 0.5)
"""
MEAN = "domain x in [0, 1]\nunknown u\nequation -u_xx = cos(pi*x)\nboundary dn(u) = 0\nconstraint mean(u) = 1\n"


def after_one_step(text, precise=False, **settings):
    """The weights before and after."""
    moves, step = [], LevenbergMarquardt.step

    def noted(self, vector):
        self.damping.precise_below = float("inf") if precise else 0.0
        moves.append((vector, better := step(self, vector)))
        return better

    LevenbergMarquardt.step = noted
    pdedsl.solve(pdedsl.parse(text), width=5, depth=2, interrupted=lambda: bool(moves), **settings)
    LevenbergMarquardt.step = step
    return moves[0]


def results(**common):
    adam = {"optimizer": "adam", "epochs": 5, "points": 90, "batch": 30, "width": 5, "stages": 1}
    paper = adam | {"preset": "paper", "dtype": "float64", "stages": 2}
    peak = pdedsl.solve(pdedsl.load("peak2d"), stages=3, sampler="das-r", **common)
    return {
        "steps": [
            after_one_step(MIXED, **common),
            after_one_step(MIXED, True, **common),
            after_one_step(MEAN, **common),
        ],
        "adam": [pdedsl.solve(pdedsl.parse(MIXED), **s, **common).ansatz.blocks.vector for s in (adam, paper)],
        "peak": (peak.ansatz.blocks.vector, peak.errors["u"].relative_l2, peak.estimated_error),
    }


def refusal(ranks, device):
    try:
        pdedsl.solve(pdedsl.parse(MEAN), seed=ranks.index, distributed=True, device=device)
    except pdedsl.InputError as error:
        return str(error)


if __name__ == "__main__":
    target, device = sys.argv[1:]
    with launched_ranks() as ranks:
        shared = ranks.gather(results(distributed=True, device=device) | {"refusal": refusal(ranks, device)})
    if ranks.leads:
        torch.save({"shared": shared, "alone": results(device=device)}, target)

"""A solve is a function of a system, a start and a budget."""

import torch

import pdedsl
from pdedsl.engine import Budget, Loop, computing_on
from pdedsl.lowering import lower

CPU = torch.device("cpu")
WAVE = "domain x in [0, 1]\nunknown u\nexact u = sin(9*x)\nequation -u_xx = manufactured\nboundary u = exact\n"


def solved(**given):
    with computing_on(CPU):
        loop = Loop(lower(pdedsl.parse(WAVE)).system, pdedsl.Settings(tol=0, width=4, depth=2), CPU, **given)
        return [now.stage for now in loop.stages()], loop.outcome()


def test_a_second_solve_goes_on_from_the_first_within_the_callers_budget():
    budget = Budget(2e9, None, lambda: False)
    first, earlier = solved(budget=budget)
    assert "used up" in earlier.reason
    assert budget.allowance == 2e9 <= budget.spent

    budget.allowance = budget.spent + 4e9
    second, later = solved(budget=budget, start=earlier.ansatz, after=first[-1])
    assert "used up" in later.reason
    assert second[0].index == first[-1].index + 1
    assert second[0].steps > first[-1].steps
    assert second[0].residual < earlier.residual

"""Diagonal jets and the whole quadratic form, against nested autograd."""

import pytest
import torch

import pdedsl
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.language import read_expression
from pdedsl.lowering import lower, lower_formula
from pdedsl.lowering.features import features_of
from pdedsl.testing import random_network

PROBLEM = pdedsl.parse(
    "domain x in [0, 2]^24\ntime t in [0, 1]\nparameter mu in [1, 5]\nunknown u\n"
    "equation u_t = mu*laplace(u)\ninitial u = x1\nboundary u = x1"
)


@pytest.mark.parametrize("kind", ["quadratic", "sine", "products"])
def test_derivatives_equal_autograds(kind):
    system = lower(PROBLEM).system
    network = random_network(system, kind=kind)
    formula = "[u, u_t, u_x3, u_x2x7, u_x5x5 - 3*u_x2t + u_mumu, u_x1x1x4, laplace(u)]"
    expression = lower_formula(PROBLEM, read_expression(PROBLEM, formula), features_of(PROBLEM))
    point = 1 - torch.rand(26, generator=torch.Generator().manual_seed(0), dtype=torch.float64) / 2

    def value(at):
        return evaluate(system.values, network, at[None])[0, 0]

    def hessian(at):
        return torch.autograd.functional.hessian(value, at, create_graph=True)

    first, second = torch.autograd.functional.jacobian(value, point), hessian(point)
    third = torch.autograd.functional.jacobian(lambda at: hessian(at)[0, 0], point)
    mixed = second[4, 4] - 3 * second[1, 24] + second[25, 25]
    expected = torch.stack([value(point), first[24], first[2], second[1, 6], mixed, third[3], second.diag()[:24].sum()])
    assert network.is_diagonal(expression)
    torch.testing.assert_close(evaluate(expression, network, point[None])[0], expected, rtol=1e-10, atol=1e-12)

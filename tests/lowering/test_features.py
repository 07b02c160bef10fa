"""What the features give to any network, whatever its weights."""

import math

import pytest
import torch

import pdedsl
from pdedsl.engine.batches import evaluate
from pdedsl.language import read_expression
from pdedsl.lowering import lower, lower_formula
from pdedsl.testing import random_network


def on_a_network(text, formula, points):
    problem = pdedsl.parse(text)
    expression = lower_formula(problem, read_expression(problem, formula))
    return evaluate(expression, random_network(lower(problem).system), torch.tensor(points, dtype=torch.float64))


def test_a_periodic_field_joins_up_with_all_its_derivatives():
    text = "domain x in [2, 5], y in [0, 1]\nunknown u\nequation laplace(u) = 1\nperiodic x\nboundary u = 0"
    first, middle, last = on_a_network(text, "[u, u_x, u_xy, u_xxx]", [[2, 0.3], [3.5, 0.3], [5, 0.3]])
    torch.testing.assert_close(first, last, rtol=1e-12, atol=1e-14)
    assert not torch.isclose(first, middle).any()


@pytest.mark.parametrize(("equation", "order"), [("div(k*grad(u)) = 1", 1), ("u_xx = k", 2)])
def test_a_kink_lets_the_right_derivative_jump_and_no_lower_one(equation, order):
    text = f"domain x in [0, 1]\nunknown u\nlet k = if(x < 0.3, 1, 5)\nequation {equation}\nboundary u = 0"
    below, above = on_a_network(text, "[u, u_x, u_xx]", [[0.3 - 1e-10], [0.3 + 1e-10]])
    jumps = (above - below).abs()
    assert jumps[:order].max() < 1e-8
    assert jumps[order] > 1e-3


def test_the_slope_at_a_reentrant_corner_grows_with_the_corners_own_power():
    shape = "polygon([0, 0], [-1, 0], [-1, -1], [1, -1], [1, 1], [0, 1])"
    text = f"domain (x, y) in {shape}\nunknown u\nequation laplace(u) = 1\nboundary u = 0"
    far, near = on_a_network(text, "|grad(u)|", [[1e-12, -1e-12], [1e-15, -1e-15]])
    assert math.log(near / far, 1e-3) == pytest.approx(2 / 3 - 1, abs=0.01)

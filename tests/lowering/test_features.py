"""What the features give to any network, whatever its weights."""

import math

import pytest
import torch

import pdedsl
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.language import read_expression
from pdedsl.lowering import lower, lower_formula
from pdedsl.lowering.features import features_of, note_on_features
from pdedsl.testing import random_network


def on_a_network(text, formula, points):
    problem = pdedsl.parse(text)
    expression = lower_formula(problem, read_expression(problem, formula), features_of(problem))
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


def test_the_slope_may_jump_between_every_two_of_twenty_layers():
    k = " + ".join(f"if(x < {face}, 1, 2)" for face in range(1, 20))
    text = f"domain x in [0, 20]\nunknown u\nequation div(({k})*grad(u)) = 1\nboundary u = 0"
    slopes = on_a_network(text, "u_x", [[face + side] for face in range(1, 20) for side in (-1e-10, 1e-10)])
    assert (slopes[1::2] - slopes[::2]).abs().min() > 1e-6


def test_the_slope_is_singular_at_each_of_twelve_corners():
    holes = " - ".join(f"box([{x}, 1], [{x + 1}, 2])" for x in (1, 3, 5))
    text = f"domain (x, y) in box([0, 0], [7, 3]) - {holes}\nunknown u\nequation laplace(u) = 1\nboundary u = 0"
    points = [[x, y + side * gap] for gap in (1e-9, 1e-12) for x in range(1, 7) for y, side in ((1, -1), (2, 1))]
    far, near = on_a_network(text, "|grad(u)|", points).chunk(2)
    assert (near / far).min() > 5


def with_a_polygonal_hole(sides):
    ring = ", ".join(f"[{math.cos(math.tau * i / sides)}, {math.sin(math.tau * i / sides)}]" for i in range(sides))
    domain = f"domain (x, y) in box([-2, -2], [2, 2]) - box([1.5, 1.5], [2, 2]) - polygon({ring})"
    return pdedsl.parse(f"{domain}\nunknown u\nequation laplace(u) = 1\nboundary u = 0")


def test_corners_that_trace_a_curve_get_no_features_and_the_run_says_so():
    solution = pdedsl.solve(with_a_polygonal_hole(30), max_time=0, width=2, depth=1, device="cpu")
    assert len(solution.features.extra) == 2  # those of the notch
    assert "30 re-entrant corners" in solution.message


def test_too_many_sharp_corners_get_no_features_and_a_note():
    holes = " - ".join(f"box([{x}, 1], [{x + 1}, 2])" for x in range(1, 35, 2))
    text = f"domain (x, y) in box([0, 0], [35, 3]) - {holes}\nunknown u\nequation laplace(u) = 1\nboundary u = 0"
    problem = pdedsl.parse(text)
    assert not features_of(problem).extra
    assert note_on_features(problem).startswith("68 re-entrant corners")

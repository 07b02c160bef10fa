"""The a posteriori estimate of a network whose error is known: a linear solution, and a little of its hidden units."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from pdedsl.engine.ansatz.initialisation import Anchors, empty_network, widened
from pdedsl.engine.ansatz.network import OUTPUT
from pdedsl.engine.estimate.correction import estimate_of
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.runtime.budget import Budget
from pdedsl.settings import Settings

LINE, SQUARE = "domain x in [-1, 1]\nunknown u\n", "domain x in [-1, 1], y in [-1, 1]\nunknown u\n"


def estimated(case, perturbation, slope=1.0):
    """For u = 2 + slope*x, perturbed: the estimate, and the true relative L2 distance from 2 + x."""
    system, random, points = case.system, case.random, case.at_guess[0].draw.points
    anchors = Anchors(points[:100], torch.ones_like(points[:100, 0]))
    box = points.new_tensor([system.low, system.high])
    network = widened(empty_network(box, 1, 2, "plain", len(system.guesses)), 8, anchors, random)
    output = perturbation * random.normal(*network.layers[OUTPUT].shape)
    output[0, 0] += slope
    network = replace(network.with_layers({OUTPUT: output}), offset=points.new_tensor([2, *system.guesses]))
    sizes, budget = Sizes(system, Settings(), points), Budget(math.inf, None, lambda: False)
    estimate, _ = estimate_of(network, case.under(network), anchors, case.scales, sizes, budget, random)
    exact = 2 + points[:, 0]
    return estimate, float((evaluate(system.values, network, points)[:, 0] - exact).norm() / exact.norm())


@pytest.mark.parametrize("perturbation", [1e-3, 1e-8])
@pytest.mark.parametrize(
    "text",
    [
        LINE + "equation u_xx + u^2 = (2 + x)^2\nboundary u = 2 + x",
        SQUARE + "equation laplace(u) = 0\nboundary u = 2 + x",
    ],
    ids=["nonlinear", "Laplace"],
)
def test_the_estimate_is_the_true_error(posed, text, perturbation):
    estimate, error = estimated(posed(text), perturbation)
    assert estimate.error == pytest.approx(error, rel=0.05)
    assert not estimate.is_stuck
    assert max(estimate.unseen) < 1e-5


def test_a_free_level_has_a_share_in_the_null_space(posed):
    estimate, _ = estimated(posed(LINE + "equation u_xx = 0\nboundary u_x = 1"), 1e-6)
    assert estimate.unseen[0] > 0.1


def test_the_standard_error_of_a_slope_is_that_of_linear_regression(posed, data):
    x = np.linspace(-1, 1, 200)
    u = 2 + x + 0.01 * np.random.default_rng(0).standard_normal(len(x))
    slope = x @ (u - 2) / (x @ x)
    deviation = np.linalg.norm(u - 2 - slope * x) / math.sqrt(len(x) - 1)
    case = posed(LINE + f"infer k = {slope}\nequation u_x = k\nconstraint mean(u) = 2\n" + data(x=x, u=u))
    # As at the end of a solve, the table is too light to bend the equation.
    case.at_guess[-1] = replace(case.at_guess[-1], row_weights=1e-3 * case.at_guess[-1].row_weights)
    estimate, _ = estimated(case, 1e-9, slope)
    assert estimate.standard_errors == pytest.approx([deviation / np.linalg.norm(x)], rel=0.05)

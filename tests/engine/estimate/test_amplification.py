"""Stability constants that are known in closed form."""

import math
from dataclasses import replace

import pytest
import torch
from scipy.optimize import brentq

from pdedsl.engine.estimate import amplification as stability

LINE = "domain x in [0, 3]\nunknown u\n"


def amplification(case, formula, norm=1.0):
    trial = case.trial(formula)
    return stability.amplification_of(
        case.system, trial, case.under(trial), case.scales, torch.tensor([norm]), case.random
    )


def test_the_stability_constant_of_the_second_derivative_is_the_known_one(posed, monkeypatch):
    """On [-1, 1] with the ends weighted by w it is 1/k², where k³(tan k + tanh k) = 2w². That tends to 4/π²."""
    case = posed(LINE + "equation u_xx = 2\nboundary u = 0")
    w = case.scales.condition_weight
    k = brentq(lambda k: k**3 * (math.tan(k) + math.tanh(k)) - 2 * w**2, 1, math.pi / 2 - 1e-9)
    found = amplification(case, "x*(x - 3)")
    assert 1 < found.constant * k**2 < 1.4  # few points err on the safe side
    assert found.is_settled
    assert found.error < 1e-12
    monkeypatch.setattr(stability, "_STABILITY", replace(stability._STABILITY, points_a_column=20))
    assert amplification(case, "x*(x - 3)").constant == pytest.approx(1 / k**2, rel=0.06)


@pytest.mark.parametrize(("error", "mean_square"), [("sin(pi*x/3)", 1 / 2), ("sin(pi*x)", 1 / 2), ("x", 3)])
def test_the_error_of_a_linear_problem_is_recovered_whatever_its_residual(posed, error, mean_square):
    case = posed(LINE + "equation u_xx = 2\nboundary u = 0")
    found = amplification(case, f"x*(x - 3) + 1e-5*{error}", norm=4.0)
    assert found.error == pytest.approx(1e-5 * math.sqrt(mean_square) / 4, rel=0.1)


@pytest.mark.parametrize(
    "statements",
    ["equation u_xx + (pi/3)^2*u = 0\nboundary u = 0", "equation u_xx = 0\nboundary dn(u) = 0"],
    ids=["resonance", "fluxes alone"],
)
def test_a_null_space_is_found(posed, statements):
    assert amplification(posed(LINE + statements), "0").is_singular


def test_exponential_growth_amplifies_by_its_own_factor(posed):
    def found(rate):
        return amplification(posed(f"time t in [0, 1]\nunknown u\nequation u_t = {rate}*u\ninitial u = 1"), "1")

    slow, fast, decay = found(10), found(20), found(-20)
    assert fast.constant / slow.constant == pytest.approx(math.exp(10), rel=0.3)
    assert (fast.is_growth, decay.is_growth) == (True, False)
    assert decay.constant < 2

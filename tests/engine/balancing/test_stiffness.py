"""The operator's own lengths, and the continuation that softens them."""

import pytest
import torch

from pdedsl.engine.balancing.stiffness import softened, stiffness_of
from pdedsl.engine.loss.residuals import evaluate

LINE = "domain x in [0, 6]\nunknown u\nboundary u = x\nequation "


def test_the_ratio_of_a_boundary_layer_is_its_peclet_number(posed):
    case = posed(LINE + "-1e-3*u_xx + 2*u_x = 0")
    stiffness, peclet = stiffness_of(case.at_guess, case.scales), 2 * 3 / 1e-3
    assert (stiffness.ratio, *stiffness.rates) == pytest.approx((1 + peclet, peclet))


def test_the_rate_of_a_wave_is_its_wavenumber(posed):
    case = posed(LINE + "u_xx + 40^2*u = 0")
    assert stiffness_of(case.at_guess, case.scales).rates == pytest.approx([40 * 3])


def test_continuation_multiplies_only_the_highest_derivative_of_the_equations(posed):
    case, x = posed(LINE + "-1e-3*u_xx + 2*u_x = 0"), torch.linspace(0, 6, 5, dtype=torch.float64)[:, None]
    terms, cubic = sorted(softened(case.system, 50).terms, key=lambda term: term.interior), case.trial("x**3")
    condition, equation = (evaluate(term.expression, cubic, x) for term in terms)
    torch.testing.assert_close((condition, equation), (x**3 - x, -0.05 * 6 * x + 6 * x**2))

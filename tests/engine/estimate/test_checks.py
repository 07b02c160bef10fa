"""Residual norms, well-posedness, viscosity solutions and the misses of conditions, on fields written by hand."""

import pytest

from pdedsl.engine.estimate.checks import worst_misses
from pdedsl.engine.estimate.posedness import is_ill_posed
from pdedsl.engine.estimate.residual_norms import norms_of
from pdedsl.engine.estimate.viscosity import inadmissible_kink

LINE = "domain x in [-1, 1]\nunknown u\n"


@pytest.mark.parametrize("share", [0, 0.75, 1])
def test_the_relative_residual_of_a_share_of_the_solution_is_the_rest(posed, share):
    case = posed(LINE + "equation -u_xx = 2e6\nboundary u = 0")
    trial = case.trial(f"{share}*1e6*(1 - x**2)")
    norms = norms_of(case.system, case.at_guess, case.under(trial), trial)
    assert norms.residual == pytest.approx(1 - share, abs=1e-12)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("equation u_t = u_xx\ninitial u = cos(pi*x)", False),
        ("equation u_t = -u_xx\ninitial u = cos(pi*x)", True),
        ("equation u_t = u_xx\nfinal u = cos(pi*x)", True),
        ("equation u_t = -u_xx - u_xxxx\ninitial u = cos(pi*x)", False),
        ("equation u_tt = u_xx\ninitial u = cos(pi*x)\ninitial u_t = 0", False),
        ("equation u_tt = -u_xx\ninitial u = cos(pi*x)\ninitial u_t = 0", True),
    ],
    ids=["heat", "negative diffusion", "backward heat", "Kuramoto-Sivashinsky", "wave", "Hadamard"],
)
def test_petrowskys_condition(posed, statements, expected):
    case = posed(LINE + "time t in [0, 1]\nperiodic x\n" + statements)
    assert is_ill_posed(case.system, case.trial("cos(pi*x)"), case.at_guess, case.scales, case.random) == expected


def test_only_the_distance_is_a_viscosity_solution_of_the_eikonal_equation(posed):
    case = posed(LINE + "equation u_x^2 = 1\nboundary u = 0")
    ridge, valley = (
        inadmissible_kink(case.system, trial, case.under(trial), case.scales, case.random)
        for trial in (case.trial("1 - abs(x)"), case.trial("abs(x) - 1"))
    )
    assert ridge.height == 0
    assert valley.height > 0.1
    assert abs(valley.point[0]) < 0.01


def test_the_worst_miss_of_a_condition_is_its_maximum(posed):
    case = posed("domain (x, y) in ball([0, 0], 1)\nunknown u\nequation laplace(u) = 1\nboundary u = 0")
    trial = case.trial("0.01*(1 + 3*x + 4*y)")
    (miss,) = worst_misses(case.system, case.at_guess, trial, case.scales, case.random).values()
    assert miss.size == pytest.approx(0.06, rel=1e-6)

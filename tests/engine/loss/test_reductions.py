"""Each reduction of a term, and each named column of its points, on fields whose residual is known."""

import numpy as np
import pytest

from pdedsl.engine.terms import Jump, Mean, Pointwise, Role

ROD = "domain x in [0, 2]\nunknown u\n"


def unweighted(validation):
    return (validation.residual / validation.row_weights)[:, 0].numpy()


def test_a_jump_is_the_difference_of_the_fluxes(posed):
    case = posed(ROD + "equation div(if(x < 1, 2, 7)*grad(u)) = 0\nboundary u = x")
    (interface,) = (each for each in case.under(case.trial("3*x")) if isinstance(each.term.reduction, Jump))
    assert abs(unweighted(interface)) == pytest.approx((7 - 2) * 3)


def test_a_mean_is_taken_by_quadrature_at_each_time(posed):
    case = posed(ROD + "time t in [0, 1]\nequation u_t = u_xx\ninitial u = 1\nconstraint mean(u) = 1\nboundary u = 1")
    (mean,) = (each for each in case.under(case.trial("t*x**3")) if isinstance(each.term.reduction, Mean))
    assert unweighted(mean) == pytest.approx(2 * mean.draw.points[:, 1].numpy() - 1, abs=1e-12)
    assert [term.fills_space for term in case.system.terms] == [True, True, False, False]


def test_measurements_travel_in_a_column_of_their_own(posed, data):
    x = np.linspace(0.1, 1.9, 7)
    case = posed(ROD + "equation u_xx = 0\nboundary u = x\n" + data(x=x, u=np.cos(x)))
    table = case.under(case.trial("x**2"))[-1]
    assert (table.term.role, table.term.reduction, table.draw.normals) == (Role.MEASUREMENT, Pointwise(), None)
    assert table.draw.measured.numpy() == pytest.approx(np.cos(x))
    assert unweighted(table) == pytest.approx(x**2 - np.cos(x))

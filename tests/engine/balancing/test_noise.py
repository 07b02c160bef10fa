"""Telling a table's noise from a fault of the fit, and weighting it accordingly."""

import numpy as np
import pytest

from pdedsl.engine.balancing.noise import looks_like_noise, noise_of, row_variance

ROWS, DEVIATION = 400, 0.01


@pytest.fixture
def case(posed, data):
    x = np.linspace(0, 1, ROWS)
    table = data(x=x, u=x + DEVIATION * np.random.default_rng(0).standard_normal(ROWS))
    return posed("domain x in [0, 1]\nunknown u\nequation u_xx = 0\nboundary u = x\n" + table)


def test_the_misfit_of_the_true_field_is_the_noise_and_averages_out(case):
    table = case.under(case.trial("x"))[-1]
    assert looks_like_noise(table)
    assert noise_of(table) == pytest.approx(DEVIATION, rel=0.1)
    assert row_variance(table) == pytest.approx(table.loss / ROWS)


def test_a_smooth_misfit_is_not_noise_and_counts_as_one_error(case):
    table = case.under(case.trial(f"x + {3 * DEVIATION}*sin(pi*x)"))[-1]
    assert not looks_like_noise(table)
    assert row_variance(table) == table.loss

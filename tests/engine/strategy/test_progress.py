"""When a history of residuals counts as a stall."""

from pdedsl.engine.estimate.residual_norms import ResidualNorms
from pdedsl.engine.strategy.progress import Progress


def history(gain_a_stage, grown_at=0):
    return Progress([gain_a_stage**-stage for stage in range(13)], list(range(13)), grown_at)


def test_slow_gains_end_a_default_solve_but_not_one_that_was_given_more():
    assert history(1.05).stalled
    assert not history(1.05).exhausted(can_grow=False)
    assert not history(1.2).stalled


def test_a_network_that_can_grow_is_exhausted_only_once_growing_has_failed():
    assert history(1.001).exhausted(can_grow=False)
    assert not history(1.001).exhausted(can_grow=True)
    assert not history(1.001, grown_at=11).exhausted(can_grow=True)
    assert history(1.001, grown_at=10).exhausted(can_grow=True)


def norms(residual, worse):
    return ResidualNorms(residual, worse, residual, residual**2, "", None)


def test_only_a_hidden_failure_that_grows_while_nothing_is_gained_is_a_runaway():
    assert history(1).runs_away(norms(0.01, 2), norms(0.02, 5))
    assert not history(2).runs_away(norms(0.01, 2), norms(0.02, 5))  # a layer on its way
    assert not history(1).runs_away(norms(0.01, 2), norms(0.01, 2.5))
    assert not history(1).runs_away(norms(1, 1), norms(5, 5))  # a plateau in plain sight
    assert not history(1).runs_away(norms(1e-6, 1e-3), norms(0.02, 5))

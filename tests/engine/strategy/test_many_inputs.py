"""With hundreds of inputs, the first sizes leave room for steps, and a time limit for what must follow them."""

from types import SimpleNamespace

import pytest
import torch

import pdedsl
from pdedsl.engine import Budget, empty_network
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.runtime import budget as budgets
from pdedsl.lowering import lower


def first(dimension, **settings):
    text = f"domain x in [0, 1]^{dimension}\nunknown u\nequation -laplace(u) = 1\nboundary u = 0\n"
    features = torch.stack([torch.zeros(dimension), torch.ones(dimension)]).double()
    empty = empty_network(features, 1, 4, "quadratic", 0)
    sizes = Sizes(lower(pdedsl.parse(text)).system, pdedsl.Settings(**settings), features).shrunk_for(
        "quadratic", empty
    )
    return sizes, empty.outline(sizes.first_width("quadratic"))


def test_the_allowance_pays_for_many_stages_and_a_time_limit_for_a_narrower_start():
    sizes, network = first(200)
    assert sizes.allowance > 200 * sizes.step_cost(network)
    assert first(200, max_time=10)[1].width < network.width


def test_a_time_limit_leaves_cheap_steps_as_they_are():
    assert first(2, max_time=0.01)[1].width == first(2)[1].width


@pytest.mark.parametrize(("validation", "stops"), [(0.4, False), (4, True)])
def test_training_ends_in_time_for_slow_validations(monkeypatch, validation, stops):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(budgets, "time", clock)
    budget = Budget(1e12, 30, lambda: False)
    with budget.validating():
        clock.now = validation
    clock.now = 25
    assert bool(budget.reason_to_stop()) == stops
    clock.now = 10
    assert budget.has_time_for_flows() != stops

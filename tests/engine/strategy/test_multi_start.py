"""A candidate that runs away is tried again, a few times, while most of the allowance is left."""

import pytest
import torch

import pdedsl
from pdedsl.engine import Budget, computing_on
from pdedsl.engine.strategy.context import context_of
from pdedsl.engine.strategy.multi_start import MultiStart
from pdedsl.engine.strategy.training import Training
from pdedsl.lowering import lower

CPU = torch.device("cpu")
ROD = "domain x in [0, 1]\nunknown u\nequation -u_xx = 1\nboundary u = 0\n"


@pytest.fixture
def context():
    settings = pdedsl.Settings(network="tanh", width=4, depth=2)
    with computing_on(CPU):
        yield context_of(lower(pdedsl.parse(ROD)).system, settings, CPU, Budget(1e12, None, lambda: False), None)


def random_starts(starts):
    """That are met in twenty stages, with no training."""
    first = starts.trainings or [starts.enter_next()]
    trainings = [*first, *(starts.next_to_train() for _ in range(20))]
    return len({tuple(training.state.network.blocks.vector.tolist()) for training in trainings})


@pytest.mark.parametrize(("runs_away", "spent", "expected"), [(True, 0, 3), (False, 0, 1), (True, 0.6, 1)])
def test_an_early_runaway_gets_two_more_random_starts(context, monkeypatch, runs_away, spent, expected):
    monkeypatch.setattr(Training, "runs_away", runs_away)
    starts = MultiStart.new(context)
    context.budget.spent = spent * context.budget.allowance
    assert random_starts(starts) == expected
    assert starts.is_decided


def test_a_network_that_the_caller_gave_is_never_replaced(context, monkeypatch):
    monkeypatch.setattr(Training, "runs_away", True)
    network = MultiStart.new(context).enter_next().state.network
    assert random_starts(MultiStart.continuing(context, network, 0)) == 1

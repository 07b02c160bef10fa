"""Default sizes shrink to what the machine can hold."""

from dataclasses import replace
from functools import cache

import pytest
import torch

import pdedsl
from pdedsl.engine import empty_network
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.runtime import hardware
from pdedsl.lowering import lower
from pdedsl.settings import Settings


@cache
def poisson(dimension):
    return pdedsl.parse(f"domain x in [0, 1]^{dimension}\nunknown u\nequation laplace(u) = 1\nboundary u = x[1]^2/2")


@pytest.fixture
def chosen(monkeypatch):
    """The sizes before and after shrinking, and the first network."""

    def chosen(dimension, memory, **settings):
        monkeypatch.setattr(hardware, "CPU", replace(hardware.CPU, memory=memory))
        features = torch.eye(dimension, dtype=torch.float64)
        sizes = Sizes(lower(poisson(dimension)).system, Settings(**settings), features[0])
        empty = empty_network(features, 1, sizes.depth("quadratic"), "quadratic")
        shrunk = sizes.shrunk_for("quadratic", empty)
        return sizes, shrunk, empty.outline(shrunk.first_width("quadratic"))

    return chosen


@pytest.mark.parametrize(("dimension", "memory"), [(300, 8e9), (300, 1e9), (1000, 8e9), (1000, 2.4e9)])
def test_defaults_shrink_until_they_fit(chosen, dimension, memory):
    sizes, shrunk, network = chosen(dimension, memory)
    assert not sizes.fits(network.outline(sizes.first_width("quadratic")))
    assert shrunk.fits(network)


def test_memory_to_spare_does_not_buy_a_network_too_costly_to_train(chosen):
    _, shrunk, network = chosen(1000, 1e12)
    assert shrunk.allowance > 15 * shrunk.step_cost(network)


@pytest.mark.parametrize(("dimension", "settings"), [(100, {}), (300, {"width": 20}), (300, {"points": 10**5})])
def test_what_fits_or_was_asked_for_is_left_alone(chosen, dimension, settings):
    sizes, shrunk, _ = chosen(dimension, 8e9, **settings)
    assert (shrunk.width_share, shrunk.point_share, shrunk.most_candidates) == (1, 1, sizes.most_candidates)


def test_a_solve_with_little_memory_takes_a_smaller_network(monkeypatch):
    def first_weights():
        return pdedsl.solve(poisson(5), max_time=0, device="cpu").history[0].weights

    usual = first_weights()
    monkeypatch.setattr(hardware, "CPU", replace(hardware.CPU, memory=1e7))
    assert first_weights() < usual

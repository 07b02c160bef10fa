"""The stated measures of a constant network, against sums that are known."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import pdedsl
from pdedsl.accuracy.stated import stated_errors
from pdedsl.engine.ansatz.network import OUTPUT, Network
from pdedsl.lowering import lower
from pdedsl.testing.networks import random_network


def constant_network(system, value):
    network = random_network(system)
    network = network.with_layers({OUTPUT: torch.zeros_like(network.layers[OUTPUT])})
    return replace(network, offset=torch.full_like(network.offset, value))


def errors_of_constant(problem, value):
    system = lower(problem).system
    return stated_errors(problem, system, constant_network(system, value))


def bump_error_of_one(d):
    mean, square = (((1 + 2 * math.exp(-a / 100)) / 3) ** d for a in (10, 20))
    return math.sqrt((1 - 2 * mean + square) / square)


@pytest.mark.parametrize(("model", "score"), [("peak2d", 3.90e-4), ("two_peaks2d", 7.79e-4)])
def test_predicting_zero_gets_the_known_score(model, score):
    assert errors_of_constant(pdedsl.load(model), 0) == {"MSE of u on the 256x256 grid": pytest.approx(score, 2e-3)}


def test_the_top_of_the_ten_dimensional_bump():
    assert errors_of_constant(pdedsl.load("nonlinear10d"), 1) == {
        "relative L2 of u on the 3^10 grid in [-0.1, 0.1]^10": pytest.approx(bump_error_of_one(10))
    }


def test_a_grid_too_large_to_visit_is_sampled_alike_each_time_and_says_so():
    problem = pdedsl.load("linear10d", d=20)
    label = "relative L2 of u on 100,000 random nodes of the 3^20 grid in [-0.1, 0.1]^20"
    assert errors_of_constant(problem, 1) == {label: pytest.approx(bump_error_of_one(20), 5e-3)}
    assert np.array_equal(problem.measures[0].grid.nodes(), problem.measures[0].grid.nodes())


def test_nodes_outside_the_domain_or_at_a_singularity_are_left_out():
    problem = pdedsl.parse("""
        domain (x, y) in ball([0, 0], 1)
        unknown p, u, v
        exact v = 0
        exact u = 3/(x^2 + y^2)^(1/4)
        equation [p, u, v] = [1, 3/(x^2 + y^2)^(1/4), 0]
        measure relative_l2 on grid(3)
    """)
    assert errors_of_constant(problem, 2) == pytest.approx(
        {"relative L2 of u on the 3x3 grid": 1 / 3, "relative L2 of v on the 3x3 grid": 2}
    )


def test_single_precision_and_a_foreign_default_device():
    problem = pdedsl.load("linear10d", d=4)
    system = lower(problem).system
    network = constant_network(system, 1)
    single = Network.restored(network.architecture(), {key: t.float() for key, t in network.tensors().items()})
    state = torch.get_rng_state()
    with torch.device("meta"):
        errors = stated_errors(problem, system, single)
    assert list(errors.values()) == [pytest.approx(bump_error_of_one(4), 1e-5)]
    assert torch.equal(torch.get_rng_state(), state)

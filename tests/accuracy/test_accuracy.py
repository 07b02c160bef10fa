"""The reported error against errors that are known in closed form."""

import math
from dataclasses import replace

import pytest
import torch

import pdedsl
from pdedsl.accuracy.exact import Accuracy
from pdedsl.engine.ansatz.network import OUTPUT
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.lowering import lower
from pdedsl.testing.networks import random_network


def errors_of_constant(problem, value):
    system = lower(problem).system
    network = random_network(system)
    network = network.with_layers({OUTPUT: torch.zeros_like(network.layers[OUTPUT])})
    accuracy = Accuracy(problem, system, Random(0, torch.device("cpu"), torch.float64))
    return accuracy.errors(replace(network, offset=torch.full_like(network.offset, value)))[0]["u"]


def test_a_tiny_offset_is_weighed_against_the_whole_ten_dimensional_box():
    error = errors_of_constant(pdedsl.load("linear10d"), 3e-4)
    square, mean = ((math.sqrt(math.pi / a) * math.erf(math.sqrt(a)) / 2) ** 10 for a in (20, 10))
    expected = math.sqrt(1 - 2 * 3e-4 * mean / square + 3e-4**2 / square)
    assert 0 < error.standard_error < 0.01 * expected
    assert error.relative_l2 == pytest.approx(expected, abs=4 * error.standard_error)
    assert 0.9 < error.max < 1


def test_a_field_that_is_zero_gets_its_absolute_error():
    problem = pdedsl.parse("domain x in [0, 5]\nunknown u\nexact u = 0\nequation u_xx = 0\nboundary u = 0\n")
    assert errors_of_constant(problem, 0.25).relative_l2 == pytest.approx(0.25)

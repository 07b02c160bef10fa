"""A sequence of networks is one function, and a window is a problem of its own."""

from dataclasses import replace

import pytest
import torch

import pdedsl
from pdedsl.engine import Proposal, Random, Role, Windows, evaluate, restored_ansatz
from pdedsl.lowering import lower
from pdedsl.lowering.evolution import evolution_of, is_marched
from pdedsl.lowering.features import features_of
from pdedsl.testing import random_network

WAVE = """
domain x in [0, 1]
time t in [0, 9]
parameter c in [1, 2]^3
unknown u, p
equation u_tt = c1*u_xx + if(t < 4, c2, c3)
equation p = u_x
initial u = 0
initial u_t = 0
boundary u = 0 where t < 7
boundary dn(u) = 0 on rest"""


@pytest.fixture(scope="module")
def posed():
    problem = pdedsl.parse(WAVE)
    system = lower(problem).system
    return system, evolution_of(problem, system, features_of(problem))


def drawn(region):
    return Proposal(region).draw(50, Random(0, torch.device("cpu"), torch.float64)).points


def test_each_point_is_given_to_its_own_window_and_later_ones_to_the_end(posed):
    system, evolution = posed
    early = random_network(system)
    late = replace(early, scale=2 * early.scale)
    windows, points = Windows([early, late], [0, 3, 8], system.space), drawn(system.domain)
    windows = restored_ansatz(windows.architecture(), windows.tensors())
    held = points.clone()
    held[:, 1].clamp_(max=8)
    first, second = (evaluate(evolution.state, each, held) for each in (early, late))
    torch.testing.assert_close(evaluate(evolution.state, windows, points), first.where(points[:, 1:2] < 3, second))


def test_a_window_starts_from_each_derivative_below_the_order(posed):
    system, evolution = posed
    before = random_network(system)
    window = evolution.window(2, 4, before)
    (start,) = (term for term in window.terms if term.role is Role.INSTANT)
    assert start.expression.components == 2
    assert (drawn(start.region)[:, 1] == 2).all()
    assert not evaluate(start.expression, before, drawn(start.region)).any()
    assert evaluate(start.expression, replace(before, scale=2 * before.scale), drawn(start.region)).all()


def test_a_window_has_the_conditions_of_its_own_time_and_the_switches_are_known(posed):
    _, evolution = posed
    assert evolution.breaks == pytest.approx([4, 7])
    (condition,) = (term for term in evolution.during(7, 8).terms if term.role is Role.CONDITION)
    assert "dn(u)" in condition.label
    assert (drawn(condition.region)[:, 1] - 7.5).abs().max() <= 0.5


def test_a_constant_to_infer_keeps_the_span_whole():
    text = "time t in [0, 1]\nunknown u\ninfer k = 1\nequation u_t = -k*u\ninitial u = 1\ninitial u_t = -2"
    problem = pdedsl.parse(text)
    assert not is_marched(problem, lower(problem).system)

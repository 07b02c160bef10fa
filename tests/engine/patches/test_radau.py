import numpy as np
import pytest

from pdedsl.engine.patches.marching.radau import radau


def growth(rule, z):
    return 1 + np.linalg.solve(rule.rates - z * np.eye(len(rule.nodes)), np.full(len(rule.nodes), z))[-1]


@pytest.mark.parametrize("stages", [2, 3, 4])
def test_a_step_is_of_order_twice_its_stages_less_one(stages):
    long, short = (abs(growth(radau(stages), z) - np.exp(z)) for z in (0.5j, 0.25j))
    assert np.log2(long / short) == pytest.approx(2 * stages, abs=0.1)


@pytest.mark.parametrize("stages", [4, 7, 10])
def test_stiff_modes_are_damped_and_the_iteration_contracts(stages):
    rule, identity = radau(stages), np.eye(stages)
    assert abs(growth(rule, -1e8)) < 1e-6
    cayley = np.linalg.solve(rule.rates + rule.shift * identity, rule.rates - rule.shift * identity)
    assert abs(np.linalg.eigvals(cayley)).max() < 0.8

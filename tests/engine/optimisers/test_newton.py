import pytest
import torch

from pdedsl.engine.optimisers.newton import Newton


def root_of(function, start):
    class At:
        def __init__(self, vector):
            self.jacobian = torch.autograd.functional.jacobian(function, vector)

        residual = staticmethod(function)

        def step(self, residual):
            return -torch.linalg.pinv(self.jacobian) @ residual

    return Newton(1e-12).root(At, torch.tensor(start, dtype=torch.float64), lambda step, _: float(step.norm()))


def test_damping_brings_it_in_from_where_full_steps_diverge():
    assert abs(root_of(torch.atan, [5.0]).vector.item()) < 1e-12


def test_the_weights_of_the_rows_do_not_matter():
    roots = [root_of(lambda x, w=w: torch.stack([w * (x[1] - x[0] ** 2), 1 - x[0]]), [-1.2, 1.0]) for w in (1, 1e6)]
    assert roots[0].linearisations == roots[1].linearisations
    assert roots[1].vector.tolist() == pytest.approx([1, 1])


def test_it_says_so_when_there_is_no_root():
    assert root_of(lambda x: x**2 + 1, [0.7]).left > 0.1

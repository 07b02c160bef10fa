"""Rows of the Jacobian that are computed again at every use, and the factors that are built from them."""

from types import SimpleNamespace

import pytest
import torch

import pdedsl
from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.metric import Metric
from pdedsl.engine.optimisers.factors import lower_gram
from pdedsl.engine.optimisers.state import OptimizerMemory
from pdedsl.engine.runtime import hardware
from pdedsl.engine.runtime.ranks import ALONE
from pdedsl.engine.strategy.gauss_newton import GaussNewton, _Linearisation

SYSTEM = """
domain x in [0, 1], y in [0, 1]
unknown w[2]
equation laplace(w) = dot(grad(w), w) + [x, 1]
boundary w = [x*y, 1]
"""


@pytest.fixture(scope="module")
def last_call():
    """The optimiser of a short solve, and what it was last asked to improve."""
    calls, improve = [], GaussNewton.improve
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GaussNewton, "improve", lambda *given: calls.append(given) or improve(*given))
        pdedsl.solve(pdedsl.parse(SYSTEM), stages=1, width=4, depth=2, points=200, device="cpu")
    return calls[-1]


@pytest.mark.parametrize("lost_in_rounding", [0, 1e9], ids=["Cholesky", "Cholesky QR"])
def test_rows_that_are_not_kept_give_the_same_steps(last_call, monkeypatch, lost_in_rounding):
    earlier, network, sets, _ = last_call
    monkeypatch.setattr(Network, "chunk_length", lambda network, expression: 37)
    count = sum(whole.rows for whole in sets)

    def moved(room):
        monkeypatch.setattr("pdedsl.engine.loss.jacobian.KEPT_SHARE", room * network.size * 8 / hardware.CPU.memory)
        memory = OptimizerMemory(damping=1e-3, lost_in_rounding=lost_in_rounding)
        optimizer = GaussNewton(memory, earlier._sizes, earlier._work)
        step = optimizer.improve(network, sets, 0).blocks.vector - network.blocks.vector
        return step, len(next(optimizer._rows.jacobian()))

    (expected, every), (partly, some), (anew, none) = map(moved, (count + 1, count / 2, 0))
    assert 0 == none < some < every == count
    assert max((partly - expected).norm(), (anew - expected).norm()) < 1e-8 * expected.norm()


def test_cholesky_qr_matches_householder_where_plain_cholesky_fails():
    generator, size, damping = torch.Generator().manual_seed(0), 40, 1e-20

    def normal(*shape):
        return torch.randn(*shape, generator=generator, dtype=torch.float64)

    left, right = torch.linalg.qr(normal(300, size)).Q, torch.linalg.qr(normal(size, size)).Q
    jacobian = left * torch.logspace(0, -12, size, dtype=torch.float64) @ right
    leading = normal(8, 5)
    metric = Metric(leading.T @ leading, 1 + normal(size - 5).square())
    residual, blocks = jacobian @ normal(size), jacobian.split(70)
    gram, gradient = lower_gram(blocks, size, jacobian), jacobian.T @ residual
    at = _Linearisation(None, SimpleNamespace(jacobian=lambda: blocks), metric, ALONE, None, gradient, gram, damping)

    stacked = torch.cat([jacobian, damping**0.5 * metric.root])
    householder = torch.linalg.qr(stacked).R
    householder *= householder.diagonal().sign()[:, None]

    def distance(factor):
        """In the worst direction, relative to that direction's own singular value."""
        root = torch.linalg.multi_dot([*factor.triangles, torch.eye(size, dtype=torch.float64)])
        ratio = torch.linalg.solve_triangular(householder, root.T, upper=True, left=False)
        return (torch.linalg.svdvals(ratio) - 1).abs().max()

    (fine, fine_failed), (rough, rough_failed) = at.fine_factor(damping), at.rough_factor(damping)
    assert not fine_failed
    assert distance(fine) < 1e-5
    assert rough_failed or distance(rough) > 1

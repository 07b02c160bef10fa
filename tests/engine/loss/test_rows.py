"""Rows of the Jacobian that are computed again at every use."""

import pytest

import pdedsl
from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.optimisers.levenberg_marquardt import Damping
from pdedsl.engine.optimisers.state import OptimizerState
from pdedsl.engine.runtime import hardware
from pdedsl.engine.strategy.gauss_newton import GaussNewton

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


@pytest.mark.parametrize("precise_below", [0, 1e9], ids=["Cholesky", "Cholesky QR"])
def test_rows_that_are_not_kept_give_the_same_steps(last_call, monkeypatch, precise_below):
    earlier, network, sets, _ = last_call
    monkeypatch.setattr(Network, "chunk_length", lambda network, expression: 37)
    count = sum(whole.rows for whole in sets)

    def moved(room):
        monkeypatch.setattr("pdedsl.engine.loss.jacobian.KEPT_SHARE", room * network.size * 8 / hardware.CPU.memory)
        state = OptimizerState(damping=Damping(1e-3, precise_below))
        optimizer = GaussNewton(state, earlier._sizes, earlier._budget)
        step = optimizer.improve(network, sets, 0).blocks.vector - network.blocks.vector
        return step, len(next(optimizer._rows.jacobian()))

    (expected, every), (partly, some), (anew, none) = map(moved, (count + 1, count / 2, 0))
    assert 0 == none < some < every == count
    assert max((partly - expected).norm(), (anew - expected).norm()) < 1e-8 * expected.norm()

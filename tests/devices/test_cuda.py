"""CUDA against the CPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import pdedsl
from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.residuals import Points, TrainingSet
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.optimisers.state import OptimizerState
from pdedsl.engine.runtime import hardware
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.runtime.serialisation import restored, stored
from pdedsl.engine.sampling.krnet import Flow
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.sampling.validation import points_of
from pdedsl.engine.strategy.gauss_newton import GaussNewton
from pdedsl.lowering import lower
from pdedsl.support.resources import bundled_models

pytestmark = pytest.mark.gpu
CPU, CUDA = torch.device("cpu"), torch.device("cuda")
SMALL = {"width": 8, "depth": 2, "tol": 0}


def weights(solution):
    return solution.ansatz.blocks.vector.cpu()


@pytest.mark.parametrize("name", ["two_materials", "kovasznay", "fokker_planck", "infer_diffusivity", "tilted10d"])
def test_steps_from_the_same_start_agree(name, monkeypatch):
    problem, random = pdedsl.load(name), Random(0, CPU, torch.float64)
    system = lower(problem).system
    start = pdedsl.solve(problem, device="cpu", stages=1, width=5, depth=2).ansatz
    points = [points_of(system, term, Proposal(term.region).draw(term.at_most(600), random)) for term in system.terms]

    def improved(device):
        network, sets = restored(Network, stored(start), device), []
        for term, at in zip(system.terms, points, strict=True):
            rows = network.scale.new_full((len(at), term.expression.components), len(at) ** -0.5)
            sets.append(TrainingSet(term, restored(Points, stored(at), device), rows))
        sizes, work = Sizes(system, pdedsl.Settings(), network.scale), Budget(np.inf, None, lambda: False)
        with torch.no_grad():
            return GaussNewton(OptimizerState(), sizes, work).improve(network, sets, 1.0).blocks.vector.cpu()

    monkeypatch.setattr(Sizes, "selections", 5)  # or the devices would take different numbers of steps
    on_cpu = improved(CPU)
    assert (improved(CUDA) - on_cpu).norm() < 1e-4 * (on_cpu - start.blocks.vector).norm()


def test_a_flow_has_the_same_density_and_gradient():
    random = Random(0, CPU, torch.float64)
    flow = Flow.initial(5, 2, 8, random)
    flow = flow.holding(flow.blocks.vector + 0.1 * random.normal(len(flow.blocks.vector)))
    moved = restored(Flow, stored(flow), CUDA)
    for _ in range(2):  # the second is replayed on new arguments
        points, shares = random.uniform(300, 5), random.uniform(300)
        torch.testing.assert_close(moved.log_density(points.cuda()).cpu(), flow.log_density(points))
        torch.testing.assert_close(moved.gradient(points.cuda(), shares.cuda()).cpu(), flow.gradient(points, shares))


@pytest.mark.parametrize("name", bundled_models())
def test_each_model_trains_on_the_device(name):
    solution = pdedsl.solve(pdedsl.load(name), stages=4, sampler="das-r")
    assert solution.ansatz.blocks.vector.is_cuda
    assert solution.residual < solution.history[0].residual / 2


def test_many_inputs_and_their_products_are_replayed_too():
    model = "domain x in [0, 1]^30\nunknown u\nexact u = sum(x[i]*x[i + 15] for i in 1..15)\n"
    solution = pdedsl.solve(pdedsl.parse(model + "equation laplace(u) = 0\nboundary u = exact\n"), stages=7)
    assert solution.errors["u"].relative_l2 < 1e-3


@pytest.mark.parametrize(
    "chosen",
    [{"sampler": sampler} for sampler in ("das-r", "das-g", "sobol", "rar", "rad")]
    + [{"optimizer": "adam", "epochs": 20}, {"preset": "paper", "epochs": 5}],
    ids=str,
)
def test_the_seed_decides_the_result_with_graphs_or_without(chosen, monkeypatch):
    def solved():
        return weights(pdedsl.solve(pdedsl.load("peak2d"), device="cuda", stages=3, **SMALL, **chosen))

    first = solved()
    assert solved().equal(first)
    card = hardware._graphics_card
    monkeypatch.setattr(hardware, "_graphics_card", lambda *given: replace(card(*given), replays=False))
    assert solved().equal(first)


@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu"), ("cuda", "cuda")])
def test_a_run_opens_and_resumes_on_another_device(first, second, tmp_path):
    problem, points = pdedsl.load("peak2d"), np.random.default_rng(0).uniform(0.4, 0.6, (50, 2))
    begun = pdedsl.solve(problem, device=first, stages=1, out=tmp_path, allow_failed=True, **SMALL)
    assert pdedsl.open_run(tmp_path, allow_failed=True)(points) == pytest.approx(begun(points), abs=1e-11)
    resumed = pdedsl.solve(problem, device=second, stages=4, out=tmp_path, resume=True)
    assert resumed.ansatz.blocks.vector.device.type == second
    assert resumed.errors["u"].relative_l2 < begun.errors["u"].relative_l2 / 3
    if first == second:
        assert weights(resumed).equal(weights(pdedsl.solve(problem, device=first, stages=4, **SMALL)))


@pytest.mark.parametrize(("switch", "value"), [("allow_tf32", True), ("fp32_precision", "tf32")])
def test_single_precision_is_not_spoiled_by_the_callers_tf32(switch, value, monkeypatch):
    def solved():
        return pdedsl.solve(pdedsl.load("kovasznay"), device="cuda", dtype="float32", stages=3)

    plain = solved()
    monkeypatch.setattr(torch.backends.cuda.matmul, switch, value)
    assert weights(solved()).equal(weights(plain))
    assert getattr(torch.backends.cuda.matmul, switch) == value
    assert max(error.relative_l2 for error in plain.errors.values()) < 1e-3

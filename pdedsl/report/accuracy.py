"""Errors against the exact solution over the whole domain, by importance sampling on points never trained on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.batches import evaluate
from pdedsl.engine.focusing import focused, focused_on_beacons, log_square
from pdedsl.engine.network import Network
from pdedsl.engine.proposal import Proposal
from pdedsl.engine.randomness import Random
from pdedsl.engine.terms import System
from pdedsl.lowering import lower_beacons, lower_exact
from pdedsl.problem import Problem

_POINTS = 100_000
_ANOTHER_STREAM = 0x9E3779B9
_MOST_ENTRIES = 2_000_000


@dataclass(frozen=True)
class FieldError:
    """Where the exact field is zero throughout, `relative_l2` is the root mean square of the error itself."""

    relative_l2: float
    standard_error: float  # of `relative_l2`
    max: float  # the largest absolute error among the points


def measure_errors(problem: Problem, system: System, network: Network, seed: int) -> dict[str, FieldError]:
    if not problem.exact:
        return {}
    random = Random(seed ^ _ANOTHER_STREAM, network.scale.device, network.scale.dtype)
    exact_at = lower_exact(problem)
    columns = [problem.unknowns.index(name) for name in problem.exact]

    def exact(points: Tensor) -> Tensor:
        return torch.stack(list(exact_at(points).values()), -1)

    def error(points: Tensor) -> Tensor:
        return evaluate(system.values, network, points)[:, columns] - exact(points)

    # Flows of our own, for the solver's would hide the very peak that it missed.
    beacons = lower_beacons(problem, list(problem.exact.values()))
    proposal = focused_on_beacons(Proposal(system.domain), beacons, random)
    proposal = focused(proposal, lambda draw: log_square(exact(draw.points)), random)
    proposal = focused(proposal, lambda draw: log_square(error(draw.points)), random)
    draw = proposal.draw(min(_POINTS, _MOST_ENTRIES // len(system.low)), random)
    weights = draw.log_weights.double().exp()
    pairs = zip(error(draw.points).double().T, exact(draw.points).double().T, strict=True)
    return {name: _compare(*pair, weights) for name, pair in zip(problem.exact, pairs, strict=True)}


def _compare(error: Tensor, exact: Tensor, weights: Tensor) -> FieldError:
    defined = exact.isfinite()
    error, exact, weights = error[defined], exact[defined], weights[defined]
    missed, whole = weights * error.square(), weights * exact.square() if exact.any() else weights
    ratio = missed.sum() / whole.sum()
    # The delta method, for the square root of a ratio of two means.
    deviation = ((missed - ratio * whole).norm() / whole.sum() / (2 * ratio.sqrt())).nan_to_num(0)
    return FieldError(float(ratio.sqrt()), float(deviation), float(error.abs().max()) if len(error) else float("nan"))

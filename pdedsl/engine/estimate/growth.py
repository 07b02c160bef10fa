"""How far errors grow in time, in any number of inputs: the longest wave under the linearised equations.

For a few values of the parameters, v' = A(t)v is integrated through the span, where A is the symbol of the equations
at that wave, averaged over space. For an ODE this is the true growth. A drift carries errors away or concentrates
them, which frozen coefficients do not show, so equations with one are left out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.estimate.posedness import companion_of, is_evolution
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class _Tuning:
    steps: int = 256
    lines: int = 16  # through the span, each at one place and one value of the parameters
    places: int = 8  # that share a value


_TUNING = _Tuning()


def growth_of(
    system: System, ansatz: Ansatz, validations: Sequence[Validation], scales: Scales, random: Random
) -> float:
    """The largest factor from any time to a later one, and one where this cannot tell."""
    if system.guesses or not is_evolution(system):
        return 1.0
    inside, time = next(each for each in validations if each.term.interior), system.space
    lines = inside.draw.points[random.choice(inside.weights, _TUNING.lines)].double()
    lines = lines.unflatten(0, (-1, _TUNING.places if system.space else 1))
    lines[:, :, time:] = lines[:, :1, time:].clone()
    begins, ends = (system.low[time], system.high[time])[:: system.arrow]
    step, points = (ends - begins) / _TUNING.steps, lines.repeat(_TUNING.steps, 1, 1, 1)
    points[..., time] = begins + step * (torch.arange(_TUNING.steps).to(points)[:, None, None] + 0.5)
    wave = [math.pi / 2 / scales.lengths[axis] * (axis not in system.periodic) for axis in range(system.space)]
    flat = points.flatten(0, 2)
    companion = companion_of(system, ansatz, flat, flat.new_tensor(wave).expand(len(flat), -1))
    if companion is None or companion.imag.any():
        return 1.0
    rates = companion.real.unflatten(0, points.shape[:3]).mean(2)
    # Each entry of the state is held in its own typical size.
    orders = torch.arange(rates.shape[-1] // system.unknowns).to(rates)
    units = (scales.size.double() / scales.lengths[time] ** orders[:, None]).flatten()
    state = random.normal(*rates.shape[1:3], 1).double()
    # The logarithms of the growth since the state was smallest, and of the most that has been.
    exponent = most = state.new_zeros(len(state))
    for propagator in torch.linalg.matrix_exp(step * rates * units / units[:, None]):
        state = propagator @ (state / state.norm(dim=1, keepdim=True))
        exponent = (exponent + state.norm(dim=1)[:, 0].log().nan_to_num(math.inf)).clamp(min=0)
        state, most = state.where(state.any(1, keepdim=True), 1), most.maximum(exponent)
    return float(most.max().exp())

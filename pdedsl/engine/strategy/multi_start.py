"""The ways to start a solve. No one of them suits every problem, so they race."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pdedsl.engine.ansatz.network import MANY_INPUTS
from pdedsl.engine.strategy.start import Start
from pdedsl.settings import Settings

_LEAST_STIFFNESS_TO_SOFTEN = 8
_LEAST_RATE_OF_WAVES = 3
_SOFTENING_STEP = 2.5
_MOST_SOFT_STAGES = 12
_CAUSAL_HEAD_START = 6
_MOST_FOR_PRODUCTS = 110  # inputs


@dataclass(frozen=True)
class Recipe:
    network: str
    needed_above: float = 0  # it sits out when the leader's relative residual is already under this
    # For each stage before the race, the factor on the equations' highest derivatives.
    warm_up: tuple[float, ...] = ()
    rates: Sequence[float] = ()  # wavenumbers along the inputs, for sine units to start from
    causal: bool = False  # whether later times wait for earlier ones


def recipes_for(start: Start, settings: Settings) -> list[Recipe]:
    network = "quadratic" if settings.network == "auto" else settings.network
    recipes = [Recipe(network)]
    if settings.optimizer != "gauss-newton" or settings.preset == "paper":
        return recipes
    if start.peaked:
        # How far a peak can be resolved depends much on the random start.
        recipes.append(Recipe(network, 1e-6))
    system = start.system
    is_roomy = len(system.low) >= MANY_INPUTS and system.unknowns == 1 and system.values.is_plain and not start.peaked
    if settings.network == "auto" and is_roomy and len(system.low) <= _MOST_FOR_PRODUCTS:
        # A few units see only a few directions, and the inputs' own squares miss how the inputs act together.
        recipes.append(Recipe("products", 1e-2))
    if settings.network == "auto":
        recipes.append(Recipe("sine", 1e-7))
    # The operator's own length may be that of a wave or of a layer, and only a trial tells which.
    if settings.network in ("auto", "sine") and max(start.stiffness.rates) > _LEAST_RATE_OF_WAVES:
        recipes.append(Recipe("sine", 1e-7, rates=start.stiffness.rates))
    if (ratio := start.stiffness.ratio) > _LEAST_STIFFNESS_TO_SOFTEN:
        stages = min(_MOST_SOFT_STAGES, math.ceil(math.log(ratio, _SOFTENING_STEP)))
        recipes.append(Recipe(network, 1e-3, tuple(ratio ** (1 - stage / stages) for stage in range(stages))))
    if start.system.arrow:
        recipes.append(Recipe(network, 3e-3, (1.0,) * _CAUSAL_HEAD_START, causal=True))
    return recipes

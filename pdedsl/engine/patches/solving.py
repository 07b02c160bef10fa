"""One solve on a given mesh, with its indicators."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.optimisers.newton import Newton
from pdedsl.engine.patches.collocation import Collocation
from pdedsl.engine.patches.indicators import Indicators, indicators_of
from pdedsl.engine.patches.linearisation import Layout, Linearisation
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.sampling.validation import Validation

_MOST_IMBALANCE = 30  # between the sizes that weighted the rows and those that the fields turn out to have


@dataclass(frozen=True)
class Solved:
    patches: Patches
    at: Linearisation
    unsettled: float  # the relative length of the Newton step that would come next
    steps: int
    fresh: Sequence[Validation]

    @cached_property
    def indicators(self) -> Indicators:
        return indicators_of(self.at, self.patches, self.fresh)


def variations_of(collocation: Collocation, coefficients: Tensor, offset: Tensor) -> Tensor:
    moved = coefficients.clone()
    moved[..., 0] -= offset
    return collocation.norms(moved)


def solved_on(
    setting: Setting,
    collocation: Collocation,
    layout: Layout,
    guess: Tensor,
    sizes: Tensor,
    newton: Newton,
    fresh: Sequence[Validation],
    last: Linearisation | None = None,
) -> Solved:
    """`sizes` are the fields' as far as they are known. `last` is used again if its Jacobian is the same."""
    offset, budget = setting.scales.offset, setting.budget

    def measured(coefficients: Tensor) -> Tensor:
        return setting.sizes(variations_of(collocation, coefficients, offset))

    def linearise(coefficients: Tensor) -> Linearisation:
        if last and last.takes_over(collocation, coefficients, sizes):
            return last
        return Linearisation(collocation, layout, coefficients, sizes, budget)

    def length(step: Tensor, coefficients: Tensor) -> float:
        return float((collocation.norms(step) / measured(coefficients)).max())

    if setting.is_linear:
        at = linearise(guess)
        coefficients, left, steps = guess + at.step(at.residual(guess), newton.tolerance * 1e-3), 0.0, 1
    else:
        coefficients, at, left, steps = newton.root(linearise, guess, length, budget.reason_to_stop)
    if not coefficients.isfinite().all():
        coefficients, left = guess, math.inf
    patches = replace(collocation.blank, coefficients=coefficients, offset=offset, scale=measured(coefficients))
    return Solved(patches, at, left, steps, fresh)

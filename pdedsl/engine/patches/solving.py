"""One solve on a given mesh, with its indicators."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.optimisers.newton import Newton
from pdedsl.engine.patches.indicators import Indicators, indicators_of
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.linearisation import Layout, Linearisation
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.sampling.validation import Validation

_GRADED, _MOST_SOLVES = 30, 3  # a ratio of widths, and the solves with one factor then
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
    rows: tuple[Collocation, Layout],
    guess: Tensor,
    sizes: Tensor,
    measured: Callable[[Tensor], Tensor],
    tolerance: float,
    last: Linearisation | None = None,
) -> Solved:
    """`sizes` are the fields' as far as they are known, and `measured` gives them from coefficients.

    `last` is used again if its Jacobian is the same.
    """
    (collocation, layout), budget = rows, setting.budget

    def linearise(coefficients: Tensor) -> Linearisation:
        now = sizes if coefficients is guess else measured(coefficients)
        if last and setting.is_linear and last.takes_over(collocation, coefficients, now):
            return last
        return Linearisation(collocation, layout, coefficients, now, budget)

    def length(step: Tensor, coefficients: Tensor) -> float:
        return float((collocation.norms(step) / measured(coefficients)).max())

    def linear_step(at: Linearisation, start: Tensor) -> Tensor:
        """On a graded mesh the heavy rows of small cells leave rounding, which iterative refinement takes out."""
        widths = collocation.mesh.widths
        is_graded = not collocation.system.arrow and (widths.max(0) > _GRADED * widths.min(0)).any()
        for _ in range(_MOST_SOLVES if is_graded else 1):
            start = start + (step := at.step(at.residual(start), 1e-3 * tolerance))
            if not is_graded or length(step, start) < tolerance:
                break
        return start

    if setting.is_linear:
        coefficients, left, steps = linear_step(at := linearise(guess), guess), 0.0, 1
        ratios = measured(coefficients) / at.sizes
        if ratios.max() > _MOST_IMBALANCE * ratios.min():
            coefficients, steps = linear_step(at := linearise(coefficients), coefficients), 2
    else:
        newton = Newton(tolerance, staleness=setting.staleness)
        coefficients, at, left, steps = newton.root(linearise, guess, length, budget.reason_to_stop)
    if not coefficients.isfinite().all():
        coefficients, left = guess, math.inf
    patches = replace(
        collocation.blank, coefficients=coefficients, offset=setting.scales.offset, scale=measured(coefficients)
    )
    fresh = setting.fresh if collocation.system is setting.system else ()
    return Solved(patches, at, left, steps, fresh)

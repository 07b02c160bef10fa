"""Continuation: a path of problems from an easy one at s = 0 to the given one at s = 1, each solved from the last.

Along one path the data is switched on, which for a flow raises the Reynolds number. Along the other the highest
derivatives start out large, as a viscosity that is then lowered. The step adapts to how Newton's method fares.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace

from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.balancing.stiffness import softened, stiffness_of
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.patches.steady.level import Level, Plan, laid_out, level_on, next_plan
from pdedsl.engine.terms import System, Term


@dataclass(frozen=True)
class _Tuning:
    first_step: float = 0.125
    least_step: float = 1 / 200
    tolerance: float = 0.03  # of the error along the way
    newton: float = 1e-3
    most_refinements: int = 4  # at one place on the path
    stiff: float = 8.0  # the ratio of the lower derivatives' part to the highest's, above which viscosity is tried
    share: float = 0.1  # of the allowance, for each path


_TUNING = _Tuning()
Path = Callable[[float], System]


def continued(setting: Setting) -> Generator[Level, None, tuple[Plan, Patches] | None]:
    """Gives a mesh and fields from which to solve the given problem, or None if no path leads there."""
    ratio = stiffness_of(setting.validations, setting.scales).ratio
    paths: list[Path] = [lambda s: softened(setting.system, ratio ** (1 - s))] * (ratio > _TUNING.stiff)
    for path in [*paths, lambda s: _loaded(setting, s)]:
        if end := (yield from _followed(setting, path)):
            return end
    return None


def _followed(setting: Setting, path: Path) -> Generator[Level, None, tuple[Plan, Patches] | None]:
    budget, plan, start, reached, step = setting.budget, Plan.first(setting), None, 0.0, _TUNING.first_step
    last = budget.spent + _TUNING.share * budget.allowance
    while reached < 1:
        system, own, guess = path(place := min(1, reached + step)), plan, start
        for _ in range(_TUNING.most_refinements):
            if step < _TUNING.least_step or budget.spent > last or budget.reason_to_stop():
                return None
            yield (level := level_on(setting, laid_out(setting, system, own), guess, _TUNING.newton))
            if not (is_settled := level.solved.unsettled <= _TUNING.newton):
                break
            guess = level.solved.patches
            if level.error < _TUNING.tolerance:
                break
            own = next_plan(level, _TUNING.tolerance, caution=3) or own
        if is_settled:
            plan, start, reached, step = own, guess, place, step * 1.5
        else:
            step /= 3
    assert start
    return plan, start


def _loaded(setting: Setting, share: float) -> System:
    """Each residual less a part of what it is for constant fields, so that those solve the problem at zero."""

    def load(term: Term) -> Term:
        def evaluate(jet: Tensor, data: Tensor) -> Tensor:
            return term.expression.evaluate(jet, data) - (1 - share) * setting.scales.at_guess(term.expression, data)

        return replace(term, expression=replace(term.expression, evaluate=evaluate))

    return replace(setting.system, terms=list(map(load, setting.system.terms)))

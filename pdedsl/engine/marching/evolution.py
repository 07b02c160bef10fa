"""An evolution over a part of its span, which starts from the state that a network has there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.engine.terms import Expression, Pointwise, Role, System, Term
from pdedsl.problem.geometry import Region


@dataclass(frozen=True)
class Evolution:
    """What a march needs to know of a problem beyond its terms."""

    during: Callable[[float, float], System]  # from the earlier time to the later; initial and final terms stay put
    instant: Callable[[float], Region]  # all of space, at one time
    state: Expression  # each field's derivatives in time, below its order
    breaks: Sequence[float]  # the times at which some formula switches

    def window(self, begins: float, ends: float, before: Network | None) -> System:
        """The first window has none before it, and keeps the problem's own start."""
        system, state = self.during(*sorted((begins, ends))), self.state
        if not before:
            return system

        def data(points: Tensor, *_columns: Tensor | None, **_named: Tensor | None) -> Tensor:
            return evaluate(state, before, points)

        expression = replace(state, data=data, evaluate=lambda jet, data: state.evaluate(jet, data[:, :0]) - data)
        start = Term("a window's start", expression, self.instant(begins), Role.INSTANT, Pointwise(), is_linear=True)
        return replace(system, terms=[*(term for term in system.terms if term.role is not Role.INSTANT), start])

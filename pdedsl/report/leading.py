"""A solve tries several networks. Curves of its course follow the best so far."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

from pdedsl.engine import PRESETS, Stage

if TYPE_CHECKING:
    from pdedsl.result import Result


def leading_history(solution: "Result") -> tuple[Stage, ...]:
    """A preset without early stopping has one network, which is followed even where it gets worse."""
    return (
        _best_so_far(solution.history) if PRESETS[solution.settings.preset].early_stopping else tuple(solution.history)
    )


def _best_so_far(history: Sequence[Stage]) -> tuple[Stage, ...]:
    """Each stage with the figures of the trained network that leads by then, and not of a rival that is on trial."""

    def leading(best: Stage, stage: Stage) -> Stage:
        if best.index and (math.inf if math.isnan(stage.residual) else stage.residual) > best.residual:
            return replace(best, index=stage.index, steps=stage.steps, seconds=stage.seconds)
        return stage

    return tuple(accumulate(history, leading))

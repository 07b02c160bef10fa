"""In an evolution problem, later times count only as far as the earlier ones are right.

Least squares would otherwise let the solution die away early, since nothing is cheaper to fit afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.survey import Survey

_TOLERATED = 2e-3


@dataclass(frozen=True)
class Causality:
    arrow: int  # 1 where time runs forward from initial data, and -1 where it runs back from final data
    times: Tensor  # times the arrow, ascending
    accumulated: Tensor  # the equations' mean residual up to each time

    @staticmethod
    def of(surveys: Sequence[Survey], arrow: int) -> "Causality":
        inside = [survey for survey in surveys if survey.term.interior]
        times, order = torch.cat([arrow * survey.draw.points[:, -1] for survey in inside]).sort()
        sizes = torch.cat([survey.weights * survey.residual.norm(dim=-1).nan_to_num(0, 0, 0) for survey in inside])
        return Causality(arrow, times, sizes[order].cumsum(0))

    def weights(self, points: Tensor) -> Tensor:
        place = torch.searchsorted(self.times, self.arrow * points[:, -1]).clamp(max=len(self.times) - 1)
        return (1 + self.accumulated[place] / _TOLERATED) ** -1.5

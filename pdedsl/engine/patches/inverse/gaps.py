"""Where a field has no equation and nothing is measured, polynomials carry on, but anything could be true."""

import math
from dataclasses import dataclass

import torch

from pdedsl.engine.patches.inverse.tables import Tables
from pdedsl.engine.patches.setting import Setting


@dataclass(frozen=True)
class _Tuning:
    least_radius: float = 0.1  # of a gap, against the domain's extent
    least_rows: float = 15  # that would lie in it if they were spread evenly; fewer may be missing by chance
    most_share: float = 0.02  # of the domain, that may be in the middle of one
    points: int = 2000  # of the domain and of the tables


_TUNING = _Tuning()


def gap_in(setting: Setting, tables: Tables) -> str | None:
    """The middle of the widest one."""
    system, inside = setting.system, next(each.draw for each in setting.validations if each.term.interior)
    extent, inputs = inside.points.new_tensor(system.high) - inside.points.new_tensor(system.low), len(system.low)
    some, rows = slice(None, None, 1 + len(inside.points) // _TUNING.points), tables.points.unique(dim=0)
    rows = rows[torch.linspace(0, len(rows) - 1, min(len(rows), _TUNING.points), device=rows.device).long()]
    distances = torch.cdist(inside.points[some] / extent, rows / extent).amin(1)
    ball = math.pi ** (inputs / 2) / math.gamma(inputs / 2 + 1)
    radius = max(_TUNING.least_radius, (_TUNING.least_rows / len(rows) / ball) ** (1 / inputs))
    if inside.log_measures[0][some].softmax(0)[distances > radius].sum() < _TUNING.most_share:
        return None
    return system.describe(inside.points[some][distances.argmax()].tolist())

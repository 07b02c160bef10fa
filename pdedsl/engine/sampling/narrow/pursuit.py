"""What the bisection knows of one subformula: the values seen, its wide boxes at each level, and when to stop."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pdedsl.engine.terms import Subformula


@dataclass(frozen=True)
class Narrowness:
    """What counts as a narrow feature."""

    wide: float = 0.3  # bounds, against the range of the values seen
    log_volume: float = math.log(0.01)  # of the cube: anything larger gets enough uniform points
    levels_past_sight: int = 60  # a step or a pole has wide bounds for ever
    pole: float = 1e3  # times the range among uniform points


NARROWNESS = Narrowness()


class Level(NamedTuple):
    """The boxes on which one subformula is wide."""

    nodes: np.ndarray
    widths: np.ndarray
    log_volumes: np.ndarray
    log_counts: np.ndarray  # how many boxes each stands for

    def rows(self, selection: np.ndarray) -> "Level":
        return Level(*(column[selection] for column in self))

    @property
    def log_volume(self) -> float:
        return float(np.logaddexp.reduce(self.log_volumes + self.log_counts))


@dataclass
class Pursuit:
    """One subformula's way down the tree."""

    part: Subformula
    last_level: float = math.inf
    least: float = math.inf
    most: float = -math.inf
    first_range: float = 0.0
    sighted: int | None = None  # the level at which its values first came near its bounds
    levels: list[Level] = field(default_factory=list)

    @property
    def range(self) -> float:
        return max(self.most - self.least, 0.0)

    @property
    def goes_on(self) -> bool:
        """Not once the bounds have stayed wide all over for long, as those of |x| do on a sphere."""
        level, depth = self.levels[-1], len(self.levels)
        is_futile = (
            depth > NARROWNESS.levels_past_sight + len(self.part.axes) and level.log_volume > NARROWNESS.log_volume
        )
        return bool(len(level.nodes)) and depth < self.last_level and not is_futile

    @property
    def is_out_of_sight(self) -> bool:
        """In the end: no point has seen its top, nor closed in on it as on a pole."""
        return self.last_level == math.inf and not self._has_pole

    @property
    def _has_pole(self) -> bool:
        return 0 < self.first_range < self.range / NARROWNESS.pole

    def see(self, points: np.ndarray) -> None:
        values = self.part.bounds(points, points)[1]
        values = values[np.isfinite(values)]
        self.least, self.most = float(values.min(initial=self.least)), float(values.max(initial=self.most))

    def note(self, level: Level) -> None:
        self.levels.append(level)
        if not len(level.nodes):
            return
        width = level.widths.max()
        if self.sighted is None and (self.range >= width / 2 or (width == math.inf and self._has_pole)):
            self.sighted = len(self.levels) - 1
            self.last_level = min(self.last_level, self.sighted + NARROWNESS.levels_past_sight)

    @property
    def narrow(self) -> list[Level]:
        """The levels that need points, judged against the range as it is known in the end."""
        wide = (level.rows(level.widths > NARROWNESS.wide * self.range) for level in self.levels)
        narrow = [level for level in wide if len(level.nodes) and level.log_volume < NARROWNESS.log_volume]
        # The last boxes of any smooth function are few.
        return narrow if len(narrow) > 2 * len(self.part.axes) else []

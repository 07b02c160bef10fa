"""All that a march carries from one window to the next. A change here needs a new engine version for checkpoints."""

import math
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.ansatz.windows import Windows
from pdedsl.engine.estimate.residual_norms import ResidualNorms
from pdedsl.engine.marching.carrying import Carried, worst_ratio
from pdedsl.engine.strategy.state import Checkpoint


@dataclass(frozen=True)
class _Limits:
    """Errors are against the most that a field has been so far."""

    untrusted: float = 0.05
    lost: float = 0.5  # from which there is no use in going on
    amplified: float = 10  # times the sum of the windows' own errors


_LIMITS = _Limits()


@dataclass(frozen=True)
class Solved:
    """One window."""

    network: Network
    samples: Tensor
    residual_norms: ResidualNorms
    error: float  # its own, relative
    carried: Carried


@dataclass
class Pass:
    """Times and networks are in the order of the march."""

    times: list[float]
    goal: float
    length: float  # of the next window
    failures: int = 0  # of the next window
    # For the next window, where shorter ones have not been enough.
    remedy: Literal["multi-start", "widening"] | None = None
    has_restarted: bool = False
    # The lengths and errors of the last windows, while those were well over the aim.
    misses: list[tuple[float, float]] = field(default_factory=list)
    work: float = 0.0
    networks: list[Network] = field(default_factory=list)
    samples: list[Tensor] = field(default_factory=list)
    residual_norms: ResidualNorms | None = None  # of the window with the largest
    carried: Carried | None = None  # through the last window
    squares: Tensor | None = None  # of the fields' errors and of the fields, summed over time: (2, measure, field)
    peaks: Tensor | None = None  # of the fields, (measure, field)
    worst: float = 0.0  # error in any window, against those
    own_errors: float = 0.0  # summed
    trusted_until: float | None = None

    @property
    def done(self) -> float:
        """The share of the span."""
        return (self.times[-1] - self.times[0]) / (self.goal - self.times[0])

    @property
    def trusted(self) -> float:
        """The time up to which it can be."""
        return self.times[-1] if self.trusted_until is None else self.trusted_until

    @property
    def reach(self) -> float:
        return abs(self.trusted - self.times[0])

    @property
    def error(self) -> float:
        """Relative L2 over the span, of the worst field; but no one window may hide among the others."""
        if self.done < 1 or self.squares is None:
            return math.inf
        return max(self.worst, worst_ratio(*self.squares.sqrt()))

    @property
    def is_lost(self) -> bool:
        return self.worst > _LIMITS.lost

    @property
    def is_amplified(self) -> bool:
        """Whether it cannot be trusted to the end because errors grew, and did not just add up."""
        return self.trusted_until is not None and self.worst > _LIMITS.amplified * self.own_errors

    def take(self, ends: float, window: Solved) -> None:
        carried, norms = window.carried, window.residual_norms
        squares = abs(ends - self.times[-1]) * torch.stack([carried.errors, carried.norms]).square()
        self.squares = squares if self.squares is None else self.squares + squares
        self.peaks = carried.norms if self.peaks is None else self.peaks.maximum(carried.norms)
        self.worst = max(self.worst, worst_ratio(carried.errors, self.peaks))
        if self.worst > _LIMITS.untrusted and self.trusted_until is None:
            self.trusted_until = self.times[-1]
        if not self.residual_norms or norms.worse_residual > self.residual_norms.worse_residual:
            self.residual_norms = norms
        self.times.append(ends)
        self.networks.append(window.network)
        self.samples.append(window.samples)
        self.carried, self.own_errors, self.failures = carried, self.own_errors + window.error, 0

    def ansatz(self, axis: int) -> Windows:
        step = 1 if self.goal > self.times[0] else -1
        return Windows(self.networks[::step], self.times[::step], axis)


@dataclass
class March:
    current: Pass | None = None
    best: Pass | None = None  # of those that have ended
    stored: Windows | None = None  # networks to go on from, whose errors are not known until a pass has ended
    passes: int = 0  # that have ended
    stages: int = 0  # one for each window that has been tried
    steps: int = 0
    spent: float = 0.0
    reason: str | None = None  # why no further pass is worth making

    @property
    def answer(self) -> Pass | None:
        """The pass with the least error, or else the one that can be trusted furthest."""
        passes = [each for each in (self.best, self.current) if each and each.networks]
        return min(passes, key=lambda each: (each.error, -each.reach), default=None)


@dataclass(frozen=True)
class MarchCheckpoint:
    whole: Checkpoint
    march: March | None

"""Reads from the residual's history whether to widen the network, to start afresh, or to stop."""

from dataclasses import dataclass, field

from pdedsl.engine.estimate.residual_norms import ResidualNorms


@dataclass(frozen=True)
class _Tuning:
    """A gain is the factor by which the residual has fallen."""

    least_gain: float = 2
    least_bought_gain: float = 1.25  # where a tighter tolerance or a time limit has asked for more work
    # A failure is hidden if the worse of the relative residuals is over the first, and this many times the blended one.
    wrong: float = 0.1
    hidden: float = 10
    runaway: float = 2  # the factor by which it must have risen since the best network


_TUNING = _Tuning()


@dataclass
class Progress:
    residuals: list[float] = field(default_factory=list)
    work: list[float] = field(default_factory=list)
    grown_at: int = 0

    def note(self, residual: float, work: float) -> None:
        self.residuals.append(residual)
        self.work.append(work)

    def note_growth(self) -> None:
        self.grown_at = len(self.residuals) - 1

    @property
    def work_since_start(self) -> float:
        return self.work[-1] - self.work[0]

    @property
    def slow(self) -> bool:
        """Two stages of this network have not halved the residual."""
        is_settled = len(self.residuals) - 3 >= self.grown_at
        return is_settled and self.residuals[-1] > self.residuals[-3] / _TUNING.least_gain

    @property
    def stalled(self) -> bool:
        """The last two thirds of the work have not halved the residual."""
        return self._gained_less_than(_TUNING.least_gain)

    def exhausted(self, can_grow: bool) -> bool:
        """They have gained next to nothing, although the network was widened meanwhile if it can be."""
        widening_failed = self.grown_at >= self._window_start and self.slow
        return self._gained_less_than(_TUNING.least_bought_gain) and (widening_failed or not can_grow)

    def runs_away(self, best: ResidualNorms, latest: ResidualNorms) -> bool:
        """Gains have stopped, and where volume hides it the residual has risen past that of constant fields.

        A layer that has come to rest in the wrong place then only sharpens, to slip between the points.
        """
        is_hidden = best.worse_residual > max(_TUNING.wrong, _TUNING.hidden * best.residual)
        return self.slow and is_hidden and latest.worse_residual > max(1, _TUNING.runaway * best.worse_residual)

    @property
    def _window_start(self) -> int:
        """The last stage within the first third of the work, and at least four stages ago."""
        return sum(work < self.work[-1] / 3 for work in self.work[:-4]) - 1

    def _gained_less_than(self, gain: float) -> bool:
        return self._window_start >= 2 and min(self.residuals[-3:]) > self.residuals[self._window_start] / gain

"""Reads from the residual's history whether to widen the network, and whether to stop."""

from dataclasses import dataclass, field

_LEAST_GAIN = 2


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
        return len(self.residuals) - 3 >= self.grown_at and self.residuals[-1] > self.residuals[-3] / _LEAST_GAIN

    @property
    def stalled(self) -> bool:
        """The last two thirds of the work have not halved the residual."""
        earlier = [r for r, work in zip(self.residuals[:-4], self.work, strict=False) if work < self.work[-1] / 3]
        return len(earlier) > 2 and min(self.residuals[-3:]) > earlier[-1] / _LEAST_GAIN

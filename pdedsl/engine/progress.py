"""Reads from the residual's history whether to widen the network, and whether to stop."""

_LEAST_GAIN = 2


class Progress:
    def __init__(self) -> None:
        self._residuals: list[float] = []
        self._work: list[float] = []
        self._grown_at = 0

    @property
    def stages(self) -> int:
        return len(self._residuals)

    def note(self, residual: float, work: float) -> None:
        self._residuals.append(residual)
        self._work.append(work)

    def note_growth(self) -> None:
        self._grown_at = self.stages - 1

    @property
    def slow(self) -> bool:
        """Two stages of this network have not halved the residual."""
        return self.stages - 3 >= self._grown_at and self._residuals[-1] > self._residuals[-3] / _LEAST_GAIN

    @property
    def stalled(self) -> bool:
        """The last two thirds of the work have not halved the residual."""
        earlier = [r for r, work in zip(self._residuals[:-4], self._work, strict=False) if work < self._work[-1] / 3]
        return len(earlier) > 2 and min(self._residuals[-3:]) > earlier[-1] / _LEAST_GAIN

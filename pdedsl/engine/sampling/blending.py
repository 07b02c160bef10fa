"""How much the measure for the middle and for small parts counts in a term's loss, beside that by volume.

The loss is taken under μ_volume + f·μ_middle, normalised, where f ≤ 1 follows from the losses under each alone.
"""

import math
from dataclasses import dataclass

from torch import Tensor

from pdedsl.engine.sampling.annealing import log_square
from pdedsl.engine.sampling.proposal import Draw


@dataclass(frozen=True)
class _Blending:
    """The limits on f."""

    # Data that is all in the middle must not have the rest given up. So f is at most this times the ratio of the two
    # losses at the initial guess, to a power that undoes the one to which peaked data raises its weights.
    most_at_guess: float = 100
    power: float = 1.25
    nearly_right: float = 1e-6  # a loss by volume, under which f is not held back


_BLENDING = _Blending()


@dataclass(frozen=True)
class Blend:
    log_factor: float = 0.0
    log_initial_loss: float = math.inf  # under the second measure

    @staticmethod
    def at_guess(draw: Draw, residual: Tensor) -> "Blend":
        if len(draw.log_measures) == 1:
            return Blend()
        by_volume, by_distance = _log_losses(draw, residual)
        log_factor = _BLENDING.power * (by_volume - by_distance + math.log(_BLENDING.most_at_guess))
        return Blend(min(0, log_factor) if math.isfinite(log_factor) else 0, by_distance)

    def eased_in(self, draw: Draw, residual: Tensor) -> float:
        """A layer that is still on its way to a small boundary leaves more in the middle than the initial guess did.

        The volume measure drives it there and the other would hold it back, so that waits until the rest is right.
        """
        if len(draw.log_measures) == 1:
            return 0
        by_volume, by_distance = _log_losses(draw, residual)
        if by_distance < self.log_initial_loss + 1:
            return self.log_factor
        return (
            self.log_factor + 2 * min(0, math.log(_BLENDING.nearly_right) - by_volume)
            if math.isfinite(by_volume)
            else -math.inf
        )


def _log_losses(draw: Draw, residual: Tensor) -> list[float]:
    return [float((measure + log_square(residual)).logsumexp(0)) for measure in draw.log_measures]

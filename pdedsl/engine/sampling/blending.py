"""How much the measure for the middle and for small parts counts in a term's loss, beside that by volume."""

import math
from dataclasses import dataclass

from torch import Tensor

from pdedsl.engine.sampling.annealing import log_square
from pdedsl.engine.sampling.proposal import Draw

# Data that is all in the middle must not have the rest given up. So the factor is at most this times the ratio of the
# two losses at rest, to a power that undoes the one to which peaked data raises its weights.
_MOST_AT_REST, _POWER = 100, 1.25
_NEARLY_RIGHT = 1e-6  # a loss by volume


@dataclass(frozen=True)
class Blend:
    log_factor: float = 0.0
    log_resting_loss: float = math.inf  # under the second measure

    @staticmethod
    def at_guess(draw: Draw, residual: Tensor) -> "Blend":
        if len(draw.log_measures) == 1:
            return Blend()
        by_volume, by_distance = _log_losses(draw, residual)
        log_factor = _POWER * (by_volume - by_distance + math.log(_MOST_AT_REST))
        return Blend(min(0, log_factor) if math.isfinite(log_factor) else 0, by_distance)

    def eased_in(self, draw: Draw, residual: Tensor) -> float:
        """A layer that is still on its way to a small boundary leaves more in the middle than constant fields did.

        The volume measure drives it there and the other would hold it back, so that waits until the rest is right.
        """
        if len(draw.log_measures) == 1:
            return 0
        by_volume, by_distance = _log_losses(draw, residual)
        if by_distance < self.log_resting_loss + 1:
            return self.log_factor
        return (
            self.log_factor + 2 * min(0, math.log(_NEARLY_RIGHT) - by_volume) if math.isfinite(by_volume) else -math.inf
        )


def _log_losses(draw: Draw, residual: Tensor) -> list[float]:
    return [float((measure + log_square(residual)).logsumexp(0)) for measure in draw.log_measures]

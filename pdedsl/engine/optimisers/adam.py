"""Adam's update on a flat vector. torch.optim would cost seconds of imports on its first step.

The direction is -m/(√v + ε), where m and v are running means of the gradient and of its square, each corrected for
having started at zero.

Kingma and Ba, "Adam: A method for stochastic optimization", ICLR (2015).
"""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class _Tuning:
    """The paper's defaults."""

    mean_rate: float = 0.1  # 1 - β₁
    square_rate: float = 0.001  # 1 - β₂
    epsilon: float = 1e-8


_TUNING = _Tuning()


@dataclass
class AdamMoments:
    mean: Tensor
    square: Tensor
    steps: int = 0

    @staticmethod
    def like(vector: Tensor) -> "AdamMoments":
        return AdamMoments(torch.zeros_like(vector), torch.zeros_like(vector))

    def direction(self, gradient: Tensor) -> Tensor:
        """The descent step for a learning rate of one."""
        gradient = gradient.nan_to_num(0, 0, 0)
        self.steps += 1
        self.mean.lerp_(gradient, _TUNING.mean_rate)
        self.square.lerp_(gradient.square(), _TUNING.square_rate)
        spread = (self.square / (1 - (1 - _TUNING.square_rate) ** self.steps)).sqrt_().add_(_TUNING.epsilon)
        return self.mean / spread / ((1 - _TUNING.mean_rate) ** self.steps - 1)

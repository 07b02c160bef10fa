"""Adam's update on a flat vector. torch.optim would cost seconds of imports on its first step."""

from dataclasses import dataclass

import torch
from torch import Tensor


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
        self.mean.lerp_(gradient, 0.1)
        self.square.lerp_(gradient.square(), 0.001)
        spread = (self.square / (1 - 0.999**self.steps)).sqrt_().add_(1e-8)
        return self.mean / spread / (0.9**self.steps - 1)

"""Adam's update on a flat vector. torch.optim would cost seconds of imports on its first step."""

import torch
from torch import Tensor


class AdamMoments:
    def __init__(self, like: Tensor) -> None:
        self._mean, self._square, self._steps = torch.zeros_like(like), torch.zeros_like(like), 0

    def direction(self, gradient: Tensor) -> Tensor:
        """The descent step for a learning rate of one."""
        self._steps += 1
        self._mean.lerp_(gradient, 0.1)
        self._square.lerp_(gradient.square(), 0.001)
        spread = (self._square / (1 - 0.999**self._steps)).sqrt_().add_(1e-8)
        return self._mean / spread / (0.9**self._steps - 1)

"""Random numbers from a private generator, so that a solve neither reads nor moves torch's global one."""

import torch
from torch import Tensor


class Random:
    def __init__(self, seed: int, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self._generator = torch.Generator(device).manual_seed(seed)

    def uniform(self, *shape: int) -> Tensor:
        """Strictly between 0 and 1."""
        values = torch.rand(shape, generator=self._generator, device=self.device, dtype=self.dtype)
        return values.clamp_(min=torch.finfo(self.dtype).eps)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device, dtype=self.dtype)

    def choice(self, weights: Tensor, count: int) -> Tensor:
        """Indices drawn with replacement, in proportion to the weights."""
        return torch.multinomial(weights, count, replacement=True, generator=self._generator)

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, device=self.device, dtype=self.dtype)

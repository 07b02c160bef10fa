"""Random numbers from a private generator, so that a solve neither reads nor moves torch's global one."""

from random import Random as Seeds

import torch
from torch import Tensor


class Random:
    def __init__(self, seed: int, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self._seed, self._seeds = seed, Seeds(seed)
        self._generator = torch.Generator(device).manual_seed(seed)

    def restart(self, label: str) -> None:
        """Moves to a stream that depends only on the seed and the label. So no generator's state has to be stored."""
        self._seeds = Seeds(f"{self._seed} {label}")
        self._generator.manual_seed(self.fresh_seed())

    def fresh_seed(self) -> int:
        return self._seeds.getrandbits(32)

    def uniform(self, *shape: int) -> Tensor:
        """Strictly between 0 and 1."""
        values = torch.rand(shape, generator=self._generator, device=self.device, dtype=self.dtype)
        return values.clamp_(min=torch.finfo(self.dtype).eps)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device, dtype=self.dtype)

    def choice(self, weights: Tensor, count: int) -> Tensor:
        """Indices drawn with replacement, in proportion to the weights."""
        return torch.multinomial(weights, count, replacement=True, generator=self._generator)

    def permutation(self, length: int) -> Tensor:
        return self.uniform(length).argsort(stable=True)

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, device=self.device, dtype=self.dtype)

"""Trainable state as named blocks of one flat vector, which is all that an optimiser sees."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Blocks:
    shapes: Mapping[str, torch.Size]
    vector: Tensor

    @staticmethod
    def of(tensors: Mapping[str, Tensor]) -> "Blocks":
        shapes = {name: tensor.shape for name, tensor in tensors.items()}
        return Blocks(shapes, torch.cat([tensor.flatten() for tensor in tensors.values()]))

    def holding(self, vector: Tensor) -> "Blocks":
        return Blocks(self.shapes, vector)

    def views(self, of: Tensor | None = None) -> dict[str, Tensor]:
        """Each block's part of the vector, or of another tensor whose last axis is laid out like it."""
        parts = (self.vector if of is None else of).split([shape.numel() for shape in self.shapes.values()], -1)
        return {name: part.unflatten(-1, shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}

"""What every trial function offers: all that validation, the checks, storage, export and the report need of it."""

from typing import Any, Protocol, Self

import torch
from torch import Tensor

from pdedsl.engine.terms import Expression


class Ansatz(Protocol):
    @property
    def offset(self) -> Tensor:
        """Each field's level."""

    @property
    def scale(self) -> Tensor:
        """How far each field goes from its level. It has the device and dtype of the whole."""

    @property
    def size(self) -> int:
        """The number of weights."""

    @property
    def feature_count(self) -> int:
        """How many it is fed: inputs, and functions of them."""

    @property
    def kind(self) -> str:
        """`network` or `patches`."""

    def jet(self, expression: Expression, points: Tensor) -> Tensor:
        """The fields in the expression's channels, (channel, point, field). Autograd and export can follow it."""

    def chunk_length(self, expression: Expression) -> int:
        """How many points to take at once."""

    def constants(self) -> Tensor:
        """The values of the inferred constants."""

    def to(self, dtype: torch.dtype) -> Self: ...

    def architecture(self) -> dict[str, Any]:
        """Plain data that, with `tensors`, says all that it is."""

    def tensors(self) -> dict[str, Tensor]: ...

"""All that an optimiser knows of the problem min ‖r(θ)‖², and of the linear algebra of its steps."""

from typing import Protocol

from torch import Tensor


class Factorisation(Protocol):
    """Of a matrix L·Lᵀ."""

    def forward(self, right: Tensor) -> Tensor:
        """L⁻¹ times a vector."""

    def backward(self, right: Tensor) -> Tensor:
        """L⁻ᵀ times a vector."""


class LinearSolver(Protocol):
    """For the Jacobian J of all ranks' rows at one θ, and a metric M in which steps are kept short."""

    def metric_times(self, vector: Tensor) -> Tensor: ...

    def factor(self, damping: float, precise: bool) -> tuple[Factorisation, Tensor]:
        """Of JᵀJ + damping·M, and whether rounding left that indefinite. `precise` is asked for once it has."""


class LeastSquares(Protocol):
    """One rank's rows of r."""

    def residual(self, vector: Tensor) -> Tensor: ...

    def linearise(self, vector: Tensor) -> Tensor:
        """Moves the Jacobian to this θ, and returns the residual there."""

    def pulled_back(self, residual: Tensor) -> Tensor:
        """Jᵀ times a residual."""

"""KRnet's invertible layers. `forward` maps towards the Gaussian and also returns the log-determinant."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import embedding, pad

from pdedsl.engine.runtime.random_numbers import Random

Weights = Mapping[str, Tensor]

MARGIN = 0.005  # by which a flow reaches past the cube
_LOG_SCALE_LIMIT = 5.0


class Layer(Protocol):
    def initial(self, random: Random) -> Weights: ...

    def forward(self, weights: Weights, x: Tensor) -> tuple[Tensor, Tensor]: ...

    def inverse(self, weights: Weights, y: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class BoundedMap:
    """The logit of a slightly widened unit cube, so that the density need not vanish on the cube's faces."""

    def initial(self, random: Random) -> Weights:
        return {}

    def forward(self, weights: Weights, x: Tensor) -> tuple[Tensor, Tensor]:
        edge = 1 + 2 * MARGIN
        t = ((x + MARGIN) / edge).clamp(1e-6, 1 - 1e-6)
        return torch.logit(t), -torch.log(edge * t * (1 - t)).sum(-1)

    def inverse(self, weights: Weights, y: Tensor) -> Tensor:
        return torch.sigmoid(y) * (1 + 2 * MARGIN) - MARGIN


@dataclass(frozen=True)
class ScaleAndBias:
    size: int
    limit: float = _LOG_SCALE_LIMIT

    def initial(self, random: Random) -> Weights:
        return {"a": random.zeros(self.size), "b": random.zeros(self.size)}

    def standardising(self, x: Tensor) -> Weights:
        return {"a": -torch.log(x.std(0) + 1e-6), "b": -x.mean(0)}

    def forward(self, weights: Weights, x: Tensor) -> tuple[Tensor, Tensor]:
        a = weights["a"].clamp(-self.limit, self.limit)
        return (x + weights["b"]) * a.exp(), a.sum()

    def inverse(self, weights: Weights, y: Tensor) -> Tensor:
        return y / weights["a"].clamp(-self.limit, self.limit).exp() - weights["b"]


@dataclass(frozen=True)
class Rotation:
    """y = LUx, with both triangles stored in one matrix."""

    size: int

    def initial(self, random: Random) -> Weights:
        return {"lu": random.zeros(self.size, self.size).fill_diagonal_(1)}

    def _matrix(self, weights: Weights) -> Tensor:
        upper = weights["lu"].triu()
        return torch.addmm(upper, weights["lu"].tril(-1), upper)

    def forward(self, weights: Weights, x: Tensor) -> tuple[Tensor, Tensor]:
        return x @ self._matrix(weights).T, weights["lu"].diagonal().abs().log().sum()

    def inverse(self, weights: Weights, y: Tensor) -> Tensor:
        return torch.linalg.solve_ex(self._matrix(weights).T, y, left=False).result


@dataclass(frozen=True)
class AffineCoupling:
    """y₂ = x₂·(1 + α tanh s(x₁)) + exp(β)·tanh t(x₁), for the first `kept` coordinates x₁. Then all are reversed."""

    size: int
    kept: int
    width: int
    alpha: float = 0.6  # keeps the scale within 1 ± alpha

    def initial(self, random: Random) -> Weights:
        updated = self.size - self.kept
        return {
            "w1": random.normal(self.kept, self.width) * math.sqrt(2 / self.kept),
            "b1": random.normal(self.width) / 2,
            "w2": random.normal(self.width, self.width) * math.sqrt(2 / self.width),
            "b2": random.zeros(self.width),
            # Starting as the identity lets a fit of a few dozen steps begin from a sensible Gaussian.
            "w3": random.zeros(self.width, 2 * updated),
            "b3": random.zeros(2 * updated),
            "beta": random.zeros(updated),
        }

    def _scale_and_shift(self, weights: Weights, x1: Tensor) -> tuple[Tensor, Tensor]:
        hidden = torch.addmm(weights["b1"], x1, weights["w1"]).relu()
        hidden = torch.addmm(weights["b2"], hidden, weights["w2"]).relu()
        s, t = torch.addmm(weights["b3"], hidden, weights["w3"]).tanh().chunk(2, -1)
        return 1 + self.alpha * s, weights["beta"].clamp(-_LOG_SCALE_LIMIT, _LOG_SCALE_LIMIT).exp() * t

    def forward(self, weights: Weights, x: Tensor) -> tuple[Tensor, Tensor]:
        x1, x2 = x.split([self.kept, self.size - self.kept], -1)
        scale, shift = self._scale_and_shift(weights, x1)
        return torch.cat([x1, torch.addcmul(shift, x2, scale)], -1).flip(-1), scale.log().sum(-1)

    def inverse(self, weights: Weights, y: Tensor) -> Tensor:
        y1, y2 = y.flip(-1).split([self.kept, self.size - self.kept], -1)
        scale, shift = self._scale_and_shift(weights, y1)
        return torch.cat([y1, (y2 - shift) / scale], -1)


@dataclass(frozen=True)
class Nonlinear:
    """In each coordinate, the integral of a piecewise-linear density on [-reach, reach]; the identity outside."""

    size: int
    reach: float = 50.0
    cells: int = 32
    growth: float = 1.2

    def initial(self, random: Random) -> Weights:
        return {"theta": random.zeros(self.cells - 1, self.size)}

    def _mesh(self, weights: Weights) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The nodes, and at each node and for each coordinate the map's value, slope and curvature."""
        theta, half = weights["theta"], self.cells // 2
        steps = torch.arange(-half, half + 1, device=theta.device, dtype=theta.dtype)
        nodes = steps.sign() * self.reach * (self.growth ** steps.abs() - 1) / (self.growth**half - 1)
        h = nodes.diff()[:, None]
        inner = theta.exp()
        inner = inner * (2 * self.reach - h[0]) / (inner * (h[:-1] + h[1:]) / 2).sum(0)
        slope = pad(inner, (0, 0, 1, 1), value=1.0)
        value = pad(((slope[:-1] + slope[1:]) * h / 2).cumsum(0), (0, 0, 1, 0)) - self.reach
        return nodes, value, slope, slope.diff(dim=0) / h

    def forward(self, weights: Weights, x: Tensor) -> tuple[Tensor, Tensor]:
        nodes, value, slope, curvature = self._mesh(weights)
        within = x.clamp(-self.reach, self.reach)
        cell = torch.bucketize(within.detach().contiguous(), nodes[1:-1])
        # Unlike that of `gather`, an embedding's gradient is summed in the same order every time on a GPU.
        table = torch.stack([value[:-1], slope[:-1], curvature], -1).flatten(0, 1)
        v, w, g = embedding(cell * self.size + torch.arange(self.size, device=x.device), table).unbind(-1)
        xi = within - nodes[cell]
        return v + xi * (w + g * xi / 2) + (x - within), torch.log(w + g * xi).sum(-1)

    def inverse(self, weights: Weights, y: Tensor) -> Tensor:
        nodes, value, slope, curvature = self._mesh(weights)
        within = y.clamp(-self.reach, self.reach)
        cell = torch.searchsorted(value[1:-1].T.contiguous(), within.T.contiguous()).T
        delta, w, g = within - value.gather(0, cell), slope.gather(0, cell), curvature.gather(0, cell)
        return nodes[cell] + 2 * delta / (w + (w * w + 2 * g * delta).clamp(min=0).sqrt()) + (y - within)

"""A sequence of networks, each for its own window of time. Beyond the windows, the fields stay as they were."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.terms import Expression
from pdedsl.problem.geometry.arrays import is_traced

KIND = "windows"


@dataclass(frozen=True)
class Windows:
    networks: list[Network]
    times: list[float]  # at which the windows begin and end, in rising order
    axis: int

    @property
    def offset(self) -> Tensor:
        return self.networks[0].offset

    @property
    def scale(self) -> Tensor:
        return torch.stack([each.scale + (each.offset - self.offset).abs() for each in self.networks]).amax(0)

    @property
    def size(self) -> int:
        return sum(network.size for network in self.networks)

    @property
    def feature_count(self) -> int:
        return self.networks[0].feature_count

    @property
    def kind(self) -> str:
        return self.networks[0].kind

    def constants(self) -> Tensor:
        return self.networks[0].constants()

    def to(self, dtype: torch.dtype) -> "Windows":
        return replace(self, networks=[network.to(dtype) for network in self.networks])

    def architecture(self) -> dict[str, Any]:
        networks = [network.architecture() for network in self.networks]
        return {"kind": KIND, "networks": networks, "times": self.times, "axis": self.axis}

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"window{index}_{name}": tensor
            for index, network in enumerate(self.networks)
            for name, tensor in network.tensors().items()
        }

    @staticmethod
    def restored(architecture: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> "Windows":
        own: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            window, _, name = key.partition("_")
            own.setdefault(window, {})[name] = tensor
        networks = [Network.restored(each, own[f"window{i}"]) for i, each in enumerate(architecture["networks"])]
        times = [float(time) for time in architecture["times"]]
        if len(times) != len(networks) + 1 or times != sorted(times):
            raise ValueError("the windows do not follow one another")
        return Windows(networks, times, architecture["axis"])

    def chunk_length(self, expression: Expression) -> int:
        """A chunk may lie in one window, but more often spreads thinly over all."""
        return min(len(self.networks), 8) * min(network.chunk_length(expression) for network in self.networks)

    def jet(self, expression: Expression, points: Tensor) -> Tensor:
        time = points[:, self.axis].detach()
        beyond = time - time.clamp(self.times[0], self.times[-1])
        points = points - pad(beyond[:, None], (self.axis, points.shape[1] - self.axis - 1))
        if is_traced(points):  # a program's shapes cannot depend on where the points lie
            jet = self.networks[0].jet(expression, points)
            for begins, network in zip(self.times[1:-1], self.networks[1:], strict=True):
                jet = network.jet(expression, points).where(time[:, None] >= begins, jet)
            return jet
        windows, order = torch.bucketize(time.contiguous(), time.new_tensor(self.times[1:-1]), right=True).sort()
        parts = points[order].split(windows.bincount(minlength=len(self.networks)).tolist())
        # Every network runs, so that one that is damaged fails when it is opened.
        jets = [network.jet(expression, part) for network, part in zip(self.networks, parts, strict=True)]
        return torch.cat(jets, 1)[:, order.argsort()]

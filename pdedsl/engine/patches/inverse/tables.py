"""The rows of all tables as one vector, each with the field that it measures and how far through the span it lies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.balancing.noise import looks_like_noise, noise_of
from pdedsl.engine.loss.residuals import evaluate, field_gradients
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.sampling.validation import Validation
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class Tables:
    each: Sequence[Validation]
    spreads: Tensor  # of each table's values
    # Of each row.
    points: Tensor
    measured: Tensor
    owners: Tensor
    fields: Tensor
    progress: Tensor

    @staticmethod
    def of(setting: Setting) -> "Tables":
        tables, offset = [each for each in setting.validations if each.term.measured], setting.scales.offset
        values = [each.draw.measured for each in tables if each.draw.measured is not None]
        owners = torch.cat([torch.full_like(own, index, dtype=torch.long) for index, own in enumerate(values)])
        slopes = (field_gradients(t.term.expression, offset[None, None], t.points.data[0])[1][0] for t in tables)
        fields = torch.stack([slope.abs().argmax() for slope in slopes])
        spreads = offset.new_tensor([float(own.std(correction=0)) or float(own.abs().max()) or 1 for own in values])
        points = torch.cat([each.draw.points for each in tables])
        progress = progress_at(setting.system, points)
        return Tables(tables, spreads, points, torch.cat(values), owners, fields[owners], progress)

    def __len__(self) -> int:
        return len(self.points)

    def split(self, rows: Tensor) -> Sequence[Tensor]:
        return rows.split([len(each.points) for each in self.each])

    def misfit_of(self, system: System, patches: Patches) -> Tensor:
        return self.own(evaluate(system.values, patches, self.points)) - self.measured

    def own(self, by_field: Tensor) -> Tensor:
        """From (point, field, any), where the rows come first, to each row's own field."""
        return by_field[torch.arange(len(self), device=self.fields.device), self.fields]

    def with_misfit(self, misfit: Tensor, deviations: Tensor) -> list[Validation]:
        """Weighted so that a table's loss is its sum of squares, in units of its deviation."""
        weights = [len(each.points) ** 0.5 / deviation for each, deviation in zip(self.each, deviations, strict=True)]
        return [
            replace(table, row_weights=weight.expand(len(own), 1), residual=weight * own[:, None])
            for table, weight, own in zip(self.each, weights, self.split(misfit), strict=True)
        ]

    def unexplained(self, misfits: Sequence[Validation], fields: int) -> Tensor:
        """For each field. A misfit that is smooth is an error of its field, even if nothing could take it up."""
        smooth = self.spreads.new_tensor([0 if looks_like_noise(each) else noise_of(each) for each in misfits])
        return smooth.new_zeros(fields).scatter_reduce(0, self.fields, smooth[self.owners], "amax")


def progress_at(system: System, points: Tensor) -> Tensor:
    """The share of the span that a march has done when it comes to each point, and zero if there is no march."""
    if not system.arrow:
        return torch.zeros_like(points[:, 0])
    start, end = (system.low[system.space], system.high[system.space])[:: system.arrow]
    return ((points[:, system.space] - start) / (end - start)).clamp(0, 1)

"""The fields and their rates at the first time, where the initial conditions give them point by point."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from pdedsl.engine.loss.residuals import evaluate, field_gradients
from pdedsl.engine.patches.cells.pieces import quadrature
from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.transfer import fitted, tail_of
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.sampling.validation import points_at
from pdedsl.engine.taylor.jets import channel_order
from pdedsl.engine.terms import Role, System

_TRIAL_POINTS = 20


class InitialValues:
    def __init__(self, setting: Setting) -> None:
        self._setting, time = setting, setting.system.space
        self.orders = np.array(setting.structure.orders)[:, time]  # of each field
        self.count = max(1, int(self.orders.max()))  # of the derivatives that make a state
        self._terms = [term for term in setting.system.terms if term.role is Role.INSTANT]

    @cached_property
    def are_explicit(self) -> bool:
        """Whether they settle every derivative below each field's order, with none in space."""
        time, setting = self._setting.system.space, self._setting
        channels = {channel for term in self._terms for channel in term.expression.channels.all}
        if not channels or not all(term.is_linear for term in self._terms):
            return False
        if not channels <= {((1.0, (time,) * order),) for order in range(self.count)}:
            return False
        points = next(each.draw.points for each in setting.validations if each.term is self._terms[0])
        slopes = normalize(self._linearised(points[:_TRIAL_POINTS], setting.system)[1], dim=2, eps=1e-300)
        is_settled = ((torch.linalg.pinv(slopes) @ slopes).diagonal(dim1=1, dim2=2) > 1 - 1e-6).all(0)
        return bool(is_settled.cpu().numpy()[(np.arange(self.count)[:, None] < self.orders).ravel()].all())

    def fitted(self, onto: Collocation, time: float) -> tuple[Tensor, Tensor]:
        """(order, cell, field, polynomial), and a function like the fit's error: its tail to scale, and the means."""
        start = fitted(self._values, onto, time)
        finer = tuple(degree + 5 if degree else 1 for degree in onto.basis.degrees)
        points, shares = map(start.new_tensor, quadrature(onto.mesh.rays, onto.mesh.boxes, onto.mesh.cells, finer))
        points[..., onto.system.space] = time
        flat, misfit = points.flatten(0, 1), tail_of(start[:, : len(self.orders)], onto)
        fit = evaluate(onto.system.values, onto.blank.holding(start[:, : len(self.orders)]), flat)
        missed = (fit - self._values(flat)[:, : len(self.orders)]).unflatten(0, shares.shape)
        means, squares = ((normalize(shares, p=1)[:, None] @ each)[:, 0] for each in (missed, missed.square()))
        misfit *= (squares / onto.mean_squares(misfit)).nan_to_num(0, 0).sqrt()[..., None]
        misfit[..., 0] += means
        return start.unflatten(1, (self.count, -1)).transpose(0, 1), misfit

    def change(self, varied: System, onto: Collocation, time: float) -> Tensor:
        """Of the fit, with another system's terms."""
        change = fitted(lambda points: self._values(points, varied) - self._values(points), onto, time)
        return change.unflatten(1, (self.count, -1)).transpose(0, 1)

    def _values(self, points: Tensor, varied: System | None = None) -> Tensor:
        """(point, order and field). What they leave free stays at the field's level."""
        values, slopes = self._linearised(points, self._setting.system)
        values, norms = self._linearised(points, varied)[0] if varied else values, slopes.norm(dim=2, keepdim=True)
        slopes = (slopes / norms).nan_to_num(0)
        slopes = slopes[:1] if torch.equal(slopes[:1].expand_as(slopes), slopes) else slopes
        found = -(torch.linalg.pinv(slopes) @ (values[..., None] / norms.where(norms > 0, 1)))[..., 0]
        found[:, : len(self.orders)] += self._setting.scales.offset
        return found

    def _linearised(self, points: Tensor, system: System) -> tuple[Tensor, Tensor]:
        """About the fields' levels: (point, row), and (point, row, order and field)."""
        offset, values, slopes = self._setting.scales.offset, [], []
        for term in (term for term in system.terms if term.role is Role.INSTANT):
            channels = term.expression.channels.all
            jet = offset.new_zeros(len(channels), len(points), len(offset))
            jet[0] = offset
            data = points_at(system, term, points, None).data[:, 0]
            own, gradients = field_gradients(term.expression, jet, data)
            by_order = offset.new_zeros(len(gradients), self.count, len(points), len(offset))
            by_order[:, [channel_order(channel) for channel in channels]] = torch.stack(gradients)
            values.append(own)
            slopes.append(by_order.permute(2, 0, 1, 3).flatten(2))
        return torch.cat(values, 1), torch.cat(slopes, 1)

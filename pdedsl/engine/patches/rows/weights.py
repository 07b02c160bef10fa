"""The weight of each row, so that a weighted residual of δ stands for an error of about δ.

The rows of a block are the moments of its residual. They are divided by what a change of the fields on the scale of the
block's own cell does to them, and the moment of degree k by (1 + k)³ more, since it hardly acts beyond the cell. The
loss is so a negative Sobolev norm (Bramble, Lazarov and Pasciak, Math. Comp. 66, 1997). With plain least squares a beam
would rather not bend than leave a residual at its clamped corners. Last, a small or thin cell must not swallow a flux
for next to nothing, so each block's mean counts at least as much as it does on the scale of the whole domain.

In a short step of time the equation is nearly an identity, which acts alike at all degrees. The weights then pass to
those of plain L2, whose projection is orthogonal and so adds no dispersion.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pdedsl.engine.patches.rows.collocation import Collocation
from pdedsl.engine.patches.rows.groups import Group, Kind
from pdedsl.engine.terms import Term


@dataclass(frozen=True)
class _Tuning:
    condition: float = 3.0  # against an equation
    decay: float = 3.0  # of the weights with the degree
    least_coupling: float = 1e-4
    conserving: float = 30.0  # the most by which a mean counts more in a short step
    bending: float = 0.5  # the power of a cell's smallness by which it counts more, for each order above the second
    thin: float = 8.0  # an aspect ratio
    most: float = 1e8  # that any of the factors may be


_TUNING = _Tuning()


class Weight(NamedTuple):
    moments: Tensor  # (block, moment, component)
    points: Tensor  # (block, component): about the same for a value at one point, which has moments of all degrees
    local: Tensor  # (block, component): one over the response on the cell's own scale


def responses(magnitudes: Tensor, partials: Tensor, lengths: Tensor, sizes: Tensor) -> Tensor:
    """(block, component, field): to changes of those sizes, (block, field), over those lengths, (block, axis)."""
    rates = (lengths[:, None] ** -partials).prod(2)
    return (magnitudes * rates[:, None, None]).sum(3) * sizes[:, None]


class Weights:
    def __init__(self, collocation: Collocation, slopes: Sequence[Sequence[Tensor]], sizes: Tensor) -> None:
        """`slopes` are those of each side of each group."""
        groups, space, mesh = collocation.groups, collocation.system.space, collocation.mesh
        self._groups, self._space, self._is_section = groups, space, 0 in collocation.basis.degrees
        # Heavy means keep a mass from leaking, but would make a wave disperse.
        self._conserves = self._is_section and max(orders[space] for orders in mesh.rays.structure.orders) < 2
        # A mean holds at each value of the parameters, and so for their top degree too. It must not outweigh the
        # equations there, or the factor, which takes it cell by cell, is of no use.
        top = max(collocation.basis.degrees[space + abs(collocation.system.arrow) :], default=0)
        self._along_parameters = (1 + top) ** -_TUNING.decay
        self.lengths, self._sizes = sizes.new_tensor(mesh.widths / 2), sizes[None]
        self._extent = sizes.new_tensor(mesh.tree.high[:1] - mesh.tree.low[:1]) / 2
        self._hulls, self._whole = self.lengths.clone(), self._extent.clone()
        if space:
            self._hulls[:, :space] = self.lengths[:, :space].amax(1, keepdim=True)
            self._whole[:, :space] = self._extent[:, :space].max()
        order = max((order for orders in mesh.rays.structure.orders for order in orders[:space]), default=0)
        # In a plate, a change of δ in a small cell has an energy of (δ/h)², and moves the far field accordingly.
        power = _TUNING.bending * max(0, order - 2) * (space > 1 and not collocation.system.arrow)
        self._amplification = (self._whole[:, 0] / self._hulls[:, 0]) ** power
        magnitudes = [
            [torch.einsum("bn,bnkfp->bkfp", group.shares, each.abs()) for each in own]
            for group, own in zip(groups, slopes, strict=True)
        ]
        self._of_cells([pair for pair in zip(groups, magnitudes, strict=True) if pair[0].kind == Kind.EQUATION])
        self.of_groups = [self._weight(*pair) for pair in zip(groups, magnitudes, strict=True)]

    def equation_responses(self, term: Term) -> Tensor:
        """(cell, component), on each cell's own scale."""
        found = self.lengths.new_full((len(self.lengths), term.expression.components), torch.inf)
        for group, weight in zip(self._groups, self.of_groups, strict=True):
            if group.term and group.term.region is term.region:
                found[group.sides[0].cells] = 1 / weight.local
        return found

    def _of_cells(self, equations: Sequence[tuple[Group, Sequence[Tensor]]]) -> None:
        say = self.lengths.new_zeros(len(self.lengths), self._sizes.shape[1])
        self._thinness, self._contrast, self._reach = torch.ones_like(say[:, :1]).repeat(1, 3).unbind(1)
        self._coupling = self._reach * (not self._is_section)
        self._distant: dict[int, Tensor] = {}  # by group
        for term in dict.fromkeys(id(group.term) for group, _ in equations):
            own = [(group, magnitudes) for group, (magnitudes,) in equations if id(group.term) == term]
            magnitudes = torch.cat([magnitudes for _, magnitudes in own])
            cells, measures = (
                torch.cat(each) for each in zip(*((g.sides[0].cells, g.measures) for g, _ in own), strict=True)
            )
            partials, orders = own[0][0].partials, own[0][0].partials[:, : self._space].sum(1)
            local = responses(magnitudes, partials, self.lengths[cells], self._sizes)
            say[cells] = say[cells].maximum((local / local.sum(2, keepdim=True)).nan_to_num(0).amax(1))
            whole, highest = (
                responses(each, partials, self._whole, self._sizes).sum(2)
                for each in (magnitudes, magnitudes * (orders == orders.max()) * (orders.max() > 1))
            )
            # A spike in a lower coefficient, as in a shock, must not make the flux through it count for less.
            typical = (measures @ whole.clamp(min=1e-300).log() / measures.sum()).exp()
            whole = whole.minimum(highest + typical)
            self._distant |= zip((id(g) for g, _ in own), whole.split([len(g.measures) for g, _ in own]), strict=True)
            reach = measures * (local.sum(2) / whole).nan_to_num(0).amax(1)
            # Half of the contrast between materials: all of it would leave the joins too ill-conditioned.
            contrast = (highest / highest.where(highest > 0, torch.inf).amin(0)).amax(1).clamp(max=_TUNING.most).sqrt()
            thinness = torch.cat([self._gain(g, each, g.sides[0].cells, self._sizes)[1].amax(1) for g, each in own])
            coupling = self._couplings(magnitudes, partials, cells).amax(1)
            self._coupling[cells] = self._coupling[cells].maximum(coupling)
            for held, new in ((self._reach, reach), (self._contrast, contrast), (self._thinness, thinness)):
                held[cells] = held[cells].maximum(new)
        # A field that the equations barely feel in a cell, as a pressure in a small one, may vary that much more there.
        self.local_sizes = self._sizes / say.where(say > 0, 1).clamp(min=1 / _TUNING.most)

    def _couplings(self, magnitudes: Tensor, partials: Tensor, cells: Tensor) -> Tensor:
        """(block, component): the share of the response that derivatives in space have, in a short step of time."""
        if not self._is_section:
            return torch.ones_like(magnitudes[..., 0, 0])
        spatial, whole = (
            responses(each, partials, self.lengths[cells], self._sizes).sum(2)
            for each in (magnitudes * partials[:, : self._space].any(1), magnitudes)
        )
        return (spatial / whole).nan_to_num(1).clamp(min=_TUNING.least_coupling)

    def _gain(self, group: Group, magnitudes: Tensor, cells: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """The response on the cell's scale, and how much more the block counts on the scale of its longest side."""
        local, hull = (
            responses(magnitudes, group.partials, each[cells], sizes).sum(2) for each in (self.lengths, self._hulls)
        )
        share = group.measures / (self._hulls[cells] / self._extent).clamp(max=1)[:, list(group.spans)].prod(1)
        return local, (share[:, None] * local / hull).nan_to_num(1).clamp(1, _TUNING.most)

    def _weight(self, group: Group, magnitudes: Sequence[Tensor]) -> Weight:
        wholes = [responses(each, group.partials, self._whole, self._sizes).sum(2) for each in magnitudes]
        if group.kind == Kind.MEAN:
            assert group.term
            rows = (
                _TUNING.condition
                * group.trust
                * (1 if group.term.measured else self._along_parameters)
                * group.shares.sum()
                / group.term.site_count
                / _positive(wholes[0].sum(0, keepdim=True))
            )
            return Weight(rows.expand_as(wholes[0])[:, None], 0 * wholes[0], 0 * wholes[0])
        by_side = []
        for side, each, whole in zip(group.sides, magnitudes, wholes, strict=True):
            sizes = self._sizes if group.kind == Kind.EQUATION else self.local_sizes[side.cells]
            whole = self._distant.get(id(group), whole)
            local, gain = self._gain(group, each, side.cells, sizes)
            distant = group.measures[:, None] / whole.where(whole > 0, torch.inf)
            if group.normals is not None:  # a flux acts no further than the cell's own residual does
                distant = distant.minimum(self._reach[side.cells, None] / _positive(local))
            distant *= self._contrast[side.cells, None]
            by_side.append(torch.stack([local, local / gain.minimum(self._thinness[side.cells, None]), distant]))
        local, response, distant = torch.stack(by_side).amax(0)
        if group.kind == Kind.EQUATION:
            coupling = self._couplings(magnitudes[0], group.partials, group.sides[0].cells)
            factor = torch.ones_like(coupling)
        else:
            coupling = torch.stack([self._coupling[side.cells, None] for side in group.sides]).amax(0)
            factor = _TUNING.condition * coupling.sqrt()
        roughness = (1 + group.degrees.norm(dim=1, keepdim=True)) ** _TUNING.decay
        by_degree = factor[:, None] / (1 + coupling[:, None] * (roughness - 1))
        # What varies across a thin cell cancels within it.
        is_thin = (self.lengths < self._hulls / _TUNING.thin)[group.sides[0].cells].to(local)
        is_level = (is_thin @ group.degrees.T == 0)[..., None]
        moments = by_degree / torch.where(is_level, _positive(response)[:, None], _positive(local)[:, None])
        moments[:, 0] *= (distant * response).clamp(1, _TUNING.most)
        amplified = torch.stack([self._amplification[side.cells] for side in group.sides]).amax(0)[:, None, None]
        moments = moments.maximum(amplified * by_degree / _positive(local)[:, None])
        if self._conserves:
            moments[:, 0] /= coupling.clamp(min=1 / _TUNING.conserving)
        return Weight(moments, amplified[:, 0] * by_degree.amin(1) / _positive(local), 1 / _positive(local))


def _positive(responses: Tensor) -> Tensor:
    """Where an operator degenerates, its rows must not be blown up without bound."""
    return responses.where(responses > 0, responses.amax(0).where(responses.any(0), 1))

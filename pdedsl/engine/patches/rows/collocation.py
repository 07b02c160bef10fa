"""The rows of the least-squares problem on a mesh: equations in the cells, conditions on surfaces, and joins between.

Across a face, each field's normal derivatives below its order in the equations must agree. Across an interface, its
own terms take the place of the higher ones. Hanging faces and periodic seams need nothing more.
"""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.ansatz.legendre import Basis, Orders, gauss_rule, partials_of, tabulated
from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.patches.cells.mesh import Mesh
from pdedsl.engine.patches.cells.pieces import placed, quadrature, with_padding
from pdedsl.engine.patches.cells.surfaces import Surface, blocked, surfaces_of
from pdedsl.engine.patches.rows.groups import Group, Kind, Side
from pdedsl.engine.sampling.validation import points_at
from pdedsl.engine.taylor.jets import Channels, partial_channel
from pdedsl.engine.terms import Expression, System, Term

_NODES_A_BLOCK = 64  # of a mean
_ROUNDING = 1e-13
_SPECK = 1e-8  # of the domain, along every axis
_MOST_SAMPLES = 50_000
_TABLE_ENTRIES = 500_000  # at once


class Collocation:
    """Given the solution `before` it, the mesh is a window of time that starts from there."""

    def __init__(self, system: System, mesh: Mesh, basis: Basis, like: Tensor, before: Patches | None = None) -> None:
        self.system, self.mesh, self.basis, self.before = system, mesh, basis, before
        self.blank = mesh.patches(basis, torch.zeros_like(like), like)
        self._structure, self._extent = mesh.rays.structure, mesh.tree.high[0] - mesh.tree.low[0]
        # The basis leaves out the corners of the tensor product, so with more axes fewer nodes to spare will do.
        spare = max(1, 4 - sum(map(bool, basis.degrees)))
        self._counts = tuple(degree + spare if degree else 1 for degree in basis.degrees)
        self.groups = [*self._equations(), *self._at_points(), *self._means()]
        for surface in surfaces_of(mesh, tuple(degree + 1 for degree in basis.degrees), self._locate):
            self.groups += [*self._conditions(surface), *self._joins(surface)]

    def moved(self, system: System, mesh: Mesh, before: Patches | None) -> Self:
        """The same rows, for a system with other data or on a mesh that spans another window of time."""
        moved = copy(self)
        moved.system, moved.mesh, moved.before = system, mesh, before
        moved.blank = mesh.patches(self.basis, self.blank.offset, self.blank.scale)
        moved._extent = mesh.tree.high[0] - mesh.tree.low[0]
        old, new, stretch = map(self._tensor, (self.mesh.tree.low[0], mesh.tree.low[0], moved._extent / self._extent))
        moved.groups = []
        for group in self.groups_of(system):
            points = torch.where((old == new) & (stretch == 1), group.points, new + (group.points - old) * stretch)
            group = replace(group, points=points)
            factors = (stretch**-group.partials).prod(1)
            data = moved._data(group, group.sides[0].cells)
            sides = [replace(s, rates=s.rates * factors, data=own) for s, own in zip(group.sides, data, strict=False)]
            moved.groups.append(replace(group, sides=sides))
        return moved

    def groups_of(self, system: System) -> list[Group]:
        """With another system's terms in the place of these, and the same data."""
        terms = dict(zip(map(id, self.system.terms), system.terms, strict=True))
        return [
            replace(group, term=(term := terms[id(group.term)]), expression=term.expression) if group.term else group
            for group in self.groups
        ]

    @property
    def inside(self) -> list[Group]:
        """Those of one equation, which cover each cell once."""
        return [group for group in self.groups if group.term is self.groups[0].term]

    @property
    def cut(self) -> list[tuple[Group, Side]]:
        """Those of them whose cells are cut, where the basis is not orthonormal."""
        return [(each, each.sides[0]) for each in self.inside if self.mesh.cells.is_cut[int(each.sides[0].cells[0])]]

    @cached_property
    def volumes(self) -> Tensor:
        """Each cell's share of the whole. Specks count for nothing, or a pressure like 1/r would have no norm."""
        volumes = self.blank.scale.new_zeros(len(self.mesh))
        for group in self.inside:
            volumes[group.sides[0].cells] = group.measures
        space = self.system.space
        is_speck = (self.mesh.widths < _SPECK * self._extent)[:, :space].all(1) & (space > 1)
        return (volumes / volumes.sum()).where(~self._tensor(is_speck), 1e-200)

    def constant(self, levels: Tensor) -> Tensor:
        """The coefficients of constant fields."""
        coefficients = torch.zeros_like(self.blank.coefficients)
        coefficients[..., 0] = levels
        return coefficients

    def samples(self) -> Tensor:
        """Of the interior points."""
        points = torch.cat([group.points[group.shares > 0] for group in self.inside])
        return points[:: 1 + len(points) // _MOST_SAMPLES].clone()

    def mean_squares(self, coefficients: Tensor) -> Tensor:
        """(cell, field). On a whole box the basis is orthonormal, as is any series in time that multiplies it."""
        shape, coefficients = coefficients.shape, coefficients.reshape(len(coefficients), -1, len(self.basis))
        squares = coefficients.square().sum(2)
        for group, side in self.cut:
            values = coefficients[side.cells] @ side.tables[:, :, 0].mT
            squares[side.cells] = (values.square() * group.shares[:, None]).sum(2)
        return squares.view(*shape[:2], -1).sum(2)

    def mass_times(self, coefficients: Tensor) -> Tensor:
        """The inner products over the whole with each polynomial."""
        products = coefficients.clone()
        for group, side in self.cut:
            values = coefficients[side.cells] @ side.tables[:, :, 0].mT
            products[side.cells] = (values * group.shares[:, None]) @ side.tables[:, :, 0]
        return products * self.volumes[:, None, None]

    def norms(self, coefficients: Tensor) -> Tensor:
        """The root mean square of each field."""
        return (self.volumes @ self.mean_squares(coefficients)).sqrt()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.blank.scale.device)

    def _locate(self, points: np.ndarray, materials: np.ndarray) -> np.ndarray:
        return self.blank.cells_at(self._tensor(points), self._tensor(materials)).cpu().numpy()

    def _locate_any(self, points: np.ndarray) -> np.ndarray:
        return self._locate(points, 1 + (self._structure.levels(points) > 0) @ self.mesh.rays.codes)

    def _equations(self) -> Iterator[Group]:
        cells, axes = self.mesh.cells, range(len(self._counts))
        points, shares = quadrature(self.mesh.rays, self.mesh.boxes, cells, self._counts)
        volumes = shares * self.mesh.widths.prod(1, keepdims=True)
        for term in (term for term in self.system.terms if term.interior):
            for is_cut in (False, True):
                if len(own := np.flatnonzero((cells.is_cut == is_cut) & shares.any(1))):
                    yield self._group(
                        Kind.EQUATION, term, points[own], None, volumes[own], axes, own[:, None], not is_cut
                    )

    def _conditions(self, surface: Surface) -> Iterator[Group]:
        surface = surface.where(surface.cells[:, 1] < 0)
        if not len(surface.points):
            return
        flat = (each.reshape(-1, len(self._counts)) for each in (surface.points, surface.normals))
        points, normals = flat
        for index, selects in self._structure.on_faces.items():
            areas = surface.areas * selects(points, normals).reshape(surface.areas.shape)
            if areas.any():
                own = surface._replace(areas=areas, cells=surface.cells[:, :1]).where(areas.any(1))
                yield self._on(own, Kind.CONDITION, self.system.terms[index])
        if self.before and surface.axis == self.system.space:
            start = surface._replace(cells=surface.cells[:, :1])
            start = start.where(self.system.arrow * surface.normals[:, 0, surface.axis] < 0)
            yield self._on(start, Kind.START, _traces(self.system, surface.axis, self._orders(surface.axis)))

    def _joins(self, surface: Surface) -> Iterator[Group]:
        surface, interfaces = surface.where(surface.cells[:, 1] >= 0), self._structure.interfaces
        crossed = surface.crossed & np.array([bool(each.terms) for each in interfaces], bool)
        crossed &= surface.normals[:, :1, : self.system.space].any(2)
        limits = np.where(crossed, [each.order for each in interfaces], 99).min(1, initial=99)
        for limit in np.unique(limits).tolist():
            orders = [min(limit, order) for order in self._orders(surface.axis)]
            if any(orders):
                traces = _traces(self.system, surface.axis, orders)
                yield self._on(surface.where(limits == limit), Kind.CONDITION, traces)
        for interface, blocks in zip(interfaces, crossed.T, strict=True):
            for index in interface.terms if blocks.any() else ():
                yield self._on(surface.where(blocks), Kind.CONDITION, self.system.terms[index])

    def _orders(self, axis: int) -> list[int]:
        return [orders[axis] for orders in self._structure.orders]

    def _moments(
        self, points: np.ndarray, shares: np.ndarray, spans: Sequence[int], more: int
    ) -> tuple[Tensor, Tensor]:
        """Polynomials along the spanned axes, made orthonormal on each block's points in order of their degree.

        They have `more` degrees than the basis. A curve needs that, and then no moment at all is left out.
        """
        degrees = tuple(each + more if each and axis in spans else 0 for axis, each in enumerate(self.basis.degrees))
        every, roots = Basis(degrees).exponents, self._tensor(shares).sqrt()[..., None]
        exponents = self._tensor(every[:, (every**2).sum(0).argsort(kind="stable")][:, : points.shape[1]])
        low, high = points.min(1, keepdims=True), points.max(1, keepdims=True)
        local = self._tensor((2 * points - low - high) / np.where(high > low, high - low, 1)).flatten(0, 1)
        (table,) = tabulated(exponents, max(degrees), local, [(0,) * len(degrees)])
        modes = torch.linalg.qr(table.unflatten(0, shares.shape) * roots, "complete" if more > 0 else "reduced").Q
        beyond = exponents[:, -1:].expand(-1, modes.shape[2] - exponents.shape[1])
        return (modes * roots).mT.contiguous(), torch.cat([exponents, beyond], 1).T.to(modes)

    def _on(self, surface: Surface, kind: Kind, source: Term | Expression) -> Group:
        points, normals = (with_padding(each, surface.areas) for each in (surface.points, surface.normals))
        spans = [axis for axis in range(len(self._counts)) if axis != surface.axis]
        is_whole = surface.is_whole and bool((surface.areas > 0).all())
        is_curved = bool((abs(normals[..., surface.axis]) < 1).any())
        return self._group(kind, source, points, normals, surface.areas, spans, surface.cells, is_whole, is_curved)

    def _at_points(self) -> Iterator[Group]:
        space = self.system.space
        for index, point in self._structure.at_points.items():
            lines = self.mesh.boxes[self.mesh.cells.boxes]
            lines[:, :, :space] = point
            cells = np.flatnonzero(self._locate_any(lines.mean(1)) == np.arange(len(lines)))
            nodes, weights = gauss_rule((1,) * space + self._counts[space:])
            lengths = weights * self.mesh.widths[cells, space:].prod(1, keepdims=True)
            spans, term = range(space, len(self._counts)), self.system.terms[index]
            yield self._group(Kind.CONDITION, term, placed(lines[cells], nodes), None, lengths, spans, cells[:, None])

    def _means(self) -> Iterator[Group]:
        space = self.system.space
        for term in (term for term in self.system.terms if term.rules):
            # Beyond space, the nodes are those of the finest cells' ranges.
            ranges = np.unique(self.mesh.cells.bounds[:, :, space:].reshape(len(self.mesh), -1), axis=0)
            boxes = np.pad(ranges.reshape(len(ranges), 2, -1), ((0, 0), (0, 0), (space, 0)))
            outer = placed(boxes, gauss_rule((1,) * space + self._counts[space:])[0]).reshape(-1, len(self._counts))
            sites = points_at(self.system, term, self._tensor(outer), None).sites.flatten(0, 1).cpu().numpy()
            cells = self._locate_any(sites)
            members, is_member = blocked(cells[None], _NODES_A_BLOCK)
            group = self._group(Kind.MEAN, term, sites[members], None, 1.0 * is_member, (), cells[members[:, :1]])
            group = replace(group, shares=self._tensor(1.0 * is_member), outer=self._tensor(members))
            yield replace(group, sides=[replace(group.sides[0], data=self._data(group, group.sides[0].cells)[0])])

    def _group(
        self,
        kind: Kind,
        source: Term | Expression,
        points: np.ndarray,
        normals: np.ndarray | None,
        weights: np.ndarray,
        spans: Sequence[int],
        cells: np.ndarray,
        is_whole: bool = False,
        is_curved: bool = False,
    ) -> Group:
        """`cells` is (block, side). Whole boxes or faces have one rule, and share what follows from it."""
        term, expression = (source, source.expression) if isinstance(source, Term) else (None, source)
        shares, some = weights / weights.sum(1, keepdims=True), slice(1 if is_whole else None)
        measures = weights.sum(1) / self._extent[list(spans)].prod()
        nodes = points[some]
        if is_whole:  # free of the rounding in a tiny box
            counts = self._counts if kind == Kind.EQUATION else [degree + 1 for degree in self.basis.degrees]
            nodes = 2 * gauss_rule(tuple(n if axis in spans else 1 for axis, n in enumerate(counts)))[0][None] - 1
        # The top moments of a join weigh next to nothing, and on a face of two axes cost two thirds of the factor.
        is_wide = sum(self.basis.degrees[axis] > 0 for axis in spans) > 1
        more = 1 if is_curved else -1 if cells.shape[1] > 1 and is_wide else 0
        # But along a parameter, no derivative would tie the top degree to its neighbours.
        more = more if all(any(self._orders(axis)) for axis in spans) else max(more, 0)
        moments = self._moments(nodes, shares[some], spans, more)
        at, weighted = self._tensor(points), (self._tensor(shares), self._tensor(measures))
        group = Group(
            kind,
            term,
            expression,
            at,
            None if normals is None else self._tensor(normals),
            *weighted,
            spans,
            *moments,
            (),
        )
        data, sides = self._data(group, self._tensor(cells[:, 0])), []
        for own, sign, datum in zip(cells.T, (1.0, -1.0), data, strict=False):
            bounds = self.mesh.cells.bounds[own]
            offsets, widths = points - bounds.mean(1, keepdims=True), np.ptp(bounds, axis=1)
            for axis in self.system.periodic if sign < 0 else ():
                offsets[..., axis] -= self._extent[axis] * (offsets[..., axis] > 0.51 * widths[:, axis, None])
                # A cell that spans the whole period is on both sides of the seam.
                is_seam = (own == cells[:, 0]) & (normals is not None and normals[:, 0, axis] == 1)
                offsets[is_seam, :, axis] = -widths[is_seam, axis, None] / 2
            local = nodes if is_whole and kind == Kind.EQUATION else 2 * offsets / widths[:, None]
            if is_whole and np.allclose(local, local[:1], 0, _ROUNDING):  # as where no face hangs
                local = local[:1]
            rates = (self._tensor(2 / widths)[:, None] ** group.partials).prod(2)
            tables = self._tables(self._tensor(local), partials_of(expression.channels, len(self._counts))[0])
            sides.append(Side(self._tensor(own), tables, rates, datum, sign))
        return replace(group, sides=sides)

    def _tables(self, local: Tensor, partials: Sequence[Orders]) -> Tensor:
        flat = local.flatten(0, 1)
        tables = flat.new_empty(len(flat), len(partials), len(self.basis))
        length = math.ceil(_TABLE_ENTRIES / len(self.basis) / len(partials))
        for part, into in zip(flat.split(length), tables.split(length), strict=True):
            torch.stack(tabulated(self.blank.exponents, self.blank.degree, part, partials), 1, out=into)
        return tables.unflatten(0, local.shape[:2])

    def _data(self, group: Group, cells: Tensor) -> list[Tensor]:
        """For each side that it may have."""
        points = group.points.flatten(0, 1)
        if group.kind == Kind.START:
            assert self.before
            return [self.before.jet(group.expression, points).permute(1, 0, 2).flatten(1)]
        if group.term and group.outer is not None:
            shares = points.new_tensor(group.term.rules[0].shares)[group.outer.flatten() % group.term.site_count]
            return [group.expression.data(points, None, None, shares)]
        if not group.term:
            return [points[:, :0]] * 2
        normals = None if group.normals is None or group.term.fills_space else group.normals.flatten(0, 1).clone()
        if normals is not None:
            normals[:, self.system.space :] = 0
            normals /= normals.norm(dim=1, keepdim=True)
        # Of two sites, the first lies along the normal, which is on the outer side.
        return list(self.data_of(group.term, points, normals, cells).unbind(1))[::-1]

    def data_of(self, term: Term, points: Tensor, normals: Tensor | None, cells: Tensor) -> Tensor:
        """(point, site, any). Each cell has as many points, and balances any branches on its finest scale."""
        if not term.has_branches or term.site_count > 1:
            return points_at(self.system, term, points, normals).data
        rates = self._tensor(2 * np.maximum(self.basis.degrees, 1) / self.mesh.widths)[cells]
        rates = rates.repeat_interleave(len(points) // len(cells), 0)
        return points_at(self.system, term, points, normals, rates=rates).data


def _traces(system: System, axis: int, orders: Sequence[int]) -> Expression:
    """Each field's derivatives along the axis, below its order. Any data is a jet to subtract."""
    channels = Channels(partial_channel((axis,) * order) for order in range(max(orders)))
    entries = [(order, field) for field, count in enumerate(orders) for order in range(count)]

    def evaluate(jet: Tensor, data: Tensor) -> Tensor:
        jet = jet - data.unflatten(1, (len(channels), -1)).transpose(0, 1) if data.shape[1] else jet
        return torch.stack([jet[order, :, field] for order, field in entries], 1)

    return replace(system.values, channels=channels, components=len(entries), evaluate=evaluate)

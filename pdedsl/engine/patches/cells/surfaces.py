"""Quadrature on all that bounds a cell: the faces of its box, and the curved boundaries and interfaces that cut it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pdedsl.engine.ansatz.legendre import gauss_rule
from pdedsl.engine.patches.cells.mesh import Mesh
from pdedsl.engine.patches.cells.pieces import cast, pieces_of, quadrature, with_padding
from pdedsl.engine.patches.cells.rays import OUTSIDE

Locate = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from points and materials to cells


class Surface(NamedTuple):
    """Blocks of points that were met along one axis. Each block has one cell on its inner side."""

    axis: int
    is_whole: bool  # each block is a whole face, with the tensor-product rule
    points: np.ndarray  # (block, point, axis)
    normals: np.ndarray  # outwards
    areas: np.ndarray  # (block, point)
    cells: np.ndarray  # (block, 2): inner and outer, which is -1 outside the domain
    crossed: np.ndarray  # (block, interface)

    def where(self, blocks: np.ndarray) -> "Surface":
        return Surface(self.axis, self.is_whole, *(column[blocks] for column in self[2:]))


def surfaces_of(mesh: Mesh, counts: tuple[int, ...], locate: Locate) -> Iterator[Surface]:
    for axis in (axis for axis, count in enumerate(counts) if count > 1):
        flat = (*counts[:axis], 1, *counts[axis + 1 :])
        yield from _faces(mesh, axis, flat, locate)
        if axis in mesh.rays.structure.cut_axes and mesh.cells.is_cut.any():
            yield from _curved(mesh, axis, tuple(count + (count > 1) for count in flat), locate)


def _faces(mesh: Mesh, axis: int, counts: tuple[int, ...], locate: Locate) -> Iterator[Surface]:
    rays = mesh.rays
    faces = np.stack(mesh.tree.faces(axis, axis in rays.system.periodic), 1)
    pieces, _ = pieces_of(rays, faces, axis)
    points, shares = quadrature(rays, faces, pieces, counts, axis)
    areas = shares * np.delete(np.ptp(pieces.bounds, axis=1), axis, 1).prod(1, keepdims=True)
    sides = rays.sides(points[np.arange(len(points)), shares.argmax(1)], axis)
    cells, crossed = _beside(mesh, sides, locate)
    is_flipped = cells[:, 0] < 0
    normals = np.zeros_like(points)
    normals[..., axis] = np.where(is_flipped, -1, 1)[:, None]
    cells[is_flipped] = cells[is_flipped, ::-1]
    # Where a curved boundary just touches a face, rounding makes a speck of that face look like boundary.
    is_real = (cells[:, 1] >= 0) | ~pieces.is_cut | np.isin(pieces.bounds[:, 0, axis], rays.boundary_planes(axis))
    for is_whole in (True, False):
        blocks = (
            (pieces.is_cut != is_whole) & shares.any(1) & (cells[:, 0] >= 0) & (is_real | (axis >= rays.system.space))
        )
        if blocks.any():
            yield Surface(axis, is_whole, points, normals, areas, cells, crossed).where(blocks)


def _beside(mesh: Mesh, sides: list[np.ndarray], locate: Locate) -> tuple[np.ndarray, np.ndarray]:
    """The cells on two sides, and which interfaces lie between. A window of time ends where its tree does."""
    points = np.concatenate(sides)
    materials = mesh.rays.materials(points) * ((points > mesh.tree.low[0]) & (points < mesh.tree.high[0])).all(1)
    cells, inside = np.full(len(points), -1), materials != OUTSIDE
    cells[inside] = locate(points[inside], materials[inside])
    first, second = np.split(mesh.rays.structure.levels(points) > 0, 2)
    return cells.reshape(2, -1).T, first != second


def _curved(mesh: Mesh, axis: int, counts: tuple[int, ...], locate: Locate) -> Iterator[Surface]:
    """Rays along each axis meet the whole surface. Each set counts by the square of the normal along it."""
    rays, own = mesh.rays, mesh.cells.where(mesh.cells.is_cut)
    nodes, weights = gauss_rule(counts)
    points, found = cast(rays, mesh.boxes[own.boxes], own.rims, nodes, axis)
    pieces, pair = found.rays // len(nodes), np.stack([found.materials, np.roll(found.materials, -1)])
    is_below = pair[0] == own.materials[pieces]
    inner, outer = np.where(is_below, pair, pair[::-1])
    # An interface is met from both sides, and is kept from one.
    kept = (found.normals[:, axis] != 0) & (inner == own.materials[pieces]) & (inner > outer)
    if not kept.any():
        return
    points, normals, pieces = points[found.rays[kept]], found.normals[kept], pieces[kept]
    points[:, axis] = found.ends[kept]
    normals *= (np.sign(normals[:, axis]) * np.where(is_below[kept], 1, -1))[:, None]
    sections = np.delete(np.ptp(own.rims, axis=1), axis, 1).prod(1)
    areas = weights[found.rays[kept] % len(nodes)] * sections[pieces] * abs(normals[:, axis])
    members, is_member = blocked(np.stack([pieces, outer[kept], is_below[kept]]))
    points, normals, areas = points[members], normals[members], areas[members] * is_member
    chosen = np.arange(len(areas)), areas.argmax(1)
    cells, crossed = _beside(mesh, [points[chosen] + side * rays.gap * normals[chosen] for side in (-1, 1)], locate)
    cells[:, 0] = np.flatnonzero(mesh.cells.is_cut)[pieces[members[:, 0]]]
    surface = Surface(axis, False, with_padding(points, areas), with_padding(normals, areas), areas, cells, crossed)
    yield surface.where(areas.any(1))


def blocked(keys: np.ndarray, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Indices in rows of equal length whose columns of `keys` agree, and which of them are not just padding."""
    _, kinds, counts = np.unique(keys, axis=1, return_inverse=True, return_counts=True)
    order, length = kinds.ravel().argsort(kind="stable"), min(most or counts.max(), counts.max())
    rows = -(-counts // length)
    ends = counts.cumsum().repeat(rows)[:, None]
    starts = (counts.cumsum() - counts - length * (rows.cumsum() - rows)).repeat(rows) + length * np.arange(rows.sum())
    places = starts[:, None] + np.arange(length)
    return order[np.minimum(places, ends - 1)], places < ends

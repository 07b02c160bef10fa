"""Where lines along an axis cross the surfaces of a shape's atoms, in closed form.

Every crossing of the boundary is among them. Some are only seams, which the shape's `level` on both sides tells apart.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pdedsl.problem.geometry.polygon import Polygon
from pdedsl.problem.geometry.shape import Ball, Product, Shape


class Crossings(NamedTuple):
    rays: np.ndarray
    positions: np.ndarray  # along the axis
    normals: np.ndarray  # (crossing, coordinate), of either sign


def crossings(shape: Shape, starts: np.ndarray, axis: int, ends: np.ndarray) -> Crossings:
    """Each ray runs from its start up the axis to its end. Those at the very ends are left out."""
    found = [Crossings(np.empty(0, int), np.empty(0), np.empty((0, starts.shape[1])))]
    for atom in shape.atoms:
        low, high = np.array(atom.bounds)
        is_near = (starts <= high).all(1) & (ends >= low[axis]) & np.delete(starts >= low, axis, 1).all(1)
        if len(near := np.flatnonzero(is_near)):
            for rays, positions, normals in _of_atom(atom, starts[near], axis, ends[near]):
                kept = (starts[near[rays], axis] < positions) & (positions < ends[near[rays]])
                found.append(Crossings(near[rays[kept]], positions[kept], normals[kept]))
    return Crossings(*map(np.concatenate, zip(*found, strict=True)))


def _of_atom(atom: Shape, starts: np.ndarray, axis: int, ends: np.ndarray) -> Iterator[Crossings]:
    if isinstance(atom, Product):
        first, factor = (0, atom.a) if axis < atom.a.dimension else (atom.a.dimension, atom.b)
        last = first + factor.dimension
        rays, positions, normals = crossings(factor, starts[:, first:last], axis - first, ends)
        yield Crossings(rays, positions, np.pad(normals, ((0, 0), (first, atom.dimension - last))))
    elif isinstance(atom, Polygon):
        yield from _of_polygon(atom, starts, axis)
    elif isinstance(atom, Ball):
        offsets = starts - atom.centre
        squares = atom.radius**2 - np.delete(offsets, axis, 1) ** 2 @ np.ones(atom.dimension - 1)
        rays = np.flatnonzero(squares > 0)
        for sign in (-1, 1):
            spokes = offsets[rays]
            spokes[:, axis] = sign * np.sqrt(squares[rays])
            yield Crossings(rays, atom.centre[axis] + spokes[:, axis], spokes / atom.radius)
    else:
        normals = np.broadcast_to(np.eye(atom.dimension)[axis], starts.shape)
        for corner in atom.bounds:
            yield Crossings(np.arange(len(starts)), np.full(len(starts), corner[axis]), normals)


def _of_polygon(polygon: Polygon, starts: np.ndarray, axis: int) -> Iterator[Crossings]:
    heights = starts[:, 1 - axis]
    order = heights.argsort()
    for first, last in zip(*polygon.edges, strict=True):
        step = last - first
        rays = order[slice(*np.searchsorted(heights, sorted([first[1 - axis], last[1 - axis]]), sorter=order))]
        if len(rays):
            positions = first[axis] + (heights[rays] - first[1 - axis]) / step[1 - axis] * step[axis]
            yield Crossings(rays, positions, np.broadcast_to(step[::-1] * [1, -1] / np.hypot(*step), (len(rays), 2)))

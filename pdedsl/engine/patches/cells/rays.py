"""Cuts lines along an axis into segments that each lie in one material. All cut-cell geometry is built from these."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdedsl.engine.patches.cells.structure import Structure
from pdedsl.engine.terms import System
from pdedsl.problem.geometry import Ball, Polygon, Product, Shape, atoms_within, crossings, reentrant_corners
from pdedsl.problem.geometry.patches import face_planes

OUTSIDE = 0  # the material
_SAMPLES = 12  # on a ray, between which a level may change its sign
_POINTS_A_SEARCH = 6000
_PLANE_RAYS = 200


class Segments(NamedTuple):
    """In order along each ray, of which they leave nothing out. Neighbours differ in their materials."""

    rays: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    materials: np.ndarray
    normals: np.ndarray  # of the surface at the end, of either sign, and zero at the end of the ray


class Rays:
    def __init__(self, system: System, structure: Structure) -> None:
        self.system, self.structure = system, structure
        self.low, self.high = np.array(system.low), np.array(system.high)
        # Just far enough that rounding cannot put a point back on a surface.
        self.gap = 100 * np.finfo(float).eps * np.maximum(abs(self.low), abs(self.high))

    @cached_property
    def codes(self) -> np.ndarray:
        """Far apart, so that no two sets of them have the same sum."""
        return np.array([pow(7, 40 + index, 2**48 - 59) for index in range(len(self.structure.interfaces))], np.int64)

    def curved_parts(self) -> Iterator[np.ndarray]:
        """The bounds of each ball and polygon in the domain, with no width along the axes that it does not bound."""
        for first, atom in atoms_within(self.system.domain.shape):
            if isinstance(atom, Ball | Polygon) and atom.dimension > 1:
                yield np.pad(atom.bounds, ((0, 0), (first, 0)))

    @cached_property
    def planes(self) -> list[np.ndarray]:
        """For each axis, the coordinates of the faces and corners of the domain, of breaks and of flat interfaces."""
        found = [[*breaks, *self.boundary_planes(axis)] for axis, breaks in enumerate(self.structure.breaks)]
        for first, part in _factors(self.system.domain.shape):
            for corner in reentrant_corners(part):
                found[first].append(corner.point[0])
                found[first + 1].append(corner.point[1])
        for axis in self.structure.cut_axes:
            starts = np.random.default_rng(0).uniform(self.low, self.high, (_PLANE_RAYS, len(self.low)))
            ends = starts[:, axis] + (self.high - self.low)[axis] * np.linspace(0, 1, _PLANE_RAYS) ** 2
            _, positions, normals = self._roots(starts, axis, ends.clip(max=self.high[axis]))
            found[axis] += positions[abs(normals[:, axis]) == 1].tolist()
        planes = [np.sort(each) for each in found]
        return [each[np.diff(each, prepend=-np.inf) > gap] for each, gap in zip(planes, self.gap, strict=True)]

    def boundary_planes(self, axis: int) -> list[float]:
        return [plane.value for plane in face_planes(self.system.domain.shape) if plane.axis == axis]

    def wrapped(self, points: np.ndarray) -> np.ndarray:
        points = points.copy()
        for axis in self.system.periodic:
            points[points[..., axis] > self.high[axis], axis] -= self.high[axis] - self.low[axis]
        return points

    def materials(self, points: np.ndarray) -> np.ndarray:
        inside = self.system.domain.shape.level(points) < 0
        return inside * (1 + (self.structure.levels(points) > 0) @ self.codes)

    def sides(self, points: np.ndarray, across: int | None) -> list[np.ndarray]:
        """The points themselves, or those just below and above them along an axis."""
        if across is None:
            return [points]
        step = self.gap * (np.arange(len(self.gap)) == across)
        return [points - step, self.wrapped(points + step)]

    def labels(self, points: np.ndarray, across: int | None) -> np.ndarray:
        """The material, or on a face one number for the pair of them."""
        return sum(
            self.materials(side) * factor for side, factor in zip(self.sides(points, across), (1, 8191), strict=False)
        )  # type: ignore[return-value]

    def segments(self, starts: np.ndarray, axis: int, ends: np.ndarray, across: int | None = None) -> Segments:
        """Rays that lie in a face `across` another axis are cut wherever either side changes."""
        count, gap = len(starts), self.gap[axis]
        found = [(np.arange(count), ends, np.zeros_like(starts))]
        for side in self.sides(starts, across):
            side = side + gap * (np.arange(len(self.gap)) == axis)
            found += [crossings(self.system.domain.shape, side, axis, ends - gap), self._roots(side, axis, ends - gap)]
        rays, stops, normals = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort((stops, rays))
        rays, stops, normals = rays[order], stops[order], normals[order]

        def begins(rays: np.ndarray, stops: np.ndarray) -> np.ndarray:
            return np.where(np.diff(rays, prepend=-1) > 0, starts[rays, axis], np.roll(stops, 1))

        is_long = (stops - begins(rays, stops) > gap) | ~normals.any(1)
        rays, stops, normals = rays[is_long], stops[is_long], normals[is_long]
        middles = starts[rays]
        # Off the centre, where two surfaces of a symmetric shape may just touch.
        middles[:, axis] = 0.4817 * begins(rays, stops) + 0.5183 * stops
        materials = self.labels(middles, across)
        is_change = (materials != np.roll(materials, -1)) | ~normals.any(1)
        rays, stops = rays[is_change], stops[is_change]
        return Segments(rays, begins(rays, stops), stops, materials[is_change], normals[is_change])

    def _roots(self, starts: np.ndarray, axis: int, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the interfaces' levels, by repeated sectioning."""

        def signs(rays: np.ndarray, positions: np.ndarray) -> np.ndarray:
            points = starts[rays].repeat(positions.shape[1], 0)
            points[:, axis] = positions.ravel()
            return self.structure.levels(points).reshape(*positions.shape, len(self.codes)) > 0

        if not len(self.codes):
            return np.empty(0, int), np.empty(0), starts[:0]
        positions = np.linspace(starts[:, axis], ends, _SAMPLES, axis=1)
        rays, places, levels = np.diff(signs(np.arange(len(starts)), positions), axis=1).nonzero()
        low, high, each = positions[rays, places], positions[rays, places + 1], np.arange(len(rays))
        sections = min(64, 2 + _POINTS_A_SEARCH // max(1, len(rays)))
        while (high - low > self.gap[axis] / 50).any():
            positions = np.linspace(low, high, sections + 1, axis=1)
            places = np.diff(signs(rays, positions)[each, :, levels], axis=1).argmax(1)
            low, high = positions[each, places], positions[each, places + 1]
        points = starts[rays]
        points[:, axis] = (low + high) / 2
        slopes = np.nan_to_num(self.structure.slopes(points)[each, levels])
        slopes[abs(slopes) < 1e-9 * abs(slopes).max(1, keepdims=True, initial=0)] = 0  # a plane stays one
        slopes[~slopes.any(1), axis] = 1  # a level that jumps
        return rays, points[:, axis], slopes / np.linalg.norm(slopes, axis=1, keepdims=True)


def _factors(shape: Shape, first: int = 0) -> list[tuple[int, Shape]]:
    """The shape and any that it is a product of, each with its first axis."""
    parts = (
        [*_factors(shape.a, first), *_factors(shape.b, first + shape.a.dimension)] if isinstance(shape, Product) else []
    )
    return [(first, shape), *parts]

"""Named parts of a boundary, and whether a point lies on one."""

from dataclasses import dataclass

import numpy as np

from pdedsl.problem.geometry.arrays import Array, constant, namespace, widened
from pdedsl.problem.geometry.shape import ROUNDING, Shape, Tolerance


@dataclass(frozen=True)
class Plane:
    """Where coordinate number `axis`, counted from 0, equals `value`."""

    axis: int
    value: float


Part = Plane | Shape


def lies_on(part: Part, points: Array, normals: Array) -> Array:
    """Which boundary points belong to `part`. On an edge, the normal says which face a point is from.

    Columns beyond the part's own, such as time, are ignored.
    """
    xp = namespace(points)
    tolerance = Tolerance.of_computed(points)
    if isinstance(part, Plane):
        in_plane = xp.abs(widened(points[:, part.axis]) - part.value) <= tolerance.rounding * abs(part.value)
        return in_plane & (xp.abs(normals[:, part.axis]) >= 1 - ROUNDING)

    def on_surface(points: Array) -> Array:
        return xp.abs(part.clearance(points, tolerance)) <= 1

    points, normals = widened(points[:, : part.dimension]), widened(normals[:, : part.dimension])
    thickness = np.max([tolerance.by_axis(atom.bounds) for atom in part.atoms], 0)  # an atom may reach far beyond it
    step = normals * (xp.abs(normals) @ constant(8 * thickness, points))[:, None]
    # A face that merely abuts the surface has a normal that runs along it.
    return on_surface(points) & ~(on_surface(points + step) & on_surface(points - step))

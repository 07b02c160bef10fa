"""The boundary of any shape, assembled from the surfaces of its atoms.

A point of such a surface is boundary when a small step along the normal enters the shape one way and leaves it
the other. That one test settles seams, flush faces and the direction of the outward normal.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pdedsl.problem.geometry.arrays import Array, constant, namespace
from pdedsl.problem.geometry.composite import Intersection
from pdedsl.problem.geometry.interior import Interior
from pdedsl.problem.geometry.parts import Part, Plane
from pdedsl.problem.geometry.patches import FaceChoice, face_planes, patch_of
from pdedsl.problem.geometry.region import (
    DoublePrecision,
    Nowhere,
    Placement,
    ProductRegion,
    Region,
    Within,
    side_by_side,
)
from pdedsl.problem.geometry.shape import (
    ROUNDING,
    Bounds,
    Box,
    Product,
    Shape,
    ShapeError,
    Tolerance,
    has_volume,
    overlap,
    touching,
)

_THINNEST_WALL = 1e-10  # relative to the size of the atom; anything thinner counts as flush


class Boundary(DoublePrecision):
    """The boundary of a shape with its outward normals, uniform by measure.

    With `parts`, only what lies on them. With `all_but`, also everything that lies on none of those.
    With `fairness`, the surface of each atom gets at least that times an equal share of the cube, however small it is.
    """

    def __init__(
        self, shape: Shape, parts: Sequence[Part] = (), all_but: Sequence[Part] | None = None, fairness: float = 0.0
    ) -> None:
        if not parts and all_but is None:
            all_but = ()
        planes, surfaces = _by_kind(shape, parts)
        # Each group of patches leaves out what the groups before it cover.
        patches: list[Region] = []
        if planes:
            patches += _patches(shape, shape, FaceChoice(only=planes, others=False), shape.bounds)
        if surfaces:
            choice = FaceChoice(only=face_planes(shape), never=planes)
            for index, surface in enumerate(surfaces):
                patches += _patches(shape, surface, choice, shape.bounds, excluded=surfaces[:index])
        if all_but is not None:
            planes, surfaces = _by_kind(shape, (*parts, *all_but))
            patches += _patches(shape, shape, FaceChoice(never=planes), shape.bounds, excluded=surfaces)
        super().__init__(side_by_side(patches, fairness) if patches else Nowhere(shape.bounds[0], has_normals=True))
        self.shape = shape


def _by_kind(shape: Shape, parts: Sequence[Part]) -> tuple[tuple[Plane, ...], tuple[Shape, ...]]:
    surfaces = tuple(dict.fromkeys(part for part in parts if isinstance(part, Shape)))
    for surface in surfaces:
        if surface.dimension != shape.dimension:
            raise ShapeError(f"this part has dimension {surface.dimension}, but the domain has {shape.dimension}")
    return tuple(part for part in parts if isinstance(part, Plane)), surfaces


def _patches(
    shape: Shape, carrier: Shape, choice: FaceChoice, window: Bounds, excluded: Sequence[Shape] = ()
) -> Iterator[Region]:
    """The boundary of `shape` that lies on the surface of `carrier` and on none of `excluded`."""
    atoms = carrier.atoms
    boxes = np.array([atom.bounds for atom in atoms])
    excluded_boxes = np.array([other.bounds for other in excluded]).reshape(-1, 2, shape.dimension)
    for index in np.flatnonzero(touching(boxes, window)):
        atom = atoms[index]
        if not (patches := _atom_patches(atom, choice, window)):
            continue
        near_shape = shape.near(atom.bounds)
        near_carrier = near_shape if carrier is shape else carrier.near(atom.bounds)
        if near_shape is None or near_carrier is None:
            continue
        avoided = [
            near
            for other in np.flatnonzero(touching(excluded_boxes, atom.bounds)).tolist()
            if (near := excluded[other].near(atom.bounds)) is not None
        ]
        if atom in avoided:
            continue
        # Where faces coincide, the first atom keeps the point.
        avoided += (atoms[other] for other in np.flatnonzero(touching(boxes[:index], atom.bounds)))
        if near_shape == near_carrier == atom and not avoided:
            yield from patches
            continue
        required = [] if near_carrier in (near_shape, atom) else [near_carrier]
        low, high = np.array(overlap(atom.bounds, window))
        reach = _THINNEST_WALL * (high - low) + Tolerance(2 * ROUNDING).by_axis(atom.bounds)
        yield from (_Trimmed(patch, near_shape, required, avoided, reach) for patch in patches)


def _atom_patches(atom: Shape, choice: FaceChoice, window: Bounds) -> list[Region]:
    if not isinstance(atom, Product):
        patch = patch_of(atom, choice, window)
        return [] if patch is None else [patch]
    split = atom.a.dimension
    a_window, b_window = (window[0][:split], window[1][:split]), (window[0][split:], window[1][split:])
    patches: list[Region] = []
    if b_inside := _interior_within(atom.b, b_window):
        patches += (ProductRegion(rim, b_inside) for rim in _patches(atom.a, atom.a, choice, a_window))
    if a_inside := _interior_within(atom.a, a_window):
        patches += (ProductRegion(a_inside, rim) for rim in _patches(atom.b, atom.b, choice.from_axis(split), b_window))
    return patches


def _interior_within(shape: Shape, window: Bounds) -> Region | None:
    extent = overlap(shape.bounds, window)
    if not has_volume(extent):
        return None
    interior = Interior(shape if extent == shape.bounds else Intersection(shape, Box(*extent)))
    return interior if interior.log_cover > -np.inf else None


@dataclass(eq=False)
class _Trimmed(Within):
    """The points of `patch` on the boundary of `shape`, on all of `required` and on none of `avoided`."""

    patch: Region
    shape: Shape
    required: Sequence[Shape]
    avoided: Sequence[Shape]
    reach: Array  # the length of a small step along each axis

    def __post_init__(self) -> None:
        super().__init__(self.patch)

    def place(self, cube: Array) -> Placement:
        xp = namespace(cube)
        placement = self.patch.place(cube)
        normals: Array = placement.normals
        count = cube.shape[0]
        step = normals * (xp.abs(normals) @ constant(self.reach, cube))[:, None]
        probes = xp.concat([placement.points - step, placement.points + step])

        def sides(shape: Shape) -> tuple[Array, Array]:
            inside = shape.level(probes) < 0
            return inside[:count], inside[count:]

        behind, ahead = sides(self.shape)
        kept = behind != ahead
        for other in self.required:
            kept = kept & xp.not_equal(*sides(other))
        for other in self.avoided:
            kept = kept & xp.equal(*sides(other))
        return placement.keeping(kept)._replace(normals=xp.where(ahead[:, None], -normals, normals))

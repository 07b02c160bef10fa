"""Shapes, and maps from the unit cube onto their insides and boundaries, for NumPy and torch arrays alike."""

from pdedsl.problem.geometry.arrays import Array
from pdedsl.problem.geometry.boundary import Boundary
from pdedsl.problem.geometry.composite import Difference, Intersection, Union
from pdedsl.problem.geometry.corners import Corner, reentrant_corners
from pdedsl.problem.geometry.crossings import crossings
from pdedsl.problem.geometry.interior import Interior
from pdedsl.problem.geometry.level_set import LevelSet
from pdedsl.problem.geometry.parts import Part, Plane, lies_on
from pdedsl.problem.geometry.polygon import Polygon
from pdedsl.problem.geometry.region import (
    Filtered,
    FixedPoint,
    Listed,
    Nowhere,
    Placement,
    ProductRegion,
    Region,
    sample,
)
from pdedsl.problem.geometry.shape import Ball, Box, Product, Shape, ShapeError, atoms_within

__all__ = [
    "Array",
    "Ball",
    "Boundary",
    "Box",
    "Corner",
    "Difference",
    "Filtered",
    "FixedPoint",
    "Interior",
    "Intersection",
    "LevelSet",
    "Listed",
    "Nowhere",
    "Part",
    "Placement",
    "Plane",
    "Polygon",
    "Product",
    "ProductRegion",
    "Region",
    "Shape",
    "ShapeError",
    "Union",
    "atoms_within",
    "crossings",
    "lies_on",
    "reentrant_corners",
    "sample",
]

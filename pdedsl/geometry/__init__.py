"""Shapes, and maps from the unit cube onto their insides and boundaries, for NumPy and torch arrays alike."""

from pdedsl.geometry.arrays import Array
from pdedsl.geometry.boundary import Boundary
from pdedsl.geometry.composite import Difference, Intersection, Union
from pdedsl.geometry.corners import Corner, reentrant_corners
from pdedsl.geometry.interior import Interior
from pdedsl.geometry.level_set import LevelSet
from pdedsl.geometry.parts import Part, Plane, lies_on
from pdedsl.geometry.polygon import Polygon
from pdedsl.geometry.region import Filtered, FixedPoint, Listed, Nowhere, Placement, ProductRegion, Region, sample
from pdedsl.geometry.shape import Ball, Box, Product, Shape, ShapeError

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
    "lies_on",
    "reentrant_corners",
    "sample",
]

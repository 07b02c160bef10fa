"""What patches need to know of a problem beyond its terms: where things join, jump and hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Interface(NamedTuple):
    """The surface on which a level vanishes."""

    terms: Sequence[int]  # that hold across it
    order: int  # if there are any: the lowest derivative that may jump


@dataclass(frozen=True)
class Structure:
    orders: Sequence[Sequence[int]]  # (unknown, axis): the highest derivative in any equation
    breaks: Sequence[Sequence[float]]  # for each axis, the coordinates at which some formula switches
    interfaces: Sequence[Interface]
    levels: Callable[[np.ndarray], np.ndarray]  # from points to (point, interface)
    slopes: Callable[[np.ndarray], np.ndarray]  # of the levels, (point, interface, axis)
    cut_axes: Sequence[int]  # the inputs on which the boundary or an interface depends
    is_moving: bool  # whether an interface, or the part on which a condition holds, depends on time
    # By the index of the term.
    on_faces: Mapping[int, Callable[[np.ndarray, np.ndarray], np.ndarray]]  # which points and normals it selects
    at_points: Mapping[int, Sequence[float]]  # in space

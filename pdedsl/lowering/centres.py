"""The places that volume hides: the middle of a domain in high dimension, and the surroundings of any small part."""

from dataclasses import dataclass

import numpy as np

from pdedsl.engine import Centre
from pdedsl.problem import Problem
from pdedsl.problem.geometry import atoms_within
from pdedsl.problem.regions import input_bounds


@dataclass(frozen=True)
class _Hiding:
    """When volume hides a place."""

    least_dimension: int = 4  # of space, from which it hides the middle
    small: float = 0.05  # a part's extent against the domain's


_HIDING = _Hiding()


def centres_of(problem: Problem) -> list[Centre]:
    low, high = np.array(input_bounds(problem))
    space, middle = len(problem.space), (low + high) / 2
    all_but_time = [axis for axis, symbol in enumerate(problem.inputs) if symbol != problem.time]
    is_high = space >= _HIDING.least_dimension
    centres = {(*middle,): Centre(middle.tolist(), all_but_time, 1.0)} if is_high else {}
    for first, atom in atoms_within(problem.shape) if problem.shape else ():
        own, point = np.arange(first, first + atom.dimension), middle.copy()
        start, end = np.array(atom.bounds)
        point[own], ratios = (start + end) / 2, (end - start) / (high - low)[own]
        if (point < low).any() or (point > high).any():
            continue
        if (small := ratios < _HIDING.small).sum() > 1:
            centres[(*point, *small)] = Centre(point.tolist(), own[small].tolist(), float(ratios[small].max()))
        elif space >= _HIDING.least_dimension:
            centres.setdefault((*point,), Centre(point.tolist(), all_but_time, 1.0))
    return list(centres.values())

"""Where a solution is evaluated: on a grid or at the rows of a table, with some inputs held fixed."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from string import digits

import numpy as np

from pdedsl.errors import InputError
from pdedsl.language import read_expression
from pdedsl.problem import Problem
from pdedsl.problem.geometry import Box
from pdedsl.problem.regions import input_bounds
from pdedsl.tables import read_columns

MOST_NUMBERS = 100_000_000

# A comma also separates the arguments of a function in a value.
_BEFORE_SETTING = re.compile(r",(?=[\w. ]+=)")
_NAMES_SHOWN = 6


def input_names(problem: Problem) -> list[str]:
    return [symbol.name for symbol in problem.inputs]


def free_axes(problem: Problem, fixed: Mapping[int, float]) -> list[int]:
    return [axis for axis in range(len(problem.inputs)) if axis not in fixed]


def listed(problem: Problem, axes: Sequence[int]) -> str:
    names = [problem.inputs[axis].name for axis in axes]
    return ", ".join(names if len(names) <= _NAMES_SHOWN else [*names[:2], "...", names[-1]])


def read_fixed(problem: Problem, settings: Sequence[str]) -> dict[int, float]:
    """By axis, from texts such as `t=1`, `x=0,y=pi/2`, `x3..x10=0` and, for all of a vector, `x=0`."""
    fixed: dict[int, float] = {}
    low, high = input_bounds(problem)
    for setting in (part for text in settings for part in _BEFORE_SETTING.split(text)):
        target, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--fix needs NAME=VALUE, such as {problem.inputs[-1]}=0, not `{setting}`")
        axes, value = _axes_named(problem, target), _constant(problem, text)
        for axis in axes:
            name = problem.inputs[axis]
            if axis in fixed:
                raise InputError(f"--fix names {name} twice")
            if not Box([low[axis]], [high[axis]]).contains(np.array([[value]]))[0]:
                raise InputError(f"--fix {setting} misses the domain: {name} is in [{low[axis]:g}, {high[axis]:g}]")
            fixed[axis] = value
    return fixed


def grid_points(problem: Problem, text: str, fixed: Mapping[int, float], columns: int) -> np.ndarray:
    """(*counts, input), evenly spaced over the bounding box. Each point is to get `columns` values."""
    free = free_axes(problem, fixed)
    counts = _counts(problem, text, free)
    most = MOST_NUMBERS // (len(problem.inputs) + columns)
    if math.prod(counts) > most:
        raise InputError(
            f"--grid {text} over {listed(problem, free)} is more than the limit of {most:,} points; "
            "use fewer, or take a slice with --fix NAME=VALUE"
        )
    low, high = input_bounds(problem)
    ticks = [np.linspace(low[axis], high[axis], count) for axis, count in zip(free, counts, strict=True)]
    return _joined(dict(zip(free, np.meshgrid(*ticks, indexing="ij", sparse=True), strict=True)), fixed)


def table_points(problem: Problem, path: Path, fixed: Mapping[int, float]) -> np.ndarray:
    """(row, input). The table needs no column for an input that is fixed."""
    if not (free := free_axes(problem, fixed)):
        raise InputError("--fix leaves no input to read from the table; drop --at to evaluate at that one point")
    names = input_names(problem)
    table = read_columns(path, [names[axis] for axis in free], [*names, *problem.fields])
    return _joined(dict(zip(free, table.T, strict=True)), fixed)


def fixed_point(problem: Problem, fixed: Mapping[int, float]) -> np.ndarray:
    """(1, input)"""
    if free := free_axes(problem, fixed):
        raise InputError(f"give the points with --at FILE or --grid N, or also fix {listed(problem, free)}")
    return _joined({}, fixed)[None]


def _joined(varying: Mapping[int, np.ndarray], fixed: Mapping[int, float]) -> np.ndarray:
    columns = {**varying, **{axis: np.array(value) for axis, value in fixed.items()}}
    return np.stack(np.broadcast_arrays(*(columns[axis] for axis in sorted(columns))), -1)


def _axes_named(problem: Problem, target: str) -> Sequence[int]:
    names, ends = input_names(problem), [end.strip() for end in target.split("..", 1)]
    components = [axis for axis, name in enumerate(names) if name.rstrip(digits) == target.strip()]
    if components and target.strip() not in names:
        return components
    for end in ends:
        if end not in names:
            raise InputError(f"--fix names `{end}`, but the inputs are {listed(problem, range(len(names)))}")
    axes = [names.index(end) for end in ends]
    return range(min(axes), max(axes) + 1)


def _constant(problem: Problem, text: str) -> float:
    with suppress(InputError, TypeError, ValueError):
        (value,) = read_expression(problem, text).components
        return float(value)
    raise InputError(f"--fix needs a constant value, such as 0.5 or pi/2, not `{text}`")


def _counts(problem: Problem, text: str, free: Sequence[int]) -> list[int]:
    if not free:
        raise InputError("--fix leaves no input for the grid; drop --grid to evaluate at that one point")
    try:
        counts = [int(count) for count in re.split("[,x×]", text)]
    except ValueError:
        raise InputError(f"--grid needs a count, or one for each axis as in 200,100, not `{text}`") from None
    if len(counts) not in (1, len(free)):
        raise InputError(f"--grid {text} has {len(counts)} counts, but the grid is over {listed(problem, free)}")
    if min(counts) < 2:
        raise InputError("--grid needs at least 2 points on each axis; hold an input still with --fix NAME=VALUE")
    return counts * len(free) if len(counts) == 1 else counts

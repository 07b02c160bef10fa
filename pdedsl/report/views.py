"""Chooses the lines or planes on which a solution is shown: through its most prominent point, and zoomed in on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch

from pdedsl.lowering import lower_exact
from pdedsl.problem import Inside, Problem
from pdedsl.problem.regions import in_domain, input_bounds, region_of

if TYPE_CHECKING:
    from pdedsl.result import Result

_Field = Callable[[np.ndarray], np.ndarray]

_CANDIDATES = 1000
_SWEEPS = 3
# In widths of the domain. Fine near zero, so that a peak of any width is met at its own scale.
_STRIDES = np.concatenate([np.geomspace(1e-6, 0.1, 26), np.linspace(0.15, 1, 12)])
_OFFSETS = np.concatenate([-_STRIDES[::-1], [0], _STRIDES])
_MOST_MULTIPLICATIONS = 4e9
_FOOT = 0.01  # of a peak's height
_NARROW = 0.3  # of the domain's width


@dataclass(frozen=True)
class View:
    """The part from `low` to `high` of the line or plane along `axes` through the point `through`."""

    axes: tuple[int, ...]
    low: np.ndarray
    high: np.ndarray
    through: np.ndarray
    to_scale: bool
    note: str = ""  # tells it from the other views
    swept: int | None = None  # the time or parameter whose value is in the note

    @property
    def shape(self) -> float:
        """Height over width on paper."""
        extents = self.high - self.low
        return float(extents[1] / extents[0]) if self.to_scale else 1.0

    def grid(self, count: int) -> np.ndarray:
        """(count, [count,] inputs): the centres of pixels, or a line with its ends, where a thin layer may be."""
        inset = (self.high - self.low) / (2 * count) if len(self.axes) == 2 else 0
        ticks = np.linspace(self.low + inset, self.high - inset, count)
        points = np.tile(self.through, (count,) * len(self.axes) + (1,))
        points[..., self.axes] = np.stack(np.meshgrid(*ticks.T), -1)
        return points


def choose_views(solution: "Result", most: int) -> list[View]:
    """The first one spans the domain, and all have the same axes."""
    problem = solution.problem
    low, high = map(np.array, input_bounds(problem))
    affordable = affordable_points(solution)
    candidates = min(_CANDIDATES, affordable // 4 + 1)
    # A row for each axis that is searched: all of them, unless the network or the dimension is huge.
    searched = min(len(low), max(2, affordable // ((_SWEEPS + 1) * len(_OFFSETS))))
    directions = np.eye(searched, len(low)) * (high - low)
    spread = _spread_points(problem)[:candidates]
    height = _height_above_background(_leading_field(solution), spread)
    samples = solution.samples[:candidates].cpu().double().numpy()
    centres = [(low + high) / 2, *([np.median(samples, 0)] if len(samples) else [])]
    peak = _highest(height, np.vstack([*centres, samples, spread]))
    for _ in range(_SWEEPS):
        peak = _climbed(height, peak, directions)
    profiles = _profiles(height, peak, directions)

    axes = _liveliest_axes(problem, profiles)
    through = _off_the_boundary(height, peak, (low + high) / 2, _hidden_axes_without_a_peak(problem, profiles, axes))
    shown = list(axes)
    whole = View(axes, low[shown], high[shown], through, _fits_to_scale(problem, axes, high - low))
    views, zooms = [whole], _zoomed(whole, profiles)
    if (swept := _swept_axis(problem, profiles, axes)) is not None:
        views = [_held_at(problem, whole, swept, value) for value in np.linspace(low[swept], high[swept], 3)[-most:]]
        zooms = [_held_at(problem, zoom, swept, peak[swept]) for zoom in zooms]
    return [*views, *zooms][:most]


def affordable_points(solution: "Result") -> int:
    """At how many points the solution can be evaluated in a fraction of a second."""
    weights = sum(tensor.numel() for tensor in solution.ansatz.tensors().values())
    return int(_MOST_MULTIPLICATIONS / (weights + 1000 * len(solution.problem.inputs)))


def describe_slice(problem: Problem, view: View) -> str:
    """The coordinates and parameters that the view holds fixed, but for the one in its note."""
    low, high = input_bounds(problem)
    decimals = 3 - np.floor(np.log10(np.subtract(high, low))).astype(int)
    fixed = [
        f"{symbol.name} = {round(view.through[axis], decimals[axis]) + 0.0:g}"
        for axis, symbol in enumerate(problem.inputs)
        if axis not in view.axes and axis != view.swept
    ]
    return ", ".join(fixed if len(fixed) <= 10 else [*fixed[:8], "…", fixed[-1]])


def _spread_points(problem: Problem) -> np.ndarray:
    region = region_of(problem, Inside(), lambda expressions: lambda points, normals: ())
    placed = region.place(np.random.default_rng(0).random((_CANDIDATES, region.cube_dimension)))
    return placed.points[placed.accepted]


def _leading_field(solution: "Result") -> _Field:
    """An exact field if there is one, so that a peak that the solver missed is still shown."""
    problem = solution.problem
    name = next((name for name in problem.unknowns if name in problem.exact), None)
    if name is None:
        return lambda points: solution(points).reshape(len(points), len(problem.unknowns))[:, 0]
    exact_at = lower_exact(problem)
    return lambda points: np.where(in_domain(problem, points), exact_at(torch.from_numpy(points))[name].numpy(), np.nan)


def _height_above_background(field: _Field, spread: np.ndarray) -> _Field:
    """-1 where the field has no value."""
    values = field(spread)
    background = np.median(values[np.isfinite(values)]) if np.isfinite(values).any() else 0.0
    return lambda points: np.nan_to_num(np.abs(field(points) - background), nan=-1, posinf=-1)


def _highest(height: _Field, points: np.ndarray) -> np.ndarray:
    return points[height(points).argmax()]


def _profiles(height: _Field, point: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Heights (axis, offset) on the lines through the point."""
    lines = point + _OFFSETS[:, None] * directions[:, None]
    return height(lines.reshape(-1, len(point))).reshape(len(directions), -1)


def _climbed(height: _Field, point: np.ndarray, directions: np.ndarray) -> np.ndarray:
    profiles = _profiles(height, point, directions)
    gains = profiles.max(1) > profiles[:, len(_STRIDES)]
    moves = directions * (_OFFSETS[profiles.argmax(1)] * gains)[:, None]
    # Moving along all axes at once is right for a round peak, and overshoots on a tilted one.
    return _highest(height, point + np.vstack([0 * point, moves.sum(0), moves.sum(0) / 2, moves]))


def _liveliest_axes(problem: Problem, profiles: np.ndarray) -> tuple[int, ...]:
    in_space_and_time = len(problem.inputs) - len(problem.parameters)
    if len(problem.inputs) <= 2 or in_space_and_time == 2:
        return tuple(range(len(problem.inputs)))[:2]
    drops = _drops(profiles)
    if in_space_and_time == 1:  # a parameter takes the second axis
        return 0, 1 + int(drops[1:].argmax())
    drops = drops[: len(problem.space)]
    # Of the axes along which much happens, the first ones, so that a round peak is shown in x1 and x2.
    return tuple(sorted(np.argsort(-np.minimum(drops, drops.max() / 2), kind="stable")[:2].tolist()))


def _drops(profiles: np.ndarray) -> np.ndarray:
    """How much happens along each axis."""
    return profiles.max(1) - np.where(profiles < 0, profiles.max(), profiles).min(1)


def _swept_axis(problem: Problem, profiles: np.ndarray, axes: tuple[int, ...]) -> int | None:
    """The input that is shown at three values: time, or else the liveliest parameter unless one is an axis."""
    first_parameter = len(problem.inputs) - len(problem.parameters)
    if problem.time is not None and len(problem.space) not in axes:
        return len(problem.space)
    drops = _drops(profiles)[first_parameter:]
    return first_parameter + int(drops.argmax()) if len(drops) and max(axes) < first_parameter else None


def _hidden_axes_without_a_peak(problem: Problem, profiles: np.ndarray, axes: tuple[int, ...]) -> list[int]:
    lower = (profiles >= 0) & (profiles < 0.9 * profiles[:, [len(_STRIDES)]])
    peaked = lower[:, _OFFSETS < 0].any(1) & lower[:, _OFFSETS > 0].any(1)
    return [axis for axis in np.flatnonzero(~peaked[: len(problem.space)]).tolist() if axis not in axes]


def _off_the_boundary(height: _Field, peak: np.ndarray, centre: np.ndarray, axes: list[int]) -> np.ndarray:
    """Towards the centre while the field stays tall, for a slice along the boundary would show only its data."""
    shares = np.array([0.5, 0.2, 0.05, 0.01, 0])
    points = np.tile(peak, (len(shares), 1))
    points[:, axes] += shares[:, None] * (centre - peak)[axes]
    heights = height(points)
    return points[(heights >= 0.3 * heights[-1]).argmax()]


def _fits_to_scale(problem: Problem, axes: tuple[int, ...], extents: np.ndarray) -> bool:
    return len(problem.space) > 1 and 1 / 5 <= extents[axes[1]] / extents[axes[0]] <= 2


def _held_at(problem: Problem, view: View, axis: int, value: float) -> View:
    note = f"{problem.inputs[axis]} = {value:.3g}, {view.note}".removesuffix(", ")
    through = view.through.copy()
    through[axis] = value
    return replace(view, through=through, note=note, swept=axis)


def _zoomed(whole: View, profiles: np.ndarray) -> list[View]:
    """Out to the foot of the peak, if that is a small part of the domain."""
    reaches = np.array([_reach(profiles[axis]) for axis in whole.axes])
    if 2 * reaches.min() > _NARROW:
        return []
    extents = whole.high - whole.low
    widths = np.minimum(2.4 * reaches, 1) * extents
    if round_peak := whole.to_scale and widths.max() < min(3 * widths.min(), extents.min()):
        widths[:] = widths.max()
    low = np.clip(whole.through[list(whole.axes)] - widths / 2, whole.low, whole.high - widths)
    return [replace(whole, low=low, high=low + widths, to_scale=round_peak, note="zoom")]


def _reach(profile: np.ndarray) -> float:
    """How far the peak extends to either side, in widths of the domain."""
    top = profile[len(_STRIDES)]
    sides = [profile[_OFFSETS > 0], profile[_OFFSETS < 0][::-1]]
    # A field that merely passes through its background value has no foot there: it must stay low.
    feet = [(side >= 0) & (side < _FOOT * top) for side in sides]
    strides = [_STRIDES[flat.argmax()] for foot in feet if (flat := foot[:-1] & foot[1:]).any()]
    return max(strides, default=1.0)

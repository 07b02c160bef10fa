"""Points of the domain at which to test formulas, including the narrow places that chance would miss."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import sympy

from pdedsl.language.symbolic.algebra import parts_of, symbols_in
from pdedsl.language.symbolic.numeric import Values, columns_of, compiler
from pdedsl.language.symbolic.switches import shortfall
from pdedsl.language.syntax.diagnostics import PastLimit
from pdedsl.problem import AtTime, Inside, Place, Problem
from pdedsl.problem.geometry import Placement, Region, sample
from pdedsl.problem.geometry.region import concatenate
from pdedsl.problem.regions import in_domain, input_bounds, region_of

_UNIFORM = 384
_CLOUD = 128
_CROSSINGS = 192
_FULL_FEATURES = 12  # with more, they share the points of this many
_LEAST_SHARE = 1 / 8
_MOST_FEATURES = 500
_DESCENT_STEPS = 6
_ZOOM_STEPS = 8
_FRONTS = (sympy.tanh, sympy.sech, sympy.cosh, sympy.erf, sympy.erfc, sympy.atan)


class Probes:
    """Every choice is seeded, so a model always gets the same messages."""

    def __init__(self, frame: Problem) -> None:
        self.frame = frame
        self._low, self._high = map(np.array, input_bounds(frame))
        self._extent = self._high - self._low
        self._time = len(frame.space)  # its axis, if there is time
        self._clouds: dict[tuple[sympy.Expr, float | None], np.ndarray] = {}
        self._pairs: dict[tuple[sympy.Expr, ...], tuple[np.ndarray, np.ndarray]] = {}

    def on(self, place: Place, count: int = _UNIFORM, patience: float = 1.0) -> Placement:
        return sample(region_of(self.frame, place, compiler(self.frame)), count, np.random.default_rng(0), patience)

    @cached_property
    def uniform(self) -> np.ndarray:
        return self.on(Inside()).points

    def at(self, points: np.ndarray, normals: np.ndarray | None = None) -> Values:
        return Values(columns_of(self.frame, points, normals))

    def revealing(self, *expressions: sympy.Expr, time: float | None = None) -> np.ndarray:
        """Uniform points, and more around each peak, front and region of the expressions; all at `time` if given."""
        features = self._features(expressions)[:_MOST_FEATURES]
        clouds = (self._around_least(feature, time)[:: _stride(features)] for feature in features)
        points = np.concatenate([self.uniform, *clouds])
        if time is not None:
            points[:, self._time] = time
        return points

    def revealing_on(self, place: Place, *expressions: sympy.Expr) -> tuple[np.ndarray, np.ndarray | None]:
        """The same for any place, with the normals if it has them."""
        if isinstance(place, Inside | AtTime):
            return self.revealing(*expressions, time=place.time if isinstance(place, AtTime) else None), None
        region = region_of(self.frame, place, compiler(self.frame))
        features = self._features(expressions)[:_MOST_FEATURES] if region.cube_dimension else []
        zooms = (each for feature in features for each in self._zoom(region, feature))
        found = concatenate([self.on(place), *(each.rows(slice(None, None, _stride(features))) for each in zooms)])
        return found.points, found.normals

    def require_all_revealed(self, *expressions: sympy.Expr) -> None:
        """For a check that has found nothing, which proves little if it did not look everywhere."""
        if (count := len(self._features(expressions))) > _MOST_FEATURES:
            raise PastLimit(f"only {_MOST_FEATURES} of {count:,} possible peaks, fronts and regions were searched")

    def nudged(self, place: Place, points: np.ndarray, normals: np.ndarray | None) -> np.ndarray:
        """The points moved a hair's breadth into the domain."""
        inward = np.zeros_like(points)
        if normals is not None:
            inward[:, : len(self.frame.space)] = -normals[:, : len(self.frame.space)]
        elif isinstance(place, AtTime):
            inward[:, self._time] = 1 if place.time == self._low[self._time] else -1
        return points + 1e-11 * self._extent * inward

    def _features(self, expressions: Sequence[sympy.Expr]) -> list[sympy.Expr]:
        return list(dict.fromkeys(filter(self.is_fixed, _objectives(expressions))))

    def _zoom(self, region: Region, objective: sympy.Expr) -> Iterator[Placement]:
        """Ever closer samples of a surface, around where the objective is least."""
        rng = np.random.default_rng(0)
        centre = np.full(region.cube_dimension, 0.5)
        for reach in 0.5 * 0.25 ** np.arange(_ZOOM_STEPS):
            cube = np.vstack([centre, centre + reach * rng.uniform(-1, 1, (_CLOUD // 2, len(centre)))])
            cube = np.clip(cube, 1e-9, 1 - 1e-9)
            placed = region.place(cube)
            values = np.nan_to_num(self.at(placed.points)(objective), nan=np.inf)
            centre = cube[np.argmin(np.where(placed.accepted, values, np.inf))]
            yield placed.rows(placed.accepted)

    def is_fixed(self, expression: sympy.Expr) -> bool:
        """Whether it varies with the inputs and with nothing else."""
        return frozenset() < symbols_in(expression) <= set(self.frame.inputs)

    def crosses(self, level: sympy.Expr) -> bool:
        return len(self._crossings(level)[0]) > 0

    def jumps(self, expression: sympy.Expr, level: sympy.Expr, tolerance: float = 1e-7) -> bool:
        """Whether the value differs on the two sides of `level = 0`. Unknowns take arbitrary values."""
        centres, steps = self._crossings(level, *dict.fromkeys(filter(self.is_fixed, _regions([expression]))))
        if not len(centres):
            return not self.is_fixed(level)
        varied = self._variables(level)
        others = sorted(symbols_in(expression) - set(varied), key=str)
        held = dict(zip(others, np.random.default_rng(0).uniform(0.5, 1.5, (len(others), len(centres))), strict=True))
        near, far = (
            [Values(held | dict(zip(varied, (centres + side * steps).T, strict=True))) for side in (-reach, reach)]
            for reach in (1, 1000)
        )
        with np.errstate(all="ignore"):
            gap, wider_gap = (abs(above(expression) - below(expression)) for below, above in (near, far))
            floor = sum(tolerance * abs(side(expression)) + side.noise(expression) for side in far)
            # The gap of a continuous function shrinks with the distance.
            return bool(np.any((gap > wider_gap / 2) & (gap > floor)))

    def _variables(self, level: sympy.Expr) -> list[sympy.Symbol]:
        return [*self.frame.inputs, *sorted(symbols_in(level) - set(self.frame.inputs), key=str)]

    def _crossings(self, level: sympy.Expr, *regions: sympy.Expr) -> tuple[np.ndarray, np.ndarray]:
        """Points on `level = 0`, and for each a step just long enough to leave it."""
        if (level, *regions) not in self._pairs:
            self._pairs[level, *regions] = self._bisected(level, regions)
        return self._pairs[level, *regions]

    def _bisected(self, level: sympy.Expr, regions: tuple[sympy.Expr, ...]) -> tuple[np.ndarray, np.ndarray]:
        rng, variables, inputs = np.random.default_rng(0), self._variables(level), len(self._extent)

        def value(points: np.ndarray) -> np.ndarray:
            return Values(dict(zip(variables, points.T, strict=True)))(level)

        extremes = (level, -level) if self.is_fixed(level) else ()
        groups = [np.concatenate([self.uniform, *map(self._around_least, extremes)]), *map(self._around_least, regions)]
        starts = []
        for group, count in zip(groups, [_CROSSINGS, *[_CROSSINGS // _stride(regions)] * len(regions)], strict=True):
            size = (len(group), len(variables) - inputs)
            points = np.hstack([group, rng.choice([-1, 1], size) * 10 ** rng.uniform(-2, 4, size)])
            heights = value(points)
            sides = points[heights < 0], points[heights > 0]
            if all(map(len, sides)):
                starts.append([rng.choice(side, count) for side in sides])
        if not starts:
            return np.empty((0, len(variables))), np.empty((0, len(variables)))
        below, above = np.concatenate(starts, axis=1)
        steps = above - below
        if self.is_fixed(level):
            steps /= abs(steps / self._extent).max(axis=1, keepdims=True)
        for _ in range(56):
            middle = (below + above) / 2
            negative = (value(middle) < 0)[:, None]
            below, above = np.where(negative, middle, below), np.where(negative, above, middle)
        steps *= 1e-12 * max(1, np.max(np.maximum(abs(self._low), abs(self._high)) / self._extent) / 10)
        inside = self._within((below - 1e3 * steps)[:, :inputs]) & self._within((below + 1e3 * steps)[:, :inputs])
        return below[inside], steps[inside]

    def _within(self, points: np.ndarray) -> np.ndarray:
        shape = self.frame.shape
        return in_domain(self.frame, points) & (shape is None or shape.encloses(points[:, : shape.dimension]))

    def _around_least(self, objective: sympy.Expr, time: float | None = None) -> np.ndarray:
        """Points at every distance from where the objective is least."""
        if (objective, time) not in self._clouds:
            rng = np.random.default_rng(0)
            radii = np.geomspace(1e-7, 0.3, _CLOUD)[:, None] * self._extent / np.sqrt(len(self._extent))
            cloud = self._least(objective, time) + radii * rng.standard_normal(radii.shape)
            # Reflect into the bounding box: a layer at a wall or in a corner would lose most of its points.
            cloud = self._high - abs(self._extent - abs(cloud - self._low))
            self._clouds[objective, time] = cloud[self._within(cloud)]
        return self._clouds[objective, time]

    def _least(self, objective: sympy.Expr, time: float | None) -> np.ndarray:
        low, high = self._low.copy(), self._high.copy()
        if time is not None:
            low[self._time] = high[self._time] = time

        def best(candidates: np.ndarray) -> np.ndarray:
            candidates = np.clip(candidates, low, high)
            return candidates[np.argmin(np.nan_to_num(self.at(candidates)(objective), nan=np.inf))]

        point = best(self.uniform)
        lengths = np.append(0, 2.0 ** np.arange(-14, 3, 0.5))[:, None]
        axes = np.eye(len(point))[[symbol in symbols_in(objective) for symbol in self.frame.inputs]] * self._extent
        for step in np.geomspace(1e-3, 1e-7, _DESCENT_STEPS):
            offsets = step * axes
            values = self.at(np.vstack([point, point + offsets, point - offsets]))(objective)
            with np.errstate(all="ignore"):
                ahead, behind = values[1:].reshape(2, -1) - values[0]
                slope = np.nan_to_num(ahead - behind, posinf=0, neginf=0)
                newton = np.clip(-step * slope / (2 * abs(ahead + behind)), -1, 1)
                directions = np.nan_to_num([newton, -slope / abs(slope).max()]) @ axes
            point = best(point + np.vstack([lengths * direction for direction in directions]))
        return point


def _stride(features: Sequence[sympy.Expr]) -> int:
    """Many features make a long formula too, so with all their points the work would grow as their square."""
    return int(np.clip(np.ceil(len(features) / _FULL_FEATURES), 1, 1 / _LEAST_SHARE))


def _objectives(expressions: Sequence[sympy.Expr]) -> Iterator[sympy.Expr]:
    """Objectives that are least where an expression may change fast, and smooth enough to descend."""
    for part in parts_of(*expressions):
        if isinstance(part, sympy.exp):
            yield -part.args[0]
            yield part.args[0] ** 2
        elif isinstance(part, _FRONTS) or (part.is_Pow and part.exp.is_Number and part.exp < 0):
            yield part.args[0] ** 2
        elif isinstance(part, sympy.Min | sympy.Max) and len(part.args) == 2:
            yield from (part.args[0] - part.args[1], part.args[1] - part.args[0])
    yield from _regions(expressions)


def _regions(expressions: Sequence[sympy.Expr]) -> Iterator[sympy.Expr]:
    for part in parts_of(*expressions):
        if isinstance(part, sympy.Piecewise):
            for _, test in part.args[:-1]:
                yield from (shortfall(test, True), shortfall(test, False))

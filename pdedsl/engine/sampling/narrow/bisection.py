"""Locates narrow sources, coefficients and conditions by branch and bound on interval bounds.

A box of the region's unit cube is cut in two for as long as the bounds of some subformula on it are wide, against the
range of the values seen so far. So the boxes close in on every peak and step, even if no point has seen a trace of it.
Where there are too many, as along a curve, Russian roulette keeps some, each of which then stands for several.

Hansen and Walster, Global Optimization Using Interval Analysis, 2004.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp

from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.narrow.pursuit import NARROWNESS, Level, Pursuit
from pdedsl.engine.sampling.narrow.subdivision import Subdivision
from pdedsl.engine.terms import Bounding, Subformula
from pdedsl.problem.geometry import Region
from pdedsl.problem.geometry.region import Boxes, inside_unit

_NODE = "low", "high", "axes", "cuts", "children"


@dataclass(frozen=True)
class _Bisection:
    """Where boxes are cut, and how many are kept."""

    cut: float = 0.4817  # not the middle, where peaks and steps tend to sit
    boxes_a_level: int = 4096  # shared among the subformulas, or among the dimensions if those are more
    least_boxes: int = 32  # for one subformula, at one level
    most_boxes: int = 512
    nearest: int = 4  # boxes that the roulette spares, where a function's argument is smallest
    first_points: int = 256  # uniform, for a first idea of each range
    spots: int = 32  # boxes of a feature, beside which other terms get points
    # Beyond that many axes, a level measures only this many again: those that changed most when last measured.
    many_axes: int = 128
    axes_a_level: int = 8


_BISECTION = _Bisection()


class Located(NamedTuple):
    subdivisions: tuple[Subdivision, ...]  # one, or none if nothing is narrow
    spots: list["Spot"]
    unresolved: float  # the most of any datum's mass that can lie in features finer than the arithmetic


class Spot(NamedTuple):
    """Boxes of the inputs, about as large as the feature that they hold."""

    boxes: Boxes
    level: int


def locate(
    region: Region, parts: Sequence[Subformula], data: Sequence[Bounding], beside: Sequence[Spot], random: Random
) -> Located:
    """`beside` are features of other terms, next to which the region is to get points too."""
    if not region.cube_dimension or not (parts or beside):
        return Located((), [], 0.0)
    forest = _Forest(region, random)
    pursuits = [Pursuit(part) for part in parts if not part.factors]
    pursuits += [Pursuit(_touching(spot.boxes), 2 * spot.level + NARROWNESS.levels_past_sight) for spot in beside]
    forest.grow(pursuits)
    # Where narrow factors cross, their product is narrower still.
    narrow = {pursuit.part for pursuit in pursuits if pursuit.narrow}
    products = [Pursuit(part) for part in parts if sum(not narrow.isdisjoint(each) for each in part.factors) > 1]
    forest.grow(products)
    return forest.located(pursuits + products, data)


def _touching(boxes: Boxes) -> Subformula:
    def bounds(low: np.ndarray, high: np.ndarray) -> Boxes:
        slack = 1e-3 * (high - low)[:, None]  # a region's boxes stop just short of its boundary
        touches = ((low[:, None] - slack <= boxes[1]) & (high[:, None] + slack >= boxes[0])).all(2).any(1)
        return np.zeros(len(low)), 1.0 * touches

    return Subformula(tuple(range(boxes[0].shape[1])), bounds)


class _Forest:
    """A tree for each set of inputs that subformulas read."""

    def __init__(self, region: Region, random: Random) -> None:
        self._region, self._random, self._rng = region, random, np.random.default_rng(random.fresh_seed())
        self._finest = max(1e-12, 32 * torch.finfo(random.dtype).eps)
        self._seams = {axis: seams for axis in range(region.cube_dimension) if len(seams := region.seams(axis))}
        placed = region.place(inside_unit(self._rng.random((_BISECTION.first_points, region.cube_dimension))))
        self._first_points, self._extent = placed.points[placed.accepted], np.ptp(placed.points, axis=0)
        self._roots: list[int] = []
        self._count = 0
        self._columns: defaultdict[str, list[np.ndarray]] = defaultdict(list)  # of the nodes, a level at a time

    def grow(self, pursuits: Sequence[Pursuit]) -> None:
        groups = defaultdict(list)
        for pursuit in pursuits:
            pursuit.see(self._first_points)
            pursuit.first_range = pursuit.range
            groups[pursuit.part.axes].append(pursuit)
        share = _BISECTION.boxes_a_level // max(len(pursuits), self._region.cube_dimension)
        most = max(_BISECTION.least_boxes, min(_BISECTION.most_boxes, share))
        for axes, group in groups.items():
            self._grow_tree(list(axes), group, most)

    def _grow_tree(self, read: list[int], pursuits: list[Pursuit], most: int) -> None:
        low, high = np.zeros((1, self._region.cube_dimension)), np.ones((1, self._region.cube_dimension))
        # For each pursuit, its boxes among the newest, and how many each stands for.
        held = [(pursuit, np.zeros(1, int), np.zeros(1)) for pursuit in pursuits]
        self._roots.append(self._count)
        change = np.full(self._region.cube_dimension, math.inf)
        while len(low):
            change = self._changes(low, high, read, change)
            axes, cuts, goes_on = self._cuts(low, high, change)
            parents, low, high, each = (low, high), low.repeat(2, 0), high.repeat(2, 0), np.arange(len(low))
            high[2 * each, axes] = low[2 * each + 1, axes] = cuts
            kept = self._wide_halves(low, high, held if goes_on else [], most)
            used = np.unique(np.concatenate([each[:0], *(level.nodes for _, level in kept)]))
            children = np.full(len(low), -1)
            self._count += len(each)
            children[used] = self._count + np.arange(len(used))
            for name, column in zip(_NODE, (*parents, axes, cuts, children.reshape(-1, 2)), strict=True):
                self._columns[name].append(column)
            for pursuit, level in kept:
                pursuit.note(level._replace(nodes=children[level.nodes]))
            low, high = low[used], high[used]
            held = [
                (pursuit, np.searchsorted(used, level.nodes), level.log_counts)
                for pursuit, level in kept
                if pursuit.goes_on
            ]

    def _changes(self, low: np.ndarray, high: np.ndarray, read: list[int], before: np.ndarray) -> np.ndarray:
        """Of the inputs that are read, along each axis of the boxes. To measure all costs the dimension's square."""
        count, change = len(before), before.copy()
        is_lazy = count > _BISECTION.many_axes and np.isfinite(before).all()
        axes = np.argsort(-before, kind="stable")[: _BISECTION.axes_a_level] if is_lazy else np.arange(count)
        some, along = self._rng.integers(len(low), size=4), axes[:, None] == np.arange(count)
        middle = (low + high)[some, None] / 2
        ends = [np.where(along, inside_unit(end[some, None]), middle).reshape(-1, count) for end in (low, high)]
        first, last = (self._region.place(0.99 * a + 0.01 * b).points[:, read] for a, b in (ends, ends[::-1]))
        change[axes] = (abs(last - first) / (self._extent[read] + 1e-300)).max(1).reshape(len(some), -1).sum(0)
        return change * ((high - low).min(0) > self._finest)

    def _cuts(self, low: np.ndarray, high: np.ndarray, change: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        """At a seam if there is one, and otherwise along the axis of the most change."""
        axes = np.full(len(low), change.argmax())
        cuts, at_seams = (low + _BISECTION.cut * (high - low))[:, axes[0]], False
        for axis, seams in self._seams.items():
            start, stop = np.searchsorted(seams, low[:, axis], "right"), np.searchsorted(seams, high[:, axis])
            crossing = start < stop
            axes[crossing], cuts[crossing] = axis, seams[((start + stop) // 2)[crossing]]
            at_seams |= bool(crossing.any())
        return axes, cuts, at_seams or bool(change.any())

    def _wide_halves(
        self, low: np.ndarray, high: np.ndarray, held: list[tuple[Pursuit, np.ndarray, np.ndarray]], most: int
    ) -> list[tuple[Pursuit, Level]]:
        crossing = np.zeros(len(low), bool)
        for axis, seams in self._seams.items():
            crossing |= np.searchsorted(seams, low[:, axis], "right") < np.searchsorted(seams, high[:, axis])
        least, greatest = self._region.enclose(low, high)
        centres, log_volumes, kept = self._region.place((low + high) / 2), np.log(high - low).sum(1), []
        for pursuit, parents, log_counts in held:
            rows, part = (2 * parents[:, None] + [0, 1]).ravel(), pursuit.part
            pursuit.see(centres.points[rows[centres.accepted[rows]]])
            widths = np.where(crossing[rows], math.inf, _widths(part.bounds, least[rows], greatest[rows]))
            level = Level(rows, widths, log_volumes[rows], log_counts.repeat(2)).rows(
                widths > NARROWNESS.wide * pursuit.range
            )
            if len(level.nodes) > most and not crossing.any():
                level = self._thinned(level, pursuit, centres.points[level.nodes], most)
            kept.append((pursuit, level))
        return kept

    def _thinned(self, level: Level, pursuit: Pursuit, centres: np.ndarray, most: int) -> Level:
        appeal = np.log(np.minimum(level.widths, max(pursuit.range, 1))) + level.log_counts
        log_chances = np.minimum(0, appeal - logsumexp(appeal) + math.log(most))
        if argument := pursuit.part.argument:
            # Bounds may be too wide everywhere. A function's features are mostly where its argument is small.
            log_chances[abs(argument(centres, centres)[0]).argsort()[: _BISECTION.nearest]] = 0
        level = level._replace(log_counts=level.log_counts - log_chances)
        return level.rows(self._rng.random(len(log_chances)) < np.exp(log_chances))

    def located(self, pursuits: Sequence[Pursuit], data: Sequence[Bounding]) -> Located:
        """Each subformula gets as many points, and so does each of its narrow levels."""
        low, high, axes, cuts, children = (np.concatenate(self._columns[name]) for name in _NODE)
        shares, log_densities, spots, unresolved = np.zeros(len(low)), np.full((2, len(low)), -math.inf), [], [0.0]
        for pursuit in pursuits:
            inside = (each.rows(self._meets_the_set(low[each.nodes], high[each.nodes])) for each in pursuit.narrow)
            if not (narrow := [level for level in inside if len(level.nodes)]):
                continue
            for nodes, _, log_volumes, log_counts in narrow:
                shares[nodes] += (share := 1 / (len(nodes) * len(narrow)))
                own = math.log(share) - log_volumes
                log_densities[:, nodes] = np.logaddexp(log_densities[:, nodes], [own, own - log_counts])
            level = pursuit.levels[-1 if pursuit.sighted is None else pursuit.sighted]
            if not len(level.nodes) or level.log_volume > NARROWNESS.log_volume:
                continue
            boxes = self._region.enclose(low[level.nodes], high[level.nodes])
            if pursuit.sighted is not None:
                widest = level.widths.argsort()[-_BISECTION.spots :]
                spots.append(Spot((boxes[0][widest], boxes[1][widest]), pursuit.sighted))
            elif pursuit.is_out_of_sight and self._meets_the_set(low[level.nodes], high[level.nodes]).any():
                unresolved += (self._share_of_mass(datum, boxes, level) for datum in data)
        if not (drawn := shares > 0).any():
            return Located((), [], max(unresolved))
        columns = (
            axes,
            cuts,
            children,
            *(log_densities - math.log(shares.sum())),
            low[drawn],
            high[drawn],
            shares[drawn],
        )
        tensors = (torch.from_numpy(column).to(self._random.device) for column in columns)
        return Located((Subdivision(self._roots, *tensors),), spots, max(unresolved))

    def _meets_the_set(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        cube = (low + (high - low) * self._rng.random((4, *low.shape))).reshape(-1, low.shape[1])
        return self._region.place(inside_unit(cube)).accepted.reshape(4, -1).any(0)

    def _share_of_mass(self, datum: Bounding, boxes: Boxes, level: Level) -> float:
        """The bounds at a pole say nothing of its mass, which the points that close in on it measure."""
        hidden = np.nan_to_num(_widths(datum, *boxes), posinf=0) @ np.exp(level.log_volumes + level.log_counts)
        seen = (
            np.nan_to_num(abs(datum(self._first_points, self._first_points)[0]), posinf=0).sum()
            / _BISECTION.first_points
        )
        return float(hidden / (hidden + seen)) if hidden else 0.0


def _widths(bounds: Bounding, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    least, most = bounds(low, high)
    with np.errstate(all="ignore"):  # NaN, where a formula overflows throughout, is not wide
        return most - least

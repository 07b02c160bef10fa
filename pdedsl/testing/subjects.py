"""What is put to the test: a term as the front end stated it, beside its generated code, and points on its set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from hypothesis import strategies as st
from torch import Tensor

from pdedsl import engine
from pdedsl.engine import Draw, Points, Proposal, Random, locate, points_at
from pdedsl.lowering import lower
from pdedsl.lowering.subformulas import subformulas
from pdedsl.problem import Partial, Problem, Term
from pdedsl.problem.geometry import Box, Interior, Region
from pdedsl.problem.geometry.region import Placement, concatenate
from pdedsl.problem.regions import input_bounds
from pdedsl.testing.reference import EPSILON

SEEDS = st.integers(0, 2**16)

_MOST_POINTS = 16
# Nested autograd holds a copy of every point for every partial.
_MOST_ENTRIES = 100_000
_MOST_MEANS = 2  # each has thousands of nodes
_FEATURE_POINTS, _LEAST_SIDE = 12, 1e-6
_POINTS_FOR_VOLUME = 50_000


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """Points of a term's set, (point, input), with the normals of a surface and the measured values of a table."""

    points: Tensor
    normals: Tensor | None
    measured: Tensor | None = None

    def rows(self, selection: slice | Tensor) -> "Sample":
        columns = (None if column is None else column[selection] for column in (self.normals, self.measured))
        return Sample(self.points[selection], *columns)

    def __repr__(self) -> str:
        return f"<{len(self.points)} points>"


@dataclass(frozen=True, eq=False, repr=False)
class Subject:
    problem: Problem
    stated: Term
    system: engine.System
    generated: engine.Term

    def __repr__(self) -> str:
        return f"<{self.label}>"

    @property
    def label(self) -> str:
        return self.generated.label + (" (across its interface)" if len(self.generated.sites) > 1 else "")

    @cached_property
    def partials(self) -> list[Partial]:
        return list(self.stated.partials.values())

    @cached_property
    def is_nowhere(self) -> bool:
        """As for a `rest` that the other conditions leave nothing for."""
        return not len(uniform_draw(self.generated.region, 1, 0).points)

    def sample(self, seed: int) -> Sample:
        """Uniform points, and then points on the slopes of any narrow peaks in the data."""
        if self.generated.measured:
            table = uniform_draw(self.generated.region, 1, seed)  # which gives every row
            shuffled = double_random(seed).uniform(len(table.points)).argsort()
            return Sample(table.points, None, table.measured).rows(shuffled[:_MOST_POINTS])
        sample = self._sample_of(self.generated.region, self._peak_paths, seed)
        return sample.rows(slice(_MOST_MEANS)) if self.generated.rules else sample

    @cached_property
    def volume(self) -> tuple[float, float]:
        """The measure of the domain in space, found without the term's rule, and a bound on its error."""
        if isinstance(shape := self.problem.shape, Box):
            volume = math.prod(high - low for low, high in zip(*shape.bounds, strict=True))
            return volume, EPSILON * volume
        assert shape is not None
        region = Interior(shape)
        draw = uniform_draw(region, _POINTS_FOR_VOLUME, 0)
        volume, count = math.exp(region.log_cover) * draw.acceptance, len(draw.points)
        # Even if no point was rejected, there may be a hole that all of them missed.
        return volume, 8 * volume * math.sqrt((1 - draw.acceptance + 4 / count) / count)

    def sample_of_domain(self) -> Tensor:
        """Points of the whole domain, among them the tops of the exact solution's peaks."""
        domain, parts = self.system.domain, subformulas(list(self.problem.exact.values()), self.problem.inputs)
        return self._sample_of(domain, _on_narrow_features(domain, parts), 0).points

    def _sample_of(self, region: Region, paths: Sequence[Placement], seed: int) -> Sample:
        count = max(2, min(_MOST_POINTS, _MOST_ENTRIES // (len(self.partials) * len(self.problem.inputs))))
        uniform = region.place(uniform_draw(region, count, seed).cube[:count])
        placed = concatenate([uniform, *(path.rows(slice(-count, None)) for path in paths)])
        return Sample(placed.points, placed.normals)

    @cached_property
    def _peak_paths(self) -> list[Placement]:
        return [] if self.generated.rules else _on_narrow_features(self.generated.region, self.generated.subformulas)

    def sites(self, sample: Sample) -> Points:
        """Where the engine reads the fields for these points, with the generated data there."""
        return points_at(self.system, self.generated, sample.points, sample.normals, sample.measured)


def subjects_of(problem: Problem) -> list[Subject]:
    """Lowers the problem, and gives a subject for each equation, condition, interface and column of data."""
    system = lower(problem).system
    pairs = zip(problem.terms, system.terms, strict=True)
    return [Subject(problem, stated, system, generated) for stated, generated in pairs]


def points_on(subject: Subject) -> st.SearchStrategy[Sample]:
    return SEEDS.map(subject.sample)


def double_random(seed: int) -> Random:
    return Random(seed, torch.device("cpu"), torch.float64)


def uniform_draw(region: Region, count: int, seed: int) -> Draw:
    return Proposal(region).draw(count, double_random(seed))


def centre_and_radius(problem: Problem) -> tuple[Tensor, Tensor]:
    low, high = torch.tensor(input_bounds(problem), dtype=torch.float64)
    return (low + high) / 2, (high - low) / 2


def unit_rates(problem: Problem, partials: Sequence[Partial]) -> Tensor:
    """The size of each partial for a field of size one that varies across the domain."""
    _, radius = centre_and_radius(problem)
    radii = radius.tolist()
    return radius.new_tensor([1 / math.prod(radii[axis] for axis in axes) for _, axes in partials])


def _on_narrow_features(region: Region, parts: Sequence[engine.Subformula]) -> list[Placement]:
    """Uniform points see only a peak's tail, where its powers underflow."""
    random = double_random(0)
    if not (found := locate(region, parts, (), (), random).subdivisions):
        return []
    (boxes,) = found
    # Not so near to a step that rounding decides the side. The smallest boxes are nearest to the top.
    sides = boxes.high - boxes.low
    usable = (sides.amin(1) > _LEAST_SIDE).nonzero().flatten()
    usable = usable[sides[usable].log().sum(1).argsort(descending=True, stable=True)]
    chosen = usable[torch.linspace(0, len(usable) - 1, min(len(usable), _FEATURE_POINTS)).long()]
    placed = region.place(boxes.low[chosen] + sides[chosen] * random.uniform(*sides[chosen].shape))
    return [placed.rows(placed.accepted)]

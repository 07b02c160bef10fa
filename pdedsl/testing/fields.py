"""Fields to put in place of the unknowns: random waves, and the exact solution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from hypothesis import strategies as st
from torch import Tensor

from pdedsl.problem import Partial, Problem
from pdedsl.testing.reference import EPSILON, Bounded, Reference, nested_partials
from pdedsl.testing.subjects import SEEDS, centre_and_radius, double_random, unit_rates

# A term that is drowned out at one amplitude stands out at another.
AMPLITUDES = (st.integers(-1, 1) | st.integers(-12, 12)).map(lambda exponent: 10.0**exponent)

_SHOWN_AXES = 4


class Wave(NamedTuple):
    """amplitude*sin(phase + rates·inputs)"""

    amplitude: float
    phase: float
    rates: tuple[float, ...]


@dataclass(frozen=True, repr=False)
class SmoothField:
    """For each field a sum of plane waves, whose derivatives of any order are known in closed form.

    The waves of an inferred constant have no rates.
    """

    problem: Problem
    waves: tuple[tuple[Wave, ...], ...]

    def partials(self, points: Tensor, partials: Sequence[Partial]) -> Bounded:
        """(point, partial)"""
        values = points.new_zeros(len(points), len(partials))
        turns = points.new_tensor([len(axes) * math.pi / 2 for _, axes in partials])
        for unknown, waves in enumerate(self.waves):
            for amplitude, phase, rates in waves:
                factors = [(each == unknown) * math.prod(rates[axis] for axis in axes) for each, axes in partials]
                angles = phase + points @ points.new_tensor(rates)
                values += amplitude * points.new_tensor(factors) * torch.sin(angles[:, None] + turns)
        return Bounded(values, EPSILON * values.abs())

    def __repr__(self) -> str:
        sums = (" + ".join(map(self._text, waves)) for waves in self.waves)
        return ", ".join(f"{name} = {text}" for name, text in zip(self.problem.fields, sums, strict=True))

    def _text(self, wave: Wave) -> str:
        if not any(wave.rates):
            return f"{wave.amplitude * math.sin(wave.phase):.9g}"
        parts = [f"{rate:g}*{symbol}" for rate, symbol in zip(wave.rates, self.problem.inputs, strict=True)]
        angle = " + ".join([f"{wave.phase:g}", *abridged(parts)]).replace("+ -", "- ")
        return f"sin({angle})" if wave.amplitude == 1 else f"{wave.amplitude:g}*sin({angle})"


def abridged(parts: list[str]) -> list[str]:
    return parts if len(parts) <= _SHOWN_AXES else [*parts[: _SHOWN_AXES - 1], "...", parts[-1]]


def smooth_fields(problem: Problem) -> st.SearchStrategy[SmoothField]:
    """Waves about as long as the domain, of any amplitude. They shrink to one wave of amplitude one."""
    _, radius = centre_and_radius(problem)

    def wave(amplitude: float, phase: int, seed: int) -> Wave:
        # Even the simplest wave has a different rate along each axis, so no two derivatives agree by accident.
        rates = double_random(seed).normal(len(radius))
        rates = (rates + rates.sign() / 2) / radius
        return Wave(amplitude, phase + 1.0, tuple(float(f"{rate:.2g}") for rate in rates.tolist()))

    def waves(unknown: int) -> st.SearchStrategy[tuple[Wave, ...]]:
        one = st.builds(wave, AMPLITUDES, st.integers(0, 5), SEEDS.map(lambda seed: seed + unknown))
        if unknown >= len(problem.unknowns):
            one = one.map(lambda drawn: drawn._replace(rates=(0.0,) * len(radius)))
        return st.lists(one, min_size=1, max_size=2).map(tuple)

    return st.tuples(*map(waves, range(len(problem.fields)))).map(lambda drawn: SmoothField(problem, drawn))


def exact_partials(problem: Problem, points: Tensor, partials: Sequence[Partial]) -> Bounded:
    """(point, partial), by autograd, so that the front end's own derivatives are tested too."""

    def solution(inputs: Tensor) -> Tensor:
        reference = Reference(dict(zip(problem.inputs, inputs.unbind(-1), strict=True)))
        read = {problem.fields[unknown] for unknown, _ in partials}
        columns = [
            reference.values([problem.exact[name]]) if name in read else torch.zeros_like(inputs[:, :1])
            for name in problem.fields
        ]
        return torch.cat(columns, -1)

    # Autograd gives no running bound, but points a few roundings apart show its noise.
    nearby = torch.cat([points * (1 + roundings * EPSILON) for roundings in (0, -7, 11)])
    values, *others = nested_partials(solution, nearby, partials).chunk(3)
    noise = torch.stack([(other - values).abs() for other in others]).amax(0)
    sizes = solution(points).abs()[:, [unknown for unknown, _ in partials]] * unit_rates(problem, partials)
    return Bounded(values, (noise + EPSILON * (values.abs() + sizes)).nan_to_num(math.inf, math.inf))

"""Reads off a problem what a march with networks needs: its terms over any part of the span, and its state."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import sympy

from pdedsl.engine import Evolution, System
from pdedsl.lowering.centres import centres_of
from pdedsl.lowering.features import Features
from pdedsl.lowering.structure import breaks_along, orders_of
from pdedsl.lowering.system import lower_formula, lower_pointwise
from pdedsl.problem import AtTime, Formula, Partial, Problem
from pdedsl.problem.geometry import sample
from pdedsl.problem.regions import Compiled, domain_of, input_bounds, region_of


def evolution_of(problem: Problem, system: System, features: Features) -> Evolution:
    """`system` is the problem's own, whose generated code every window shares."""
    axis, compiled = system.space, cache(lambda tests: lower_pointwise(problem, tests))

    def compile(tests: Sequence[sympy.Basic]) -> Compiled:
        return compiled(tuple(tests))

    def during(earlier: float, later: float) -> System:
        part = replace(problem, time_span=(earlier, later))
        terms = [
            replace(term, region=region_of(part, stated.place, compile))
            for term, stated in zip(system.terms, problem.terms, strict=True)
        ]
        # A condition or an interface may exist only at other times.
        terms = [term for term in terms if len(sample(term.region, 1, np.random.default_rng(0)).points)]
        low, high = input_bounds(part)
        return replace(system, terms=terms, domain=domain_of(part), low=low, high=high, centres=centres_of(part))

    partials = {
        sympy.Dummy(real=True): Partial(unknown, (axis,) * order)
        for unknown, orders in enumerate(orders_of(problem))
        for order in range(orders[axis])
    }
    state = lower_formula(problem, Formula(tuple(partials), partials), features)
    return Evolution(during, lambda time: region_of(problem, AtTime(time), compile), state, breaks_along(problem, axis))


def is_marched(problem: Problem, system: System) -> bool:
    """Measurements and inferred constants tie all times together."""
    has_data = bool(system.guesses) or any(term.measured for term in system.terms)
    return bool(system.arrow) and not has_data and any(orders[system.space] for orders in orders_of(problem))

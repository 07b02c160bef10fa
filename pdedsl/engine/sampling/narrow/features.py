"""The narrow features of a whole system: those of its data, and those that depend on the solution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch

from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.runtime.ranks import Ranks
from pdedsl.engine.runtime.serialisation import as_the_leader_has
from pdedsl.engine.sampling.narrow.bisection import Located, Spot, locate
from pdedsl.engine.sampling.narrow.subdivision import Subdivision
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.terms import Bounding, Subformula, System, Term
from pdedsl.problem.geometry.region import Boxes


@dataclass(frozen=True)
class _Search:
    """Limits on the search for features that no formula's bounds show directly."""

    most_for_all_corners: int = 3  # inputs, beyond which the fields are read at two corners of a box
    tiny: float = 0.01  # of the boundary: a condition that holds on less is a narrow feature
    tiny_points: int = 16  # that mark its place


_SEARCH = _Search()


@dataclass(frozen=True)
class NarrowFeatures:
    subdivisions: list[tuple[Subdivision, ...]]  # for each term
    unresolved: dict[str, float]  # the share of the data's mass that no point can see, by where it is


def narrow_features(system: System, random: Random) -> NarrowFeatures:
    """The equations share their points: on the features of any of them or of an integral, and beside a condition's."""
    inside = [term for term in system.terms if term.interior or term.rules]
    of_conditions = {
        id(term): locate(term.region, term.subformulas, term.data_bounds, (), random)
        for term in system.terms
        if not (term.interior or term.rules)
    }
    tiny = [spot for term in system.terms if id(term) in of_conditions for spot in _tiny_part(system, term)]
    shared = locate(
        system.domain,
        [part for term in inside for part in term.subformulas],
        [datum for term in inside for datum in term.data_bounds],
        [spot for each in of_conditions.values() for spot in each.spots] + tiny,
        random,
    )
    found = [of_conditions.get(id(term), shared if term.interior else Located((), [], 0)) for term in system.terms]
    names = ("an equation" if term.interior else term.label for term in system.terms)
    unresolved = {name: each.unresolved for name, each in zip(names, found, strict=True) if each.unresolved}
    return NarrowFeatures([each.subdivisions for each in found], unresolved)


def for_the_estimate(
    system: System, proposals: Sequence[Proposal], ansatz: Ansatz, ranks: Ranks, random: Random
) -> list[Proposal]:
    """For the a posteriori estimate, to which too much of a feature's mass is better than too little."""
    own = NarrowFeatures([_following_the_fields(system, term, ansatz, random) for term in system.terms], {})
    return [
        replace(proposal, subdivisions=tuple(each.in_full() for each in (*proposal.subdivisions, *more)))
        for proposal, more in zip(proposals, as_the_leader_has(own, ranks, random.device).subdivisions, strict=True)
    ]


def _tiny_part(system: System, term: Term) -> list[Spot]:
    """Where a condition holds, if a test leaves it next to none of the boundary."""
    draw = Proposal(term.region).draw(_SEARCH.tiny_points, Random(0, torch.device("cpu"), torch.float64))
    if not 0 < draw.acceptance < _SEARCH.tiny or term.site_count > 1:
        return []
    low, high = (draw.points[: _SEARCH.tiny_points].numpy().copy() for _ in range(2))
    low[:, system.space :], high[:, system.space :] = system.low[system.space :], system.high[system.space :]
    return [Spot((low, high), round(-math.log2(draw.acceptance)))]


def _following_the_fields(system: System, term: Term, ansatz: Ansatz, random: Random) -> tuple[Subdivision, ...]:
    """Where a formula is narrow in the fields' values: a latent heat, or a source at an inferred place.

    The fields on a box are taken to lie between their values at its corners, which is so once it is small.
    """
    if term.rules or not term.field_subformulas:
        return ()
    inputs = len(system.low)
    corners = np.array(
        list(product([0, 1], repeat=inputs)) if inputs <= _SEARCH.most_for_all_corners else [[0], [1]], bool
    )

    def with_fields(bounds: Bounding) -> Bounding:
        def extended(low: np.ndarray, high: np.ndarray) -> Boxes:
            points = low[None] if low is high else np.where(corners[:, None], high, low)
            values = evaluate(system.values, ansatz, ansatz.scale.new_tensor(points.reshape(-1, inputs)))
            fields = values.cpu().numpy().reshape(len(points), len(low), len(system.names))
            return bounds(np.hstack([low, fields.min(0)]), np.hstack([high, fields.max(0)]))

        return extended

    parts = [
        Subformula(tuple(range(inputs)), with_fields(part.bounds), part.argument and with_fields(part.argument))
        for part in term.field_subformulas
        if not part.factors
    ]
    return locate(term.region, parts, (), (), random).subdivisions

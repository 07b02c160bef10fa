"""The narrow features of a whole system: those of its data, and those that depend on the solution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from pdedsl.engine.batches import evaluate
from pdedsl.engine.bisection import Located, Spot, locate
from pdedsl.engine.network import Network
from pdedsl.engine.proposal import Proposal
from pdedsl.engine.randomness import Random
from pdedsl.engine.subdivision import Subdivision
from pdedsl.engine.terms import Bounding, Subformula, System, Term
from pdedsl.geometry.region import Boxes

_MOST_FOR_ALL_CORNERS = 3  # inputs


@dataclass(frozen=True)
class NarrowFeatures:
    subdivisions: list[tuple[Subdivision, ...]]  # for each term
    unresolved: dict[str, float]  # by label


def narrow_features(system: System, random: Random) -> NarrowFeatures:
    """The equations also get points on the features of integrals, and beside those of conditions."""
    found: dict[int, Located] = {}
    spots: list[Spot] = []
    of_integrals = [part for term in system.terms if term.rules for part in term.subformulas]
    for index, term in sorted(enumerate(system.terms), key=lambda item: item[1].interior):
        parts: Sequence[Subformula] = () if term.rules else [*term.subformulas, *of_integrals * term.interior]
        found[index] = locate(term.region, parts, term.data_bounds, spots if term.interior else (), random)
        spots += [] if term.interior else found[index].spots
    unresolved = {system.terms[index].label: each.unresolved for index, each in found.items() if each.unresolved}
    return NarrowFeatures([found[index].subdivisions for index in sorted(found)], unresolved)


def following_the_fields(system: System, term: Term, proposal: Proposal, network: Network, random: Random) -> Proposal:
    """Adds points where a formula is narrow in the fields' values: a latent heat, or a source at an inferred place.

    The fields on a box are taken to lie between their values at its corners, which is so once it is small.
    """
    if term.rules or not term.field_subformulas:
        return proposal
    inputs = len(system.low)
    corners = np.array(list(product([0, 1], repeat=inputs)) if inputs <= _MOST_FOR_ALL_CORNERS else [[0], [1]], bool)

    def with_fields(bounds: Bounding) -> Bounding:
        def extended(low: np.ndarray, high: np.ndarray) -> Boxes:
            points = low[None] if low is high else np.where(corners[:, None], high, low)
            values = evaluate(system.values, network, network.scale.new_tensor(points.reshape(-1, inputs)))
            fields = values.cpu().numpy().reshape(len(points), len(low), len(system.names))
            return bounds(np.hstack([low, fields.min(0)]), np.hstack([high, fields.max(0)]))

        return extended

    parts = [
        Subformula(tuple(range(inputs)), with_fields(part.bounds), part.argument and with_fields(part.argument))
        for part in term.field_subformulas
        if not part.factors
    ]
    found = locate(term.region, parts, (), (), random)
    return replace(proposal, subdivisions=proposal.subdivisions + found.subdivisions)

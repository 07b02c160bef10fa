"""What all the solves on patches of one problem share: its scales, fresh points that judge them, and the budget."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.loss.scales import Scales, field_offsets, field_sizes
from pdedsl.engine.optimisers.newton import Newton
from pdedsl.engine.patches.cells.rays import Rays
from pdedsl.engine.patches.cells.structure import Structure
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.narrow.features import NarrowFeatures, narrow_features
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.sampling.validation import Validation, points_of
from pdedsl.engine.terms import System
from pdedsl.errors import InputError

_INSIDE, _ON_SURFACES = 6000, 1000  # fresh points
_LEAST_SIZE = 1e-3  # of what the data suggests for a field, in proportion to the others
_ZERO_NORM = 0.1  # the same, for the norm of a field that cannot be told from zero


@dataclass(frozen=True)
class Setting:
    system: System
    rays: Rays
    narrow: NarrowFeatures
    scales: Scales
    validations: Sequence[Validation]  # of constant fields, for each term
    budget: Budget
    staleness: float = Newton.staleness  # sensitivities need a fresher Jacobian than a solve does

    @staticmethod
    def of(system: System, structure: Structure, budget: Budget, random: Random) -> "Setting":
        random.restart("features")
        narrow, draws = narrow_features(system, random), []
        for term, subdivisions in zip(system.terms, narrow.subdivisions, strict=True):
            count = term.at_most(_INSIDE if term.fills_space else _ON_SURFACES)
            draws.append(Proposal(term.region, subdivisions=subdivisions).draw(count, random))
            if not len(draws[-1].points):
                raise InputError(f"no point could be found for {term.label}; its set is empty or too thin to sample")
        points = [points_of(system, term, draw) for term, draw in zip(system.terms, draws, strict=True)]
        lengths = [(high - low) / 2 for low, high in zip(system.low, system.high, strict=True)]
        # Without the subdivisions' points, which close in on poles.
        plain = [each[draw.log_weights > draw.log_weights.max() - 7] for each, draw in zip(points, draws, strict=True)]
        offset = field_offsets(system, plain)
        scales = Scales(offset, field_sizes(system, plain, offset, [lengths] * len(points), random), lengths)
        validations = [Validation.at_guess(*each, scales) for each in zip(system.terms, draws, points, strict=True)]
        return Setting(system, Rays(system, structure), narrow, scales, validations, budget)

    @property
    def structure(self) -> Structure:
        return self.rays.structure

    @property
    def is_linear(self) -> bool:
        return all(term.is_linear for term in self.system.terms)

    @property
    def fresh(self) -> list[Validation]:
        """To look for what a mesh misses. A window holds so few of them that only those on narrow features tell."""
        each = zip(self.validations, self.narrow.subdivisions, strict=True)
        return [own for own, narrow in each if own.term.site_count == 1 and (narrow or not self.system.arrow)]

    @property
    def is_stuck_at_guess(self) -> bool:
        """Whether constant fields leave an equation undefined, or deaf to small changes, as in a p-Laplacian."""
        inside = (each for each in self.validations if each.term.interior and each.loss)
        return not self.is_linear and any(
            self.scales.is_stuck_at_guess(each.term, each.points[:200]) for each in inside
        )

    def sizes(self, variations: Tensor) -> Tensor:
        """Of the fields, from how much each is seen to vary."""
        guessed = self.scales.size
        return variations.maximum(_LEAST_SIZE * guessed * (variations / guessed).max()) if variations.any() else guessed

    def references(self, norms: Tensor, variations: Tensor, errors: Tensor) -> Tensor:
        """What each field's error is relative to: its norm, unless it is zero beside others that are not."""
        typical = self.scales.size * (variations / self.scales.size).max()
        return torch.where((norms < 3 * errors) & (norms < _LEAST_SIZE * typical), _ZERO_NORM * typical, norms)

"""The sizes that the user did not give, from the structure of the problem."""

import math
from dataclasses import dataclass

from pdedsl.engine.network import Network
from pdedsl.engine.terms import System, Term
from pdedsl.engine.work import factorisation_cost, jacobian_cost, pass_cost
from pdedsl.errors import InputError
from pdedsl.settings import Settings

_ALLOWANCE = 3.4e12
_POINTS_A_WEIGHT = 2.0
_CONDITION_SHARE = 0.35
_MOST_BYTES = 8e9


@dataclass(frozen=True)
class Sizes:
    system: System
    settings: Settings

    @property
    def grows(self) -> bool:
        """Gauss-Newton starts with a small network, whose steps are cheap, and widens it when progress slows."""
        return self.settings.width is None and self.settings.optimizer == "gauss-newton"

    def depth(self, kind: str) -> int:
        """Sharp features gain from depth, and waves from width."""
        return self.settings.depth or (2 if kind == "sine" else 4)

    def first_width(self, kind: str) -> int:
        return self.settings.width or ((16 if kind == "sine" else 9) + self.system.unknowns - 1 if self.grows else 32)

    @property
    def allowance(self) -> float:
        """More for more unknowns, and for more than ten inputs."""
        return _ALLOWANCE * min(2, math.sqrt(self.system.unknowns)) * min(5, max(1, len(self.system.low) / 10))

    @property
    def selections(self) -> int:
        """Sets of points a stage. In low dimension a network soon learns to hide its residual between them."""
        return 5 if len(self.system.low) <= 4 else 3

    def points(self, term: Term, network: Network) -> int:
        """Training points."""
        if self.settings.points:
            return self._share(term, self.settings.points)
        return self.points_for(term, network.size if self.settings.optimizer == "gauss-newton" else 1000)

    def points_for(self, term: Term, weights: int) -> int:
        """Enough to pin down that many weights."""
        return self._share(term, _POINTS_A_WEIGHT * weights / math.sqrt(self._components(interior=True)))

    def _share(self, term: Term, interior_points: float) -> int:
        """Every condition gets as many points, however small its part of the boundary."""
        if term.interior or not term.region.cube_dimension:
            return round(interior_points) if term.interior else 1
        rows = _CONDITION_SHARE * interior_points * math.sqrt(self._components(interior=True))
        return max(32, round(rows / self._components(interior=False)))

    def _components(self, interior: bool) -> int:
        sampled = [term for term in self.system.terms if term.region.cube_dimension and term.interior == interior]
        return sum(term.expression.components for term in sampled)

    def candidates(self, term: Term, network: Network) -> int:
        """As many as can be looked at for about the cost of a step."""
        points = max(self.points(term, network), self.points_for(term, min(network.size, 1000)))
        multiple = jacobian_cost(term, points, network, network.size) / pass_cost(term, points, network)
        return round(points * min(16.0, max(4, multiple)))

    def step_cost(self, network: Network) -> float:
        costs = (
            jacobian_cost(term, points, network, network.size) + 6 * pass_cost(term, points, network)
            for term in self.system.terms
            for points in [self.points(term, network)]
        )
        return sum(costs) + 1.4 * factorisation_cost(network.size)

    def bytes_needed(self, network: Network) -> float:
        rows = sum(self.points(term, network) * term.expression.components for term in self.system.terms)
        matrices = (rows + 4 * network.size) * network.size if self.settings.optimizer == "gauss-newton" else 0
        return matrices * network.scale.element_size()

    def fits(self, network: Network) -> bool:
        return self.bytes_needed(network) <= _MOST_BYTES

    def refuse_if_too_large(self, network: Network) -> None:
        if not self.fits(network):
            raise InputError(
                f"Gauss-Newton would need {self.bytes_needed(network) / 1e9:.0f} GB for {network.size} weights and "
                f"these points, and the limit is {_MOST_BYTES / 1e9:.0f} GB; lower width, depth or points, or use adam"
            )

"""The sizes that the user did not give, from the structure of the problem and the device."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

from torch import Tensor

from pdedsl.engine.ansatz.network import MANY_INPUTS, PRODUCTS, Network
from pdedsl.engine.loss.cost_model import factorisation_cost, jacobian_cost, pass_cost
from pdedsl.engine.loss.jacobian import KEPT_SHARE
from pdedsl.engine.runtime.budget import work_in_time
from pdedsl.engine.runtime.hardware import Hardware, hardware_of
from pdedsl.engine.terms import System, Term
from pdedsl.errors import InputError
from pdedsl.settings import Settings


@dataclass(frozen=True)
class _Networks:
    """Widths are those on two cores."""

    width: int = 9  # of a network that will grow, or that Adam trains
    sine_width: int = 16
    products_width: int = 4
    fixed_width: int = 16  # for Gauss-Newton, if it cannot grow
    broad_adam_width: int = 32
    depth: int = 4
    shallow_depth: int = 2
    most_weights: int = 300_000  # beyond which the error estimate would take minutes
    most_for_estimate: int = 5000  # weights, on two cores


@dataclass(frozen=True)
class _Points:
    per_weight: float = 2.0
    per_product: float = 1.4  # rows of conditions, for each weight of a quadratic form
    condition_share: float = 0.35  # rows of conditions, for each independent row of the equations
    most_redundancy: float = 2.5  # components of a point, for each independent row
    least: int = 32  # of a condition
    for_adam: int = 2000
    # For each collocation point.
    least_candidates: int = 4
    most_candidates: int = 16
    least_share: float = 1 / 64  # to which a lack of memory may cut them


@dataclass(frozen=True)
class _Work:
    allowance: float = 3.4e12
    # The most that several unknowns, and many inputs, multiply it by.
    most_for_unknowns: float = 2
    most_for_inputs: float = 5
    # That it must pay for at the first width. Many unknowns need their units at once; many inputs can wait for them.
    least_steps: int = 15
    least_steps_for_many_inputs: int = 200
    # That a time limit must have room for, each with a validation, unless they are too short to overrun it.
    least_steps_in_time: int = 40


_NETWORKS, _POINTS, _WORK = _Networks(), _Points(), _Work()


@dataclass(frozen=True)
class Sizes:
    system: System
    settings: Settings
    like: Tensor  # has the solve's device and dtype
    # Lowered by `shrunk_for`.
    width_share: float = 1.0
    point_share: float = 1.0
    most_candidates: int = _POINTS.most_candidates

    @property
    def hardware(self) -> Hardware:
        return hardware_of(self.like)

    @property
    def grows(self) -> bool:
        """Gauss-Newton starts with a small network, whose steps are cheap, and widens it when progress slows."""
        settings = self.settings
        return settings.width is None and settings.optimizer == "gauss-newton" and settings.network != "mlp"

    @property
    def first_kind(self) -> str:
        """Of the network that a solve begins with."""
        return "quadratic" if self.settings.network == "auto" else self.settings.network

    def depth(self, kind: str) -> int:
        """Sharp features gain from depth, and waves from width."""
        return self.settings.depth or (_NETWORKS.shallow_depth if kind in ("sine", "products") else _NETWORKS.depth)

    def first_width(self, kind: str) -> int:
        if self.grows:
            by_kind = {"sine": _NETWORKS.sine_width, "products": _NETWORKS.products_width}
            width, extra = by_kind.get(kind, _NETWORKS.width), self.system.unknowns - 1
        else:
            for_adam = _NETWORKS.broad_adam_width if self.hardware.is_broad else _NETWORKS.width
            width, extra = for_adam if self.settings.optimizer == "adam" else _NETWORKS.fixed_width, 0
        return self.settings.width or max(2, round((round(width * self.hardware.breadth) + extra) * self.width_share))

    @property
    def allowance(self) -> float:
        """More for more unknowns, and for more than ten inputs."""
        for_unknowns = min(_WORK.most_for_unknowns, math.sqrt(self.system.unknowns))
        return _WORK.allowance * for_unknowns * min(_WORK.most_for_inputs, max(1, len(self.system.low) / 10))

    @property
    def stages(self) -> float:
        return self.settings.stages or math.inf

    @property
    def selections(self) -> int:
        """Sets of points a stage. In low dimension a network soon learns to hide its residual between them."""
        return 2 if self.hardware.is_broad else 5 if len(self.system.low) <= 4 else 3

    @property
    def epochs(self) -> int:
        """Adam's passes over the points in a stage."""
        return self.settings.epochs or (500 if self.hardware.is_broad else 60)

    @property
    def batch(self) -> int:
        """Where a step's cost goes with its points, many cheap steps gain more than a few exact ones."""
        return self.settings.batch or self._adam_points // (1 if self.hardware.is_broad else 8)

    @property
    def _adam_points(self) -> int:
        return round(_POINTS.for_adam * self.hardware.breadth**2)

    def points(self, term: Term, network: Network) -> int:
        """Collocation points."""
        if self.settings.points:
            return self._share(term, self.settings.points)
        if self.settings.optimizer == "adam":
            return self._share(term, max(self.batch, self._adam_points))
        return self.points_for(term, network, network.size * (1 + self.hardware.is_broad))

    def added_points(self, term: Term, network: Network, held: int) -> int:
        """For a stage of a sampler that keeps its earlier points."""
        return max(self.points(term, network) // 8, self.points(term, network) - held)

    def points_for(self, term: Term, network: Network, weights: int) -> int:
        """Enough to pin down that many of its weights. An equation reads next to nothing of a quadratic form."""
        of_form = weights * math.prod(network.blocks.shapes.get(PRODUCTS, [0])) / network.size
        interior_points = _POINTS.per_weight * (weights - of_form) / self._worth_of_a_point
        return self._share(term, interior_points, _POINTS.per_product * of_form)

    def _share(self, term: Term, interior_points: float, more_rows: float = 0) -> int:
        """Every condition gets as many points, however small its part of the boundary."""
        interior_points, more_rows = self.point_share * interior_points, self.point_share * more_rows
        if term.interior or term.rules or not term.region.cube_dimension:
            return term.at_most(32 * min(4, term.region.cube_dimension) if term.rules else round(interior_points))
        rows = _POINTS.condition_share * interior_points * self._worth_of_a_point + more_rows
        return max(_POINTS.least, round(rows / self._components(interior=False)))

    @property
    def _worth_of_a_point(self) -> float:
        """In independent rows. The components of one point say much the same of the weights that they share."""
        components = self._components(interior=True)
        return max(math.sqrt(components), components / _POINTS.most_redundancy)

    def _components(self, interior: bool) -> int:
        sampled = [
            term
            for term in self.system.terms
            if term.region.cube_dimension and not term.rules and term.interior == interior
        ]
        return sum(term.expression.components for term in sampled)

    def candidates(self, term: Term, network: Network) -> int:
        """As many as can be validated for about the cost of a step."""
        points = max(self.points(term, network), self.points_for(term, network, min(network.size, 1000)))
        multiple = jacobian_cost(term, points, network, network.size) / pass_cost(term, points, network)
        if self.settings.optimizer == "adam":
            multiple = 0
        return term.at_most(round(points * min(self.most_candidates, max(_POINTS.least_candidates, multiple))))

    @property
    def most_for_estimate(self) -> int:
        """Weights that the error estimate corrects. Its time goes as their cube, and its memory as their square."""
        by_time = round(_NETWORKS.most_for_estimate * max(1.0, self.hardware.matrix_speed) ** (1 / 3))
        return min(by_time, math.isqrt(int(self.hardware.memory / 320)))

    def step_cost(self, network: Network) -> float:
        costs = (
            jacobian_cost(term, points, network, network.size) + 6 * pass_cost(term, points, network)
            for term in self.system.terms
            for points in [self.points(term, network)]
        )
        return sum(costs) + 1.4 * factorisation_cost(network.size, network)

    def _validation_cost(self, network: Network) -> float:
        """Drawing the points takes about as long as the pass over them."""
        return 2 * sum(pass_cost(term, self.candidates(term, network), network) for term in self.system.terms)

    def bytes_needed(self, network: Network) -> float:
        """A few square matrices, a bounded part of the Jacobian, and the rest in proportion to the points."""
        numbers, inputs = 0, len(self.system.low)
        for term in self.system.terms:
            channels = len(term.expression.channels)
            channels -= (len(term.expression.channels.slope_axes) - 1) * network.is_diagonal(term.expression)
            jet = channels * (len(network.centre) + len(network.forms))
            # Drawing the next candidates, through flows, takes several copies beside the last ones.
            candidate = 10 * inputs + 50 + 4 * len(term.expression.channels) * self.system.unknowns**2
            numbers += term.site_count * (
                2 * jet * self.points(term, network) + candidate * self.candidates(term, network)
            )
        if self.settings.optimizer == "adam":
            numbers += 60 * network.size + 3 * min(network.size, self.most_for_estimate) ** 2
        else:
            numbers += 8 * network.size**2
        return numbers * self.like.element_size() + KEPT_SHARE * self.hardware.memory

    def fits(self, network: Network) -> bool:
        return network.size <= _NETWORKS.most_weights and self.bytes_needed(network) <= self.hardware.memory

    def shrunk_for(self, kind: str, empty: Network) -> "Sizes":
        """The largest default sizes at which such a network fits the memory and the time limit.

        A size that the user gave is refused instead.
        """
        if self.settings.width or self.settings.points or self.settings.batch:
            return self
        chosen, most = self, work_in_time(self.settings.max_time, _WORK.least_steps_in_time)
        for sizes in self._ever_smaller(kind, empty):
            if sizes.fits(network := empty.outline(sizes.first_width(kind))):
                chosen = sizes
                if not self.grows or sizes.step_cost(network) + sizes._validation_cost(network) <= most:
                    break
        return chosen

    def _ever_smaller(self, kind: str, empty: Network) -> Iterator["Sizes"]:
        """What costs the least accuracy goes first: spare candidates, then width, and collocation points last."""
        sizes, full = self, self.first_width(kind)
        least = _WORK.least_steps_for_many_inputs if len(self.system.low) >= MANY_INPUTS else _WORK.least_steps
        for width in range(full, 1, -1):
            sizes = replace(self, width_share=width / full)
            steps = self.allowance / self.step_cost(empty.outline(width))
            if width == 2 or not self.grows or steps > least:
                yield sizes
                yield replace(sizes, most_candidates=_POINTS.least_candidates)
        sizes = replace(sizes, most_candidates=2)
        while sizes.point_share >= _POINTS.least_share:
            yield sizes
            sizes = replace(sizes, point_share=sizes.point_share / 2)

    def refuse_if_too_large(self, network: Network) -> None:
        if self.fits(network):
            return

        def with_points(points: int) -> Sizes:
            return replace(self, settings=replace(self.settings, points=points))

        asked = max(self.points(term, network) for term in self.system.terms)
        width = bisect_left(range(1, network.width), True, key=lambda width: not self.fits(network.outline(width)))
        points = bisect_left(range(1, asked), True, key=lambda points: not with_points(points).fits(network))
        ways = [f"width {width}"] * (width >= 2) + [f"{points} points"] * (points >= 16)
        needed, memory = self.bytes_needed(network) / 1e9, self.hardware.memory / 1e9
        cause = f"and {asked} points would need {needed:.3g} GB, and the limit is {memory:.3g} GB"
        cause = cause if needed > memory else f"are past the limit of {_NETWORKS.most_weights}"
        cure = f"{' or '.join(ways)} would fit" if ways else "lower both the width and the points"
        raise InputError(f"{network.size} weights {cause}; {cure}")

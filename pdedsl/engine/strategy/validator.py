"""Validation points for every term, and the residual there."""

from collections.abc import Sequence
from dataclasses import dataclass

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.loss.cost_model import pass_cost
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.runtime.budget import Budget
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.krnet.flow import flow_cost
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.sampling.validation import Validation, points_of
from pdedsl.engine.strategy.start import Start
from pdedsl.engine.terms import System


@dataclass(frozen=True)
class Validator:
    start: Start
    sizes: Sizes
    budget: Budget

    def at_guess(
        self, system: System, proposals: Sequence[Proposal], network: Network, scales: Scales, random: Random
    ) -> list[Validation]:
        """The network only sets how many points there are."""
        initial = []
        for term, proposal in zip(system.terms, proposals, strict=True):
            draw = proposal.draw(self.sizes.candidates(term, network), random)
            initial.append(Validation.at_guess(term, draw, points_of(system, term, draw), scales))
            self.budget.spent += 1.5 * sum(flow_cost(flow, len(draw.points), replayed=False) for flow in proposal.flows)
        return initial

    def seeing_the_data(self, initial: list[Validation], scales: Scales) -> list[Validation]:
        """Points that miss the data altogether would call any constant a solution."""
        if any(validation.loss for validation in initial) or not any(
            validation.loss for validation in self.start.validations
        ):
            return initial
        return [validation.rescaled(scales) for validation in self.start.validations]

    def under(self, validations: Sequence[Validation], network: Network) -> list[Validation]:
        self.budget.spent += 1.3 * sum(pass_cost(s.term, len(s.points), network, replayed=False) for s in validations)
        return [validation.under(network, self.budget.ranks) for validation in validations]

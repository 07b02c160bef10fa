"""Fresh points for every term, and the residual there."""

from collections.abc import Sequence
from dataclasses import dataclass

from pdedsl.engine.network import Network
from pdedsl.engine.proposal import Proposal
from pdedsl.engine.randomness import Random
from pdedsl.engine.scales import Scales
from pdedsl.engine.sizes import Sizes
from pdedsl.engine.start import Start
from pdedsl.engine.survey import Survey, points_of
from pdedsl.engine.terms import System
from pdedsl.engine.work import Work, flow_cost, pass_cost


@dataclass(frozen=True)
class Surveyor:
    start: Start
    sizes: Sizes
    work: Work

    def at_rest(
        self, system: System, proposals: Sequence[Proposal], network: Network, scales: Scales, random: Random
    ) -> list[Survey]:
        """The network only sets how many points there are."""
        resting = []
        for term, proposal in zip(system.terms, proposals, strict=True):
            draw = proposal.draw(self.sizes.candidates(term, network), random)
            resting.append(Survey.at_rest(term, draw, points_of(system, term, draw), scales))
            self.work.spent += 1.5 * sum(flow_cost(flow, len(draw.points), replayed=False) for flow in proposal.flows)
        return resting

    def seeing_the_data(self, resting: list[Survey], scales: Scales) -> list[Survey]:
        """Points that miss the data altogether would call any constant a solution."""
        if any(survey.loss for survey in resting) or not any(survey.loss for survey in self.start.surveys):
            return resting
        return [survey.rescaled(scales) for survey in self.start.surveys]

    def under(self, surveys: Sequence[Survey], network: Network) -> list[Survey]:
        self.work.spent += 1.3 * sum(pass_cost(s.term, len(s.points), network, replayed=False) for s in surveys)
        return [survey.under(network, self.work.ranks) for survey in surveys]

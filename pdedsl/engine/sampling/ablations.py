"""The default DAS-R with one part taken out, to measure what that part buys."""

from dataclasses import replace

from pdedsl.engine.sampling.proposal import FlowProposal, Proposal
from pdedsl.engine.sampling.samplers import ReplacingSampler


class ColdSampler(ReplacingSampler):
    """No annealed start: the first points are uniform, and the flows learn from the residual alone."""

    @property
    def own_proposal(self) -> Proposal:
        return replace(self.found, flows=self.memory.flows, subdivisions=(), middle=None)


class UnmixedSampler(ReplacingSampler):
    """No mixture: the candidates come from the newest flow alone, with its own Gaussian."""

    @property
    def own_proposal(self) -> Proposal:
        flows = self.proposal.flows[-1:]
        return FlowProposal(self.term.region, flows) if flows else self.found

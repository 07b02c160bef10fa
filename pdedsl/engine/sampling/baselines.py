"""The samplers that DAS is compared with. They see the residual only at uniform candidates of their own.

RAR is residual-based adaptive refinement: Lu, Meng, Mao and Karniadakis, DeepXDE, SIAM Review, 2021.
RAD is residual-based adaptive distribution, with k = c = 1: Wu, Zhu, Tan, Kartha and Lu, CMAME, 2023.
"""

import torch

from pdedsl.engine.sampling.proposal import Proposal, SobolProposal
from pdedsl.engine.sampling.samplers import Sampler, Selection, evenly_weighted, systematic_sample
from pdedsl.engine.sampling.validation import Validation


class UniformSampler(Sampler):
    @property
    def own_proposal(self) -> Proposal:
        return Proposal(self.term.region)

    def pick(self, candidates: Validation, count: int) -> Selection:
        # Neighbours in a Sobol sequence are evenly spread, and a random subset of it is not.
        first = self.random.fresh_seed() % max(1, len(candidates.points) - count)
        return evenly_weighted(candidates.points[first : first + count])


class SobolSampler(UniformSampler):
    @property
    def own_proposal(self) -> Proposal:
        return SobolProposal(self.term.region)


class RefiningSampler(UniformSampler):
    """RAR: starts uniform, and each stage adds the candidates with the largest residuals."""

    grows = True

    def pick(self, candidates: Validation, count: int) -> Selection:
        if self.memory.kept is None:
            return super().pick(candidates, count)
        return evenly_weighted(candidates.points[candidates.log_height.argsort(descending=True, stable=True)[:count]])


class RedistributingSampler(UniformSampler):
    """RAD: replaces the points with candidates drawn in proportion to |r| + mean |r|, and does not weight them."""

    def pick(self, candidates: Validation, count: int) -> Selection:
        sizes = torch.softmax(candidates.log_height / 2, 0).nan_to_num(0)
        return evenly_weighted(candidates.points[systematic_sample(sizes + 1 / len(sizes), count, self.random)[0]])

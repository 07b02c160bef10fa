"""Where one term's training points go, stage after stage."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.batches import Points
from pdedsl.engine.focusing import effective_size, fitted_flow, log_target, tempering
from pdedsl.engine.krnet import Flow
from pdedsl.engine.proposal import Proposal
from pdedsl.engine.randomness import Random
from pdedsl.engine.survey import Survey

REFIT_STEPS = 25
_RESIDUAL_SHARE = 0.25


@dataclass(frozen=True)
class Selection:
    """Training points, with the share of the region that each stands for."""

    points: Points
    measure: Tensor


class UniformSampler:
    """Ignores the residual. `found` is where the data is; it serves only to judge the result."""

    def __init__(self, found: Proposal, random: Random) -> None:
        self.proposal, self._random = found, random

    def adapt(self, survey: Survey) -> bool:
        """Whether a flow was fitted."""
        return False

    def select(self, survey: Survey, count: int, new_stage: bool) -> Selection:
        # The rows that came from the proposal's uniform part are a plain uniform sample.
        uniform = survey.draw.is_uniform.nonzero().flatten()
        chosen = uniform[self._random.uniform(len(uniform)).argsort()[:count]]
        return Selection(survey.points[chosen], survey.weights.new_full((len(chosen),), 1 / len(chosen)))


class ReplacingSampler(UniformSampler):
    """DAS-R: KRnet follows the residual, and its candidates replace the training points."""

    def __init__(self, found: Proposal, random: Random) -> None:
        super().__init__(found, random)
        self._at_data = found.flows
        self._recent: tuple[Flow, ...] = ()

    def adapt(self, survey: Survey) -> bool:
        draw = survey.draw
        concentrated = effective_size(log_target(draw, survey.log_height)) < len(draw.points) / 30
        if not draw.cube.shape[1] or not (survey.term.interior or concentrated):
            return False
        target = log_target(draw, survey.log_height, tempering(draw, survey.log_height, 200))
        start = self.proposal.flows[-1] if self.proposal.flows else None
        self._recent = (*self._recent[-1:], fitted_flow(start, draw, target, REFIT_STEPS, self._random))
        # The flows that found the data stay: the network's detail is there even once the residual is not.
        self.proposal = Proposal(self.proposal.region, self._at_data + self._recent)
        return True

    def select(self, survey: Survey, count: int, new_stage: bool) -> Selection:
        chosen, measure = thinned(survey, count, self._random)
        return Selection(survey.points[chosen], measure)


class GrowingSampler(ReplacingSampler):
    """DAS-G: each stage adds points from the flow, and keeps all earlier ones."""

    _kept: Selection | None = None

    def select(self, survey: Survey, count: int, new_stage: bool) -> Selection:
        if (old := self._kept) is None:
            self._kept = super().select(survey, count, new_stage)
        elif new_stage and survey.draw.cube.shape[1]:
            new = super().select(survey, max(count // 8, count - len(old.points)), new_stage)
            share = len(new.points) / (len(old.points) + len(new.points))
            points = Points(
                torch.cat([old.points.sites, new.points.sites]), torch.cat([old.points.data, new.points.data])
            )
            self._kept = Selection(points, torch.cat([old.measure * (1 - share), new.measure * share]))
        assert self._kept is not None
        return self._kept


SAMPLERS = {"das-r": ReplacingSampler, "das-g": GrowingSampler, "uniform": UniformSampler}


def thinned(survey: Survey, count: int, random: Random) -> tuple[Tensor, Tensor]:
    """Indices and measures. Favouring large residuals makes up for what a briefly fitted flow misses."""
    appeal = (1 - _RESIDUAL_SHARE) / len(survey.points) + _RESIDUAL_SHARE * survey.shares
    chosen, chance = _systematic_sample(appeal * survey.residual.isfinite().all(-1), count, random)
    return chosen, survey.weights[chosen] / chance


def _systematic_sample(appeal: Tensor, count: int, random: Random) -> tuple[Tensor, Tensor]:
    """About `count` distinct indices, in proportion to `appeal` as far as that can be, and each one's chance."""
    chance = appeal * (count / appeal.sum())
    for _ in range(6):
        sure = chance >= 1
        unsure = (chance * ~sure).sum().clamp(min=1e-30)
        chance = torch.where(sure, 1, chance * (count - sure.sum()).clamp(min=1) / unsure)
    chance = chance.clamp(max=1)
    passed = (chance.double().cumsum(0) + random.uniform(1)).floor()
    chosen = passed.diff(prepend=passed.new_zeros(1)).nonzero().flatten()
    return chosen, chance[chosen]

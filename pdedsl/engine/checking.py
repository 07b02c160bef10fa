"""What an answer is put to before it is given, beyond the correction that a wider network would make."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from pdedsl.engine.amplification import amplification_of
from pdedsl.engine.batches import residual_at
from pdedsl.engine.extrema import highest
from pdedsl.engine.integrals import missed_by_the_rules
from pdedsl.engine.judgement import where_largest
from pdedsl.engine.network import Network
from pdedsl.engine.posedness import is_ill_posed
from pdedsl.engine.randomness import Random
from pdedsl.engine.ranks import Ranks
from pdedsl.engine.records import Estimate, Miss
from pdedsl.engine.scales import Scales
from pdedsl.engine.survey import Survey, points_at
from pdedsl.engine.terms import System, Term
from pdedsl.engine.viscosity import inadmissible_kink


def checked(
    estimate: Estimate,
    system: System,
    network: Network,
    surveys: Sequence[Survey],
    scales: Scales,
    ranks: Ranks,
    random: Random,
) -> Estimate:
    if not all(math.isfinite(survey.loss) for survey in surveys) or not estimate.norms:
        return estimate
    random = Random(random.fresh_seed(), random.device, random.dtype)  # so that all ranks' streams stay in step
    if ranks.led(lambda: is_ill_posed(system, network, surveys, scales, random)):
        return replace(estimate, error=math.inf, is_ill_posed=True)
    norms = scales.size.new_tensor(estimate.norms, dtype=torch.float64)
    amplification = ranks.led(lambda: amplification_of(system, network, surveys, scales, norms, random))
    kink = ranks.led(lambda: inadmissible_kink(system, network, surveys, scales, random))
    estimate = replace(estimate, amplification=amplification, worst=where_largest(system, surveys))
    if amplification and amplification.error > estimate.error:
        estimate = replace(estimate, error=amplification.error)
    if kink and kink.height > estimate.error:
        estimate = replace(estimate, error=kink.height, kink=system.describe(kink.point))
    for label, missed in ranks.led(lambda: missed_by_the_rules(surveys, network, scales)).items():
        if missed > estimate.error:
            estimate = replace(estimate, error=missed, worst=f"{label}, whose nodes miss a narrow feature")
    return estimate


def worst_misses(
    system: System, surveys: Sequence[Survey], network: Network, scales: Scales, random: Random
) -> dict[str, Miss]:
    """Of each condition that holds point by point."""

    def miss(term: Term, survey: Survey) -> Miss:
        def height(points: Tensor, normals: Tensor | None) -> Tensor:
            ones = points.new_ones(len(points), term.expression.components)
            return residual_at(term, points_at(system, term, points, normals), ones, network).abs().amax(-1)

        size, point = highest(term.region, height, survey.draw, random)
        return Miss(size, size * float(survey.row_weights.median()) / scales.condition_weight, system.describe(point))

    conditions = [survey for survey in surveys if not (survey.term.interior or survey.term.measured)]
    return {survey.term.label: miss(survey.term, survey) for survey in conditions if survey.term.site_count == 1}

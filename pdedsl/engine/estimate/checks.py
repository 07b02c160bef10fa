"""The a posteriori checks that a wider network cannot make: posedness, stability, kinks, quadrature and conditions."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.balancing.quadrature import missed_by_the_rules
from pdedsl.engine.estimate.amplification import along_the_worst_mode, amplification_of
from pdedsl.engine.estimate.growth import growth_of
from pdedsl.engine.estimate.posedness import is_ill_posed
from pdedsl.engine.estimate.records import Estimate, Miss
from pdedsl.engine.estimate.residual_norms import where_largest
from pdedsl.engine.estimate.viscosity import inadmissible_kink
from pdedsl.engine.loss.residuals import residual_at
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.runtime.ranks import Ranks
from pdedsl.engine.sampling.extrema import highest
from pdedsl.engine.sampling.validation import Validation, points_at
from pdedsl.engine.terms import System, Term


def checked(
    estimate: Estimate,
    system: System,
    ansatz: Ansatz,
    validations: Sequence[Validation],
    scales: Scales,
    ranks: Ranks,
    random: Random,
) -> Estimate:
    if not all(math.isfinite(validation.loss) for validation in validations) or not estimate.norms:
        return estimate
    random = Random(random.fresh_seed(), random.device, random.dtype)  # so that all ranks' streams stay in step
    if ranks.led(lambda: is_ill_posed(system, ansatz, validations, scales, random)):
        return replace(estimate, error=math.inf, is_ill_posed=True)
    norms = scales.size.new_tensor(estimate.norms, dtype=torch.float64)
    amplification = ranks.led(lambda: amplification_of(system, ansatz, validations, scales, norms, random))
    kink = ranks.led(lambda: inadmissible_kink(system, ansatz, validations, scales, random))
    estimate = replace(estimate, amplification=amplification, worst=where_largest(system, validations))
    if amplification and amplification.error > estimate.error:
        estimate = replace(estimate, error=amplification.error)
    if not amplification and (seed := along_the_worst_mode(validations)):
        growth = ranks.led(lambda: growth_of(system, ansatz, validations, scales, random))
        grown = seed * (growth - 1) * float((scales.size / norms).nan_to_num(1, 1).min())
        estimate = replace(estimate, error=max(estimate.error, grown))
    if kink and kink.height > estimate.error:
        estimate = replace(estimate, error=kink.height, kink=system.describe(kink.point))
    for label, missed in ranks.led(lambda: missed_by_the_rules(validations, ansatz, scales)).items():
        if missed > estimate.error:
            estimate = replace(estimate, error=missed, worst=f"{label}, whose nodes miss a narrow feature")
    return estimate


def worst_misses(
    system: System, validations: Sequence[Validation], ansatz: Ansatz, scales: Scales, random: Random
) -> dict[str, Miss]:
    """Of each condition that holds point by point."""

    def miss(term: Term, validation: Validation) -> Miss:
        def height(points: Tensor, normals: Tensor | None) -> Tensor:
            ones = points.new_ones(len(points), term.expression.components)
            return residual_at(term, points_at(system, term, points, normals), ones, ansatz).abs().amax(-1)

        size, point = highest(term.region, height, validation.draw, random)
        return Miss(
            size, size * float(validation.row_weights.median()) / scales.condition_weight, system.describe(point)
        )

    conditions = [each for each in validations if not (each.term.interior or each.term.measured)]
    return {each.term.label: miss(each.term, each) for each in conditions if each.term.site_count == 1}

"""The error, estimated without the exact solution by solving the linearised error equation on fresh points.

The correction is sought in a wider network, and almost undamped: within the trained network's own reach it is zero.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from pdedsl.engine.anchors import Anchors
from pdedsl.engine.batches import Batch, batches_of, evaluate
from pdedsl.engine.construction import widened
from pdedsl.engine.factors import Factor, lower_gram, ridged_root
from pdedsl.engine.hardware import hardware_of
from pdedsl.engine.network import Network
from pdedsl.engine.randomness import Random
from pdedsl.engine.ranks import Ranks
from pdedsl.engine.samplers import thinned
from pdedsl.engine.sizes import Sizes
from pdedsl.engine.survey import Survey
from pdedsl.engine.terms import Expression
from pdedsl.engine.work import Work, factorisation_cost, jacobian_cost

_WIDENING = 1.5
_MORE_POINTS = 1.5
_BYTES_A_PAIR = 320  # of the memory for each pair of weights, which bounds the time too


def estimated_error(
    network: Network, surveys: Sequence[Survey], anchors: Anchors, sizes: Sizes, work: Work, random: Random
) -> float:
    """The largest relative L2 error among the fields. `surveys` are of this network, at points it has not seen."""
    loss = sum(survey.loss for survey in surveys)
    if loss in (0, math.inf):
        return loss
    wider = widened(network, round(network.width * _WIDENING), anchors, random)
    free = _free_weights(network, wider, random)

    def batches() -> Iterator[Batch]:
        for survey in surveys:
            count = round(_MORE_POINTS * sizes.points_for(survey.term, len(free)))
            chosen, measure = thinned(survey, count, random)
            work.spent += jacobian_cost(survey.term, len(chosen), wider, len(free))
            weights = survey.row_weights[chosen] * measure.sqrt()[:, None]
            mine = work.ranks.share(len(chosen))
            yield from batches_of(survey.term, survey.points[chosen[mine]], weights[mine], wider)

    correction = _linear_correction(wider, batches(), free, work.ranks)
    work.spent += factorisation_cost(len(free), wider)
    inside = next(survey for survey in surveys if survey.term.interior)
    return _relative_change(sizes.system.values, wider, correction, inside)


def _free_weights(narrow: Network, wide: Network, random: Random) -> Tensor:
    """The indices of the weights to correct. Those into new units do nothing, since nothing reads those units."""
    free = torch.ones_like(wide.blocks.vector, dtype=torch.bool)
    for name in wide.hidden:
        wide.blocks.views(free)[name][narrow.width :] = False
    indices = free.nonzero().flatten()
    most = math.isqrt(int(hardware_of(wide.scale).memory / _BYTES_A_PAIR))
    return indices[random.permutation(len(indices))[:most]].sort().values


def _linear_correction(network: Network, batches: Iterable[Batch], free: Tensor, ranks: Ranks) -> Tensor:
    """The change in the free weights that best cancels the residual, to first order."""
    gradient = network.scale.new_zeros(len(free))

    def blocks() -> Iterator[Tensor]:
        for batch in batches:
            jacobian = gradient.new_empty(batch.rows, network.size)
            residual = batch.linearise(network, jacobian).flatten()
            jacobian = jacobian[:, free]
            gradient.addmv_(jacobian.T, residual)
            yield jacobian

    factor = Factor((ridged_root(ranks.sum(lower_gram(blocks(), len(free), gradient))),))
    change = ranks.leading(-factor.solve(ranks.sum(gradient)))
    return torch.zeros_like(network.blocks.vector).index_copy(0, free, change)


def _relative_change(values: Expression, network: Network, change: Tensor, inside: Survey) -> float:
    def norms(fields: Tensor) -> Tensor:
        return (inside.weights.double() @ fields.double().square()).sqrt()

    # A complex step gives the derivative without the cancellation of a finite difference.
    step = math.sqrt(torch.finfo(change.dtype).eps) / max(1.0, float(change.abs().max()))
    stepped = network.holding(torch.complex(network.blocks.vector, step * change))
    fields = evaluate(values, stepped, inside.draw.points)
    # A field that is zero, beside others that are not, is measured against its scale.
    least = 0.1 * network.scale * (norms(fields.real - network.offset) / network.scale).max()
    error = float((norms(fields.imag) / step / torch.maximum(norms(fields.real), least)).max())
    return error if math.isfinite(error) else math.inf

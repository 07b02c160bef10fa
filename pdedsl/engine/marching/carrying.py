"""The error of a march: each window's own, and that of its start as the linearised equations carry it through.

Both are solved for with the factor of the window's own estimate, and their sum is the next window's error at its start.
This is the power iteration that finds a Lyapunov exponent, so the estimate grows as fast as the problem lets errors.
"""

import math
from dataclasses import dataclass, replace

from torch import Tensor

from pdedsl.engine.estimate.correction import Change, Correction
from pdedsl.engine.runtime.ranks import Ranks
from pdedsl.engine.runtime.serialisation import as_the_leader_has
from pdedsl.engine.terms import Expression, System


@dataclass(frozen=True)
class _Tuning:
    end: float = 0.1  # the share of a window that stands for its end
    least_at_the_end: float = 0.01  # of a field's size in the window, for an error there to be measured against


_TUNING = _Tuning()


@dataclass(frozen=True)
class Carried:
    change: Change  # that would cancel the whole error
    norms: Tensor  # of the fields, as root mean squares: (measure, field)
    errors: Tensor
    own_share: float  # of the window in that error
    own_at_the_end: float  # relative, of the worst field


def carried_through(
    system: System, state: Expression, correction: Correction, error: float, before: Carried | None, ranks: Ranks
) -> Carried:
    """`error` is the window's own, which other checks may have put above that of its correction."""
    fields, norms = correction.fields, correction.norms
    whole = own = correction.vector * _factor(error, worst_ratio(fields.moved_by([correction.vector]), norms))
    if before:
        inherited = _response(state, correction, before)
        # The signs of two estimates mean too little for one to cancel the other.
        whole = max(inherited + own, inherited - own, key=lambda each: worst_ratio(fields.moved_by([each]), norms))
    low, high = system.low[system.space], system.high[system.space]
    is_late = (fields.points[:, system.space] - (high if system.arrow > 0 else low)).abs() < _TUNING.end * (high - low)
    end = replace(fields, measures=fields.measures * is_late)
    # A field that has all but died away in this window may come back in a later one.
    at_the_end = worst_ratio(end.moved_by([own]), end.of_the_fields().maximum(_TUNING.least_at_the_end * norms))
    errors = fields.moved_by([whole])
    own_share = _factor(error, worst_ratio(errors, norms))
    carried = Carried(Change(fields.network, whole), norms, errors, own_share, at_the_end)
    return as_the_leader_has(carried, ranks, norms.device)


def _response(state: Expression, correction: Correction, before: Carried) -> Tensor:
    """To a change of the start. What this window's network cannot hold of it is taken to grow as the rest does.

    Only the last window's own part can be so rough. Any more is noise of the fit, which must not compound.
    """
    (start,), network, linear = correction.starts, correction.fields.network, correction.linear
    rows = start.weights.new_empty(start.rows, network.size)
    batches = list(start.batches(network))
    for batch, block in zip(batches, rows.split([batch.rows for batch in batches]), strict=True):
        batch.linearise(network, block)
    shift = (start.weights * before.change.of(state, start.points.sites[:, 0])).flatten()
    (response,) = linear.spread([linear.factor.solve(shift @ rows[:, linear.free])])
    return response * min(1 + before.own_share, _factor(float(shift.norm()), float((rows @ response).norm())))


def worst_ratio(errors: Tensor, norms: Tensor) -> float:
    return float((errors / norms).where(errors != 0, 0).nan_to_num(math.inf, math.inf).max())


def _factor(wanted: float, found: float) -> float:
    return wanted / found if found else 1

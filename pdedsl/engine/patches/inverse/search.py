"""The search for constants that fit, with loose solves: over ever longer horizons, and if need be from other starts.

Over many periods or much growth the misfit has many minima, but over a short time it has one. So a march is
fitted only as far as its linearisation holds, which is further each time, as the constants come to be better known.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

from torch import Tensor

from pdedsl.engine.balancing.noise import looks_like_noise
from pdedsl.engine.patches.inverse.descent import Iterate, descended
from pdedsl.engine.patches.inverse.forward import Forward


@dataclass(frozen=True)
class _Tuning:
    # Against the spread of the measured values.
    linear: float = 2.0  # the effect on a row of the doubt about the constants, which at first is their own size
    enough: tuple[float, float] = (1e-2, 1e-3)  # the least change that is worth a step, before and at the last horizon
    lost: float = 0.5  # a misfit at which there is nothing to be kept by a short step of the horizon
    fitting: float = 0.02  # a misfit that needs no other start, even if it is smooth

    felt: float = 0.03  # a change of the prediction, against the misfit
    factors: tuple[float, ...] = (3, 10, 1e3, 1e6, 1e9, 1e12)  # on the guesses, and their inverses
    deviations: float = 4.0  # standard errors, that a fitted constant may be off
    growths: tuple[float, float] = (1.1, 2.0)  # of the rows from one horizon to the next: the least and the most
    most_restarting: float = 3.0  # the work of the other starts, in times the work of the first start
    least_restarting: float = 5e11


_TUNING = _Tuning()


class Search:
    def __init__(self, forward: Forward, tolerance: float) -> None:
        self._forward, self._tolerance, self._budget = forward, tolerance, forward.setting.budget
        self._progress = forward.tables.progress.sort().values
        self._last = float(self._progress[-1])

    def opening(self, guesses: Tensor) -> Iterate:
        return Iterate(self._forward.at(guesses, self._tolerance, self._last), self._last, self._forward.tables.spreads)

    def fitted(self, opening: Iterate) -> Iterator[Iterate]:
        """Gives the best iterate so far after each solve."""
        budget, before = self._budget, self._budget.spent - opening.prediction.work
        if not len(opening.prediction.constants):
            return
        first = self._last if fits(opening) else self._horizon(self._linear_rows(opening, opening.sizes.diag()))
        best = yield from self._lengthened(opening, first)
        left = max(_TUNING.least_restarting, _TUNING.most_restarting * (budget.spent - before))
        starts = self._other_starts(opening)
        yield best
        while not fits(best) and left > 0 and not budget.reason_to_stop():
            try:
                constants = next(starts)
            except StopIteration:
                break
            if constants is not None:
                before = budget.spent
                start = replace(opening, horizon=self._horizon(0)).tried(constants)
                other = yield from self._lengthened(start, start.horizon, best)
                best, left = other if other.loss < best.loss else best, left - (budget.spent - before)
            yield best

    def _horizon(self, rows: int) -> float:
        """That holds so many, and more than there are constants; or all, if few would be left."""
        rows = max(rows, len(self._forward.setting.system.guesses) + 1)
        return float(self._progress[rows - 1]) if 4 * rows < 3 * len(self._progress) else self._last

    def _rows(self, horizon: float) -> int:
        return int((self._progress <= horizon).sum())

    def _linear_rows(self, at: Iterate, doubt: Tensor) -> int:
        """How many come before the first that such changes of the constants would throw off, or that was not reached.

        The constants may still be so far off that the solution blows up on the way.
        """
        tables, prediction = self._forward.tables, at.prediction
        effects = (prediction.slopes @ doubt).norm(dim=1) / tables.spreads[tables.owners]
        is_beyond = (effects > _TUNING.linear) | (tables.progress > prediction.reach)
        return int((tables.progress < tables.progress.where(is_beyond, math.inf).min()).sum())

    def _lengthened(
        self, at: Iterate, horizon: float, rival: Iterate | None = None
    ) -> Generator[Iterate, None, Iterate]:
        """Against a `rival` it ends as soon as it has lost."""
        while True:
            is_last = horizon == self._last
            descent = descended(replace(at, horizon=horizon), _TUNING.enough[is_last], not is_last)
            for at in descent:
                yield rival or at
            if is_last or at.loss >= (rival.loss if rival else math.inf) or self._budget.reason_to_stop():
                return replace(at, horizon=self._last)
            is_on_track = at.loss < (_TUNING.lost * at.signal) ** 2
            rows, doubt = self._rows(horizon), is_on_track * _TUNING.deviations * at.doubt
            least, most = (math.ceil(growth * rows) for growth in _TUNING.growths)
            if (prediction := at.prediction).reach < (furthest := self._horizon(most)):
                prediction = self._forward.at(prediction.constants, prediction.tolerance, furthest, prediction)
                at = replace(at, prediction=prediction)
                yield rival or at
            linear = self._linear_rows(at, doubt)
            horizon = (
                furthest
                if linear >= self._rows(furthest)
                else float(self._progress[min(max(least, linear), len(self._progress)) - 1])
            )

    def _other_starts(self, opening: Iterate) -> Iterator[Tensor | None]:
        """The guesses, moved in each direction until the prediction changes. None stands for a solve where it did not.

        That is far, if they lie on a plateau: where the fields have long since decayed, or an outbreak never comes.
        """
        guesses = opening.prediction.constants
        alone = list((guesses != 0).diag()[guesses != 0])
        # All together too, which for rates is a change of the unit of time.
        ways = [(moves, power) for moves in [guesses != 0] * (len(alone) > 1) + alone for power in (-1, 1)]
        for factor in _TUNING.factors:
            waiting, ways = ways, []
            for moves, power in waiting:
                constants = guesses.where(~moves, guesses * factor**power)
                is_new = self._is_new(opening, constants)
                ways += [(moves, power)] * (is_new is False)
                yield constants if is_new else None
        yield from (guesses.where(~moves, -guesses) for moves in alone)

    def _is_new(self, opening: Iterate, constants: Tensor) -> bool | None:
        """None if the equations can be solved less far there, so that there is no use in going on."""
        is_moved = constants != opening.prediction.constants
        if opening.jacobian[:, is_moved].square().sum() > _TUNING.felt**2 * opening.loss:
            return True
        trial = opening.tried(constants, with_slopes=False)
        if further := self._rows(trial.prediction.reach) - self._rows(opening.prediction.reach):
            return further > 0 or None
        return bool((trial.residual - opening.residual).square().sum() > _TUNING.felt**2 * opening.loss)


def fits(at: Iterate) -> bool:
    """Whether what is left of each table is small or passes for noise."""
    tables = at.prediction.forward.tables
    return at.loss < math.inf and all(
        each.loss < _TUNING.fitting**2 * len(each.points) or looks_like_noise(each)
        for each in tables.with_misfit(at.prediction.misfit, tables.spreads)
    )

"""A solution on patches over the whole domain, what is known of its error, and how much work that error is worth."""

import math
from dataclasses import dataclass, replace

from torch import Tensor

from pdedsl.engine.ansatz.patches import Patches
from pdedsl.engine.estimate.records import Amplification
from pdedsl.engine.loss.residuals import evaluate
from pdedsl.engine.patches.setting import Setting
from pdedsl.engine.runtime.budget import allowance_for
from pdedsl.settings import Settings


@dataclass(frozen=True)
class _Tuning:
    least_work: float = 1e12  # about half a minute, once the error is under `enough`
    enough: float = 1e-6
    growth: float = 1.5  # of the work, for each digit that is missing
    useful: float = 2  # missing digits, beyond which each counts twice
    most_work: float = 1.5e13
    meaningful: float = 0.1  # an error under which an estimate can be held against what came next
    rounding: float = 1e-7  # one under which a finer mesh may well be worse
    most_distrust: float = 30.0


_TUNING = _Tuning()
MOST_WORK = _TUNING.most_work


@dataclass(frozen=True)
class Misfit:
    """The part of an `Estimate` that comes from tables."""

    standard_errors: list[float]
    noise: dict[str, float]
    is_noise_known: bool
    is_mostly_noise: bool


@dataclass(frozen=True)
class Answer:
    patches: Patches
    samples: Tensor  # some of the interior collocation points
    errors: list[float]  # relative L2, of each field
    references: list[float]  # what those are relative to
    residual: float  # of the weighted rows, against that of constant fields
    is_stuck: bool  # it is resolved, and a higher degree leaves that residual as it is
    stability: Amplification | None = None
    trouble: str | None = None  # why it is wrong, if that is known
    is_certain: bool = False  # that the fault is the problem's
    misfit: Misfit | None = None

    @property
    def error(self) -> float:
        return max(self.errors)

    def allowance(self, settings: Settings) -> float:
        """Effort follows need."""
        missing = math.log10(min(1, max(self.error, _TUNING.enough)) / _TUNING.enough)
        gain = _TUNING.growth ** (missing + max(0, missing - _TUNING.useful))
        usual = min(_TUNING.most_work, _TUNING.least_work * gain)
        return allowance_for(usual, settings.tol, settings.max_time)

    def after(self, earlier: "Answer | None", setting: Setting, most_trust: float = 1) -> "Answer":
        """The change shows how wrong the earlier answer was, and so how far off the estimates are."""
        if not earlier or not 0 < earlier.error < _TUNING.meaningful or self.error > earlier.error:
            return self
        ratio, least = (
            self._change_from(earlier, setting) / earlier.error,
            1 / most_trust if self.error < earlier.error / 10 else 1,
        )
        distrust = min(_TUNING.most_distrust, max(least, ratio, min(1, 3 * ratio)))
        return replace(self, errors=[distrust * error for error in self.errors])

    def or_else(self, earlier: "Answer | None", setting: Setting) -> "Answer":
        """A larger estimate may come from seeing more, so the earlier answer stays only if this one bears it out."""
        if not earlier or self.error <= earlier.error:
            return self
        return (
            earlier if earlier.error < _TUNING.rounding or self._change_from(earlier, setting) < earlier.error else self
        )

    def _change_from(self, earlier: "Answer", setting: Setting) -> float:
        draw = next(each.draw for each in setting.validations if each.term.interior)
        old, new = (evaluate(setting.system.values, each.patches, draw.points) for each in (earlier, self))
        change = (draw.log_weights.exp() @ (new - old).square()).sqrt() / new.new_tensor(self.references)
        return float(change.nan_to_num(0).max())

"""The status of a solve. A cause of failure is named only on evidence; otherwise the problem was just not solved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pdedsl.engine.estimate.records import Estimate, Verdict
from pdedsl.engine.estimate.residual_norms import ResidualNorms
from pdedsl.engine.runtime.budget import INTERRUPTED, OUT_OF_TIME
from pdedsl.engine.terms import System
from pdedsl.settings import Settings

_METHODS = "preset", "sampler", "optimizer", "network", "dtype", "points", "width", "depth", "epochs", "batch"


@dataclass(frozen=True)
class _Limits:
    """Where the evidence tips."""

    failing_residual: float = 0.1
    # An answer that is a tenth wrong must fail, and the estimate tends to fall short on the worst answers.
    failing_estimate: float = 0.05
    # Well-posed problems have up to 1e-5, in proportion to their condition number; others 6e-4 and more.
    most_null_space_share: float = 2e-4
    least_mode_share: float = 0.01  # of a singular mode, for a field to be named as free
    solved: float = 1e-2  # a relative residual at which the linearisation is that at a solution
    removable: float = 0.5  # a share of the loss; if polynomials can remove more, the problem is not to blame
    well_conditioned: float = 100  # a stability constant
    ill_conditioned: float = 1e4
    most_rate: float = 10  # of the operator's own lengths in half the domain; a problem with more is stiff


_LIMITS = _Limits()
FAILING_ESTIMATE = _LIMITS.failing_estimate


def ended_early(system: System, time: float) -> str:
    """The message of a march that did not come to the end."""
    return (
        f"not solved: the solve ended at {system.inputs[system.space]} = {time:.6g}, and can be trusted only up to "
        "there\nResume it with a time limit, or shorten the span."
    )


def trusted_only(system: System, time: float) -> str:
    """That of a march whose error outgrew the fields."""
    return (
        f"errors grow so fast that the solution can be trusted only up to {system.inputs[system.space]} = {time:.4g}\n"
        "The problem is chaotic or unstable; shorten the span."
    )


@dataclass(frozen=True)
class Evidence:
    system: System
    unresolved: Mapping[str, float]  # the share of the data's mass that no point can see, by where it is
    rates: Sequence[float]  # of the operator's own lengths in half the domain, along each input
    has_detail: bool  # whether the data has narrow features, or the domain places that volume hides
    residual_norms: ResidualNorms
    estimate: Estimate

    @property
    def error(self) -> float:
        # An answer that is stuck is a compromise, which is as far from each demand as the residual says.
        compromise = self.residual_norms.worse_residual if self.estimate.is_stuck else 0
        return max(self.estimate.error, compromise, *self.unresolved.values())

    @property
    def is_wrong(self) -> bool:
        return (
            self.residual_norms.worse_residual > _LIMITS.failing_residual
            or self.error > _LIMITS.failing_estimate
            or bool(self._loose)
        )

    @property
    def is_hopeless(self) -> bool:
        """Whether no smaller residual could make the answer one to trust."""
        is_solved = self.residual_norms.worse_residual < (_LIMITS.solved if self._is_linear else _LIMITS.solved**3)
        return is_solved and (bool(self._loose) or self.estimate.is_ill_posed)

    @property
    def _is_linear(self) -> bool:
        return all(term.is_linear for term in self.system.terms)

    @property
    def _loose(self) -> list[str]:
        """The fields that have a share in the null space: a change that no term notices."""
        found, names = self.estimate.amplification, self.system.names
        if found and found.is_singular:
            loose = [share > _LIMITS.least_mode_share for share in found.shares]
        elif found and found.is_settled and found.constant > _LIMITS.ill_conditioned and self._is_linear:
            loose = []  # the network's coarser test took ill-conditioning for a null space
        else:
            loose = [part > _LIMITS.most_null_space_share for part in self.estimate.unseen]
        return [f"`{name}`" for name, is_loose in zip(names, loose, strict=False) if is_loose]

    @property
    def _is_singular(self) -> bool:
        """Whether that change is a true mode, and not one that fast growth or stiffness makes hard to notice."""
        if found := self.estimate.amplification:
            return found.is_singular and (
                found.is_settled or (self._is_linear and self._is_tame and not found.is_growth)
            )
        return bool(self._loose) and self._is_tame

    @property
    def _is_tame(self) -> bool:
        return max(self.rates) < _LIMITS.most_rate

    @property
    def _conflicts(self) -> bool:
        """No change lowers the residual, and not because the problem is too hard for any to be found."""
        found = self.estimate.amplification
        if not self.estimate.is_stuck or (found and found.removable > _LIMITS.removable):
            return False
        return self._is_tame and not self.has_detail and (not found or found.constant < _LIMITS.well_conditioned)

    def verdict(self, settings: Settings, reason: str) -> Verdict:
        if self.residual_norms.undefined:
            advice = "Look for a root, logarithm or quotient that fails there."
            return Verdict("failed", f"{self.residual_norms.undefined}\n{advice}")
        if self.is_wrong:
            return Verdict("failed", self._cause() or self._not_solved(settings, reason))
        if not self.estimate.is_noise_known:
            return Verdict(
                "budget",
                "the data has too few rows to tell its noise from the fit, so a standard error that rests on them "
                "is unknown, and the estimate holds only if they are exact",
            )
        if self.error <= settings.tol:
            return Verdict("converged", f"the estimated error is under the tolerance of {settings.tol:g}")
        conflict = f"; the conditions seem to conflict, most of all in {self.residual_norms.worst}" * self._conflicts
        return Verdict("budget", f"stopped because {reason}{conflict}")

    def _cause(self) -> str | None:
        found, residual, system = self.estimate.amplification, self.residual_norms.worse_residual, self.system
        for label, share in self.unresolved.items():
            if share > _LIMITS.failing_estimate:
                return f"{label} has a feature that is too narrow for the arithmetic to resolve\nWiden it."
        if self.estimate.is_ill_posed and (self._is_linear or residual < _LIMITS.solved):
            return (
                "the problem is ill-posed: the shorter a wave is, the faster it grows, so that the least change of the "
                "data changes the solution without bound\nCheck the sign of the diffusion, and whether the data "
                "belongs at the `initial` or the `final` time."
            )
        is_singular = self._is_singular
        # An operator that is blind to some change also cannot reach every right-hand side.
        is_out_of_reach = is_singular and (found.removable < _LIMITS.removable if found else self.estimate.is_stuck)
        if self._is_linear and residual > _LIMITS.solved and (self._conflicts or is_out_of_reach):
            return (
                f"no change lowers the relative residual from {residual:.2g}, "
                f"most of it in {self.residual_norms.worst}\n"
                "The problem probably has no solution. Check that the conditions agree with each other, with the "
                "equations and with any data; given only fluxes, for example, they must balance the source."
            )
        if is_singular and (residual < _LIMITS.solved or (found and (self._is_linear or found.is_settled))):
            return (
                f"the solution is not unique: {', '.join(self._loose)} can change and no equation or condition "
                "notices\nAdd the boundary or initial condition that is missing, or fix the free level or amplitude "
                "with a `constraint`, at a point or on a mean."
            )
        if self.estimate.kink:
            return (
                f"not solved: the answer has a kink near {self.estimate.kink} that a viscosity solution cannot have\n"
                "Add a little diffusion to the equation, which picks that solution."
            )
        if self.estimate.is_mostly_noise and self.estimate.error > _LIMITS.failing_estimate:
            return (
                f"the misfit of the data leaves `{system.names[self.estimate.worst_field]}` uncertain by "
                f"{self.estimate.error:.0%}\nGive more rows or more telling ones, or check that the model fits them."
            )
        return None

    def _not_solved(self, settings: Settings, reason: str) -> str:
        found, residual = self.estimate.amplification, self.residual_norms.worse_residual
        if (
            found
            and found.is_growth
            and found.constant > _LIMITS.well_conditioned
            and found.error > _LIMITS.failing_estimate
        ):
            advice = f"Errors grow at least {found.constant:.0e} times as time goes on; a shorter span may help."
        elif residual < _LIMITS.solved**2 and (found.constant > _LIMITS.ill_conditioned if found else self._loose):
            advice = "The residual says little about the error here. Check that each part of the boundary has its "
            advice += "conditions, and each field its level; otherwise the problem is stiff or ill-conditioned."
        elif reason in (INTERRUPTED, OUT_OF_TIME) or settings.stages:
            advice = "It was cut short, so resume it or allow it more."
        elif any(getattr(settings, name) != getattr(Settings(), name) for name in _METHODS):
            advice = "Try the default settings."
        else:
            advice = "A smaller domain or time span, broader features or another seed may help."
        return (
            f"not solved: when {reason}, the estimated error was {self.error:.2g} and the relative residual "
            f"{residual:.2g}, most of it in {self.estimate.worst or self.residual_norms.worst}\n{advice}"
        )

"""Whether a solve should end after a stage, and why."""

from pdedsl.engine.balancing.noise import NOISY, is_limited_by_noise
from pdedsl.engine.estimate.status import Evidence
from pdedsl.engine.strategy.context import Context
from pdedsl.engine.strategy.multi_start import MultiStart
from pdedsl.engine.strategy.start import Start
from pdedsl.engine.strategy.training import Training

LAST_STAGE = "the last stage was reached"


def reason_to_stop(context: Context, starts: MultiStart, stages: int) -> str | None:
    """A collective. `stages` counts those that have been reported, the untrained network's among them."""
    training, tol, early_stopping = starts.best(), context.sizes.settings.tol, context.preset.early_stopping
    if training.best.residual_norms.undefined:
        return "the residual was undefined"
    if early_stopping and training.may_meet(tol):
        evidence = evidence_of(context.start, training)
        if evidence.error <= tol and not evidence.is_wrong:
            return "the tolerance was met"
        if evidence.is_hopeless:
            return "no smaller residual could settle the solution"
    if context.budget.cut_short:
        return context.budget.cut_short
    if is_limited_by_noise(training.state.scales):
        return NOISY
    if training.state.fits_its_points:
        return "the loss and its variance were under the tolerance"
    if stages > context.sizes.stages:
        return LAST_STAGE
    stalled = early_stopping and starts.is_decided and training.stalled
    return context.budget.reason_to_stop() or ("it stopped gaining" if stalled else None)


def evidence_of(start: Start, training: Training) -> Evidence:
    """It costs an a-posteriori estimate of the error, once for each best network."""
    has_detail = any(proposal.flows or proposal.subdivisions or proposal.middle for proposal in start.proposals)
    problem = start.system, start.unresolved, start.stiffness.rates, has_detail
    return Evidence(*problem, training.best.residual_norms, training.estimate())

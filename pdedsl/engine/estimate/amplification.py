"""How far the equations amplify a residual: the stability constant of the linearised problem, sup |v|/|Lv|.

A network's own tangent space holds a mode that grows by e^50 to a few digits only, and so takes it for harmless. Here v
ranges over polynomials, which hold it to rounding, and the least-squares problem is solved by QR. The factor of the
leading columns comes free, and shows whether the constant has settled. If not, the degree is raised.

With L = QR and the mass matrix M, the constant squared is the largest eigenvalue of R⁻ᵀMR⁻¹, found by power iteration
(Trefethen and Bau, Numerical Linear Algebra, 1997). Few collocation points tend to make it a little too large.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pdedsl.engine.ansatz.protocol import Ansatz
from pdedsl.engine.estimate.polynomials import Polynomials
from pdedsl.engine.estimate.records import Amplification
from pdedsl.engine.loss.residuals import Points, field_gradients, weighted_rows
from pdedsl.engine.loss.scales import Scales
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.proposal import ChebyshevProposal
from pdedsl.engine.sampling.samplers import thinned
from pdedsl.engine.sampling.validation import Validation, points_of
from pdedsl.engine.taylor.jets import channel_order
from pdedsl.engine.terms import System, Term

_CHUNK_ENTRIES = 2_000_000


@dataclass(frozen=True)
class _Stability:
    """The sizes of the spectral problem, and what is made of its constant."""

    most_inputs: int = 4
    # The most columns, the highest degree, and the share of them to compare with. A constant that grows no faster than
    # the columns do has settled.
    rounds: Sequence[tuple[int, int, float]] = (300, 100, 1 / 3), (1200, 600, 2 / 3)
    least_polynomials: int = 9
    points_a_column: int = 2
    least_points: int = 64  # of a condition
    ridge: float = 1e-14
    iterations: int = 12
    mild: float = 3  # a constant under this is not worth a higher degree
    strong: float = 100  # over this, growth in time that has not settled is taken to have no bound
    singular: float = 1e11  # beyond which rounding decides
    chance: float = 0.01  # the share of a residual that is taken to lie along the worst mode, whatever the points say
    most_early_share: float = 1e-2  # of a growing mode, in the first third of the time span


_STABILITY = _Stability()


def amplification_of(
    system: System, ansatz: Ansatz, validations: Sequence[Validation], scales: Scales, norms: Tensor, random: Random
) -> Amplification | None:
    """`norms` are what each field's error is measured against. None where polynomials cannot tell.

    That is with many inputs, and where measurements of a field in space may stand in for conditions.
    """
    if len(system.low) > _STABILITY.most_inputs or (system.space and any(term.measured for term in system.terms)):
        return None
    for columns, degree, share in _STABILITY.rounds:
        count = max(_STABILITY.least_polynomials, min(columns // system.unknowns, degree ** len(system.low)))
        problem = _LeastSquares.of(Polynomials(system, count), ansatz.to(torch.float64), validations, scales, random)
        mode = problem.worst_mode(count, random)
        constant = float(problem.sizes(mode).norm())
        growth = constant / float(problem.sizes(problem.worst_mode(round(share * count), random)).norm())
        is_settled = not growth > 1 / share or constant < _STABILITY.mild
        if is_settled or constant > _STABILITY.singular:
            break
    relative = scales.size.double() / norms
    # What still grows with the degree is taken to go on so.
    chance = along_the_worst_mode(validations) * (1 if is_settled else growth**2)
    errors = problem.sizes(problem.correction()).maximum(chance * problem.sizes(mode)) * relative
    is_growth = problem.grows_in_time(mode)
    # No degree holds a mode that grows by twenty orders, so growth that has not settled has no bound.
    is_unbounded = constant > _STABILITY.singular or (is_growth and not is_settled and constant > _STABILITY.strong)
    error = math.inf if is_unbounded and chance else float(errors[: system.unknowns].nan_to_num(0).max())
    return Amplification(
        constant,
        error,
        is_settled,
        is_singular=constant > _STABILITY.singular,
        is_growth=is_growth,
        shares=(problem.sizes(mode) / constant).tolist(),
        removable=problem.removable,
    )


def along_the_worst_mode(validations: Sequence[Validation]) -> float:
    """The part of the residual that is taken to lie there."""
    return _STABILITY.chance * sum(validation.mean_size for validation in validations)


@dataclass(frozen=True)
class _LeastSquares:
    """The columns are the inferred constants, and then each polynomial for each unknown, in the fields' own sizes."""

    system: System
    triangle: Tensor
    reachable: Tensor  # the residual in the columns' orthonormal basis
    removable: float  # of the loss
    points: Tensor  # inside the domain
    values: Tensor  # (point, polynomial) there, times the root of each point's measure

    @staticmethod
    def of(
        basis: Polynomials, ansatz: Ansatz, validations: Sequence[Validation], scales: Scales, random: Random
    ) -> "_LeastSquares":
        blocks: list[Tensor] = []
        inside = []
        for validation in validations:
            for points, weights, measure in _collocation(basis, validation, scales, random):
                blocks += _rows(basis, validation.term, points, weights * measure.sqrt()[:, None], ansatz, scales)
                inside += [(points.sites[:, 0], measure)] * validation.term.interior
        rows = torch.cat(blocks).nan_to_num_(0, 0, 0)
        lengths = rows.norm(dim=0)
        ridge = (_STABILITY.ridge * lengths[:-1].clamp(min=1)).diag()
        triangle = torch.linalg.qr(torch.cat([rows, torch.nn.functional.pad(ridge, (0, 1))]), mode="r").R
        at, measure = map(torch.cat, zip(*inside, strict=True))
        values = basis.jet(basis.system.values.channels, at)[0] * (measure / measure.sum()).sqrt()[:, None]
        removable = float((triangle[:-1, -1].norm() / lengths[-1]).nan_to_num(1)) ** 2
        return _LeastSquares(basis.system, triangle[:-1, :-1], triangle[:-1, -1], removable, at, values)

    def correction(self) -> Tensor:
        return torch.linalg.solve_triangular(self.triangle, self.reachable[:, None], upper=True)[:, 0]

    def worst_mode(self, count: int, random: Random) -> Tensor:
        """Among the first `count` polynomials, the largest change whose residual has norm one: by power iteration."""
        constants, size = len(self.system.guesses), len(self.system.guesses) + count * self.system.unknowns
        triangle, values = self.triangle[:size, :size].contiguous(), self.values[:, :count]
        gram, residual = values.T @ values, random.normal(size, 1).double()
        for _ in range(_STABILITY.iterations):
            mode = torch.linalg.solve_triangular(triangle, residual / residual.norm(), upper=True)
            pulled = torch.cat([0 * mode[:constants], (gram @ mode[constants:].view(count, -1)).view(-1, 1)])
            residual = torch.linalg.solve_triangular(triangle.T, pulled, upper=False)
        return mode[:, 0]

    def sizes(self, change: Tensor) -> Tensor:
        """The root mean square of each field, with zero for the constants."""
        return torch.cat([self._fields(change).norm(dim=0), 0 * change[: len(self.system.guesses)]])

    def grows_in_time(self, change: Tensor) -> bool:
        """Whether next to nothing of it lies in the third of the time span that is nearest to the data."""
        if not self.system.arrow:
            return False
        time, fields = self.system.arrow * self.points[:, self.system.space], self._fields(change)
        return bool(
            fields[time < time.min().lerp(time.max(), 1 / 3)].norm() < _STABILITY.most_early_share * fields.norm()
        )

    def _fields(self, change: Tensor) -> Tensor:
        coefficients = change[len(self.system.guesses) :].reshape(-1, self.system.unknowns)
        return self.values[:, : len(coefficients)] @ coefficients


def _collocation(
    basis: Polynomials, validation: Validation, scales: Scales, random: Random
) -> Iterator[tuple[Points, Tensor, Tensor]]:
    """Points, row weights and measures: half where the residual is, and half where polynomials need them."""
    term = validation.term
    of_a_condition = max(_STABILITY.least_points, basis.count // 2)
    count = term.at_most(_STABILITY.points_a_column * basis.count if term.interior else of_a_condition)
    if term.rules and term.region.cube_dimension:
        # Each point has thousands of quadrature nodes.
        count, parts = _STABILITY.points_a_column * basis.constant_in_space, []
    else:
        chosen, measure = thinned(validation, count, random)
        parts = [(validation.points[chosen], measure)]
    if term.region.cube_dimension:
        draw = ChebyshevProposal(term.region).draw(count, random)
        parts += [(points_of(basis.system, term, draw), draw.log_weights.exp())] if len(draw.points) else []
    for points, measure in parts:
        weights = scales.row_weights(term, points) / scales.trust.get(term.label, 1)
        weights = weights * _lifting(term, points, parts[-1][0], scales) if term.interior else weights
        yield Points(points.sites.double(), points.data.double()), weights.double(), measure.double() / len(parts)


def _lifting(term: Term, points: Points, typical: Points, scales: Scales) -> Tensor:
    """A spike in a lower-order coefficient scales its own rows down. Its mass acts on the solution all the same."""
    channels = term.expression.channels
    lower = sum(channel_order(channel) < channels.order for channel in channels.all)

    def sizes(at: Points) -> Tensor:
        parts = scales.sensitivities(term, at).sum(-1)
        return torch.stack([parts.sum(1), parts.sum(1) / parts[:, lower:].sum(1)]).mT

    return (sizes(points) / sizes(typical).median(1, keepdim=True).values).nan_to_num(1, 1).amin(0).clamp(min=1)


def _rows(
    basis: Polynomials, term: Term, points: Points, weights: Tensor, ansatz: Ansatz, scales: Scales
) -> Iterator[Tensor]:
    """Of the Jacobian, with the residual as the last column."""
    expression, unknowns = term.expression, basis.system.unknowns
    length = max(1, _CHUNK_ENTRIES // (term.site_count * basis.count * max(len(expression.channels), unknowns)))
    for start in range(0, len(points), length):
        chunk, factors = points[start : start + length], weighted_rows(term, weights[start : start + length])
        sites = chunk.sites.flatten(0, 1)
        fields = ansatz.jet(expression, sites)
        values, gradients = field_gradients(expression, fields, chunk.data.flatten(0, 1))
        # A table's misfit is noise, which the other estimate accounts for.
        residual = (values.view_as(factors) * factors).sum(1) * (not term.measured)
        jet = basis.jet(expression.channels, sites).unflatten(1, factors.shape[:2])
        for component, gradient in enumerate(gradients):
            pulled = gradient.unflatten(1, factors.shape[:2]) * factors[..., component, None] * scales.size
            of_unknowns = torch.einsum("cpsb,cpsu->pbu", jet, pulled[..., :unknowns]).flatten(1)
            yield torch.cat([pulled[0, ..., unknowns:].sum(1), of_unknowns, residual[:, component, None]], 1)

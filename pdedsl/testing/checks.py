"""The properties of one term. Each raises a `Counterexample`, or returns how many values it could judge.

A value is not judged where the reference has none to trust: outside a function's domain, within rounding of a
switch, or near overflow.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from pdedsl.language.symbolic.agreement import DISAGREES
from pdedsl.problem import OnBoundary
from pdedsl.testing.fields import SmoothField, abridged, exact_partials
from pdedsl.testing.networks import RandomNetwork, network_partials, random_network
from pdedsl.testing.reference import RANGE, Bounded
from pdedsl.testing.residuals import Residuals
from pdedsl.testing.subjects import Sample, Subject, centre_and_radius

_JACOBIAN_POINTS, _JACOBIAN_GROUPS = 3, 7
_JACOBIAN_TOLERANCE = 1e-9


class Counterexample(AssertionError):
    """The generated code is wrong. The message gives the fields, one point, and the two values there."""


def check_fields(subject: Subject, sample: Sample, field: SmoothField) -> int:
    """On a smooth field, the generated residual equals the reference's."""
    residuals = Residuals(subject, sample)
    fields = field.partials(residuals.sites, subject.partials)
    return _require_close(residuals, repr(field), residuals.generated(fields.value), residuals.expected(fields))


def check_network(subject: Subject, sample: Sample, drawn: RandomNetwork) -> int:
    """The residual as training computes it equals the reference's, with derivatives by nested autograd."""
    residuals, network = Residuals(subject, sample), random_network(subject.system, *drawn)
    expected = residuals.expected(network_partials(subject.problem, network, residuals.sites, subject.partials))
    return _require_close(residuals, repr(drawn), residuals.batch(network).residual(network), expected)


def check_jacobian(subject: Subject, sample: Sample, drawn: RandomNetwork) -> int:
    """The rows that Gauss-Newton uses equal autograd's gradients of the residual by the weights."""
    sample = sample.rows(slice(None, None, -(-len(sample.points) // _JACOBIAN_POINTS)))
    residuals, network = Residuals(subject, sample), random_network(subject.system, *drawn)
    batch, expression = residuals.batch(network), subject.generated.expression
    rows = residuals.sites.new_empty(batch.rows, network.size)
    batch.linearise(network, rows)
    with torch.enable_grad():
        weights = network.blocks.vector.clone().requires_grad_()
        values = expression.evaluate(
            network.holding(weights).forward(expression.channels, batch.jet).fields, batch.data
        )
        # In groups of sites, because the two sides of an interface, or the two halves of an integral, may cancel.
        weighted = values.view_as(batch.weights) * batch.weights
        groups = weighted.tensor_split(min(weighted.shape[1], _JACOBIAN_GROUPS), 1)
        sums = torch.stack([group.sum(1) for group in groups], 1)
        gradients = [torch.autograd.grad(value, weights, retain_graph=True)[0] for value in sums.flatten()]
    by_group = torch.stack(gradients).unflatten(0, sums.shape)
    tolerance = _JACOBIAN_TOLERANCE * by_group.abs().amax(-1, keepdim=True).sum(1) + 1 / RANGE
    expected = Bounded(by_group.sum(1), tolerance.expand(-1, -1, network.size))
    return _require_close(residuals, repr(drawn), rows.view_as(expected.value), expected)


def has_exact(subject: Subject) -> bool:
    """Measurements have none, since their noise may be of any size."""
    read = {subject.problem.fields[unknown] for unknown, _ in subject.partials}
    return not subject.generated.measured and read.issubset(subject.problem.exact)


def check_exact(subject: Subject, sample: Sample) -> int:
    """The generated residual vanishes on the exact solution."""
    residuals, exact, slack = _on_exact(subject, sample)
    found = residuals.generated(exact.value)
    zero = Bounded(torch.zeros_like(found), residuals.expected(exact).error + slack)
    return _require_close(residuals, "the exact solution", found, zero)


def check_perturbed(subject: Subject, sample: Sample, field: SmoothField) -> int:
    """The generated residual does not vanish on the exact solution plus a field that the term should notice."""
    residuals, exact, slack = _on_exact(subject, sample)
    added = field.partials(residuals.sites, subject.partials)
    fields = Bounded(exact.value + added.value, exact.error + added.error)
    found, expected = residuals.generated(fields.value), residuals.expected(fields)
    noticeable = expected.value.abs() > 2 * (expected.error + slack)
    vanishes = ~(found.abs() > expected.error + slack)
    _refute(residuals, f"the exact solution plus {field}", found, expected, noticeable & vanishes)
    return int(noticeable.sum())


class _OnExact(NamedTuple):
    residuals: Residuals
    fields: Bounded
    slack: Tensor | float


@lru_cache(maxsize=1)  # high orders take seconds, and one sample serves many perturbations
def _on_exact(subject: Subject, sample: Sample) -> _OnExact:
    """Derived data must fit to rounding. Data that the author wrote may round a constant or cut off a tail."""
    problem, points, normals = subject.problem, sample.points, sample.normals
    if not has_exact(subject):
        raise ValueError(f"there is no exact solution for {subject.label}")
    if not subject.stated.manufactured and isinstance(subject.stated.place, OnBoundary) and normals is not None:
        # A branch cut may run along the boundary, where only the limit from inside counts.
        sample = Sample(points - 1e-12 * centre_and_radius(problem)[1] * normals, normals)
    residuals = Residuals(subject, sample)
    exact = exact_partials(problem, residuals.sites, subject.partials)
    if subject.stated.manufactured:
        return _OnExact(residuals, exact, 0.0)
    sizes = residuals.size_of_parts(exact)
    if not (subject.generated.interior or subject.generated.rules):  # `u = 0` has no size on its own set
        inside = subject.sample_of_domain()
        around = Residuals(subject, Sample(inside, None if normals is None else normals[:1].expand_as(inside)))
        sizes = sizes.maximum(around.size_of_parts(exact_partials(problem, around.sites, subject.partials)))
    return _OnExact(residuals, exact, 3 * DISAGREES * sizes)


def _require_close(residuals: Residuals, fields: str, found: Tensor, expected: Bounded) -> int:
    judged = expected.value.isfinite() & expected.error.isfinite()
    _refute(residuals, fields, found, expected, judged & ~((found - expected.value).abs() <= expected.error))
    return int(judged.sum())


def _refute(residuals: Residuals, fields: str, found: Tensor, expected: Bounded, wrong: Tensor) -> None:
    """Raises if anything is wrong, with the value that is furthest beyond its tolerance."""
    if not wrong.any():
        return
    excess = ((found - expected.value).abs() / expected.error).nan_to_num(torch.inf)
    index = tuple(map(int, torch.unravel_index(torch.where(wrong, excess, -1).argmax(), wrong.shape)))
    point, component, *weight = index
    problem, points, normals = residuals.subject.problem, residuals.sample.points, residuals.sample.normals
    named = [f"{symbol} = {value:.9g}" for symbol, value in zip(problem.inputs, points[point].tolist(), strict=True)]
    if residuals.subject.generated.rules:
        named = ["all of space", *named[len(problem.space) :]]
    lines = {"fields": fields, "point": ", ".join(abridged(named))}
    if residuals.sample.measured is not None:
        lines["measured"] = f"{residuals.sample.measured[point]:.9g}"
    elif normals is not None:
        entries = [f"{value + 0.0:.9g}" for value in normals[point, : len(problem.space)].tolist()]
        lines["normal"] = f"[{', '.join(abridged(entries))}]"
    if found.shape[1] > 1:
        lines["component"] = str(component + 1)
    if weight:
        lines["weight"] = str(weight[0] + 1)
    lines["generated"] = f"{found[index]:.15g}"
    lines["expected"] = f"{expected.value[index]:.15g}, to within {expected.error[index]:.1g}"
    raise Counterexample("\n".join(f"{name:10} {text}" for name, text in lines.items()))

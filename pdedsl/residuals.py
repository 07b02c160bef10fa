"""A problem's generated residuals for any differentiable function of the points, with derivatives by autograd."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import sympy
import torch
from torch import Tensor

from pdedsl import engine
from pdedsl.engine import Axes, Proposal, Random, points_of
from pdedsl.errors import InputError
from pdedsl.lowering import lower
from pdedsl.problem import Inside, OnBoundary, Partial, Problem, Selection, Term
from pdedsl.problem.geometry import Plane
from pdedsl.problem.regions import input_bounds

Model = Callable[[Tensor], Tensor]


class Residuals:
    """Every equation and condition of a problem, ready to judge a model from (n, input) to (n, unknown).

    `inferred` holds the constants that the residuals read: parameters to optimise, which start at the first guesses.
    """

    def __init__(
        self, problem: Problem, *, seed: int = 0, dtype: torch.dtype | None = None, device: torch.device | str = "cpu"
    ) -> None:
        seams = {axis: _seam(problem, axis) for axis in problem.periodic}
        stated = (*problem.terms, *seams.values())
        self._system = lower(replace(problem, terms=stated)).system
        self._random = Random(seed, torch.device(device), dtype or torch.get_default_dtype())
        self.inferred: dict[str, Tensor | float] = {
            name: torch.nn.Parameter(torch.tensor(guess, dtype=self._random.dtype, device=device))
            for name, guess in problem.inferred.items()
        }
        periodic_axes = [*(None for _ in problem.terms), *seams]
        self.terms = [
            ResidualTerm(*parts, self._system, self._random, self.inferred)
            for parts in zip(stated, self._system.terms, periodic_axes, strict=True)
        ]

    def sample(self, count: int) -> list["Sample"]:
        """About `count` new points for each term."""
        return [term.sample(count) for term in self.terms]

    def features(self, points: Tensor) -> Tensor:
        """(n, feature): the inputs of pdedsl's own networks, which carry periods, kinks and corners."""
        return self._system.values.features(points)[0]


@dataclass(frozen=True, repr=False)
class ResidualTerm:
    _stated: Term
    _generated: engine.Term
    _periodic_axis: int | None
    _system: engine.System
    _random: Random
    _inferred: Mapping[str, Tensor | float]

    def __repr__(self) -> str:
        return f"<{self.label}>"

    @property
    def kind(self) -> str:
        """The statement's word, or `interface`."""
        return self._stated.kind

    @property
    def label(self) -> str:
        if self.kind == "periodic":
            return self._stated.statement
        return self._generated.label + " (across its interface)" * (self.kind == "interface")

    def sample(self, count: int) -> "Sample":
        """About `count` new points, drawn from the whole of the term's set. A table always gives all its rows."""
        if count < 1:
            raise InputError(f"a sample needs at least 1 point, not {count}")
        term = self._generated
        draw = Proposal(term.region).draw(term.at_most(count), self._random)
        located = points_of(self._system, term, draw)
        sites, data, signs = located.sites, located.data, [site.weight for site in term.sites]
        if self._periodic_axis is not None:
            sites, data, signs = sites.repeat(1, 2, 1), data.repeat(1, 2, 1), [-1.0, 1.0]
            sites[:, 1, self._periodic_axis] = self._system.high[self._periodic_axis]
        return Sample(self, draw.points, draw.normals, draw.log_weights.exp(), sites, data, sites.new_tensor(signs))

    def _evaluate(self, model: Model, points: Tensor, data: Tensor) -> Tensor:
        expression, read = self._generated.expression, set(self._stated.partials.values())
        derivative = _Derivatives(model, points, self._system.unknowns)
        # The channels serve all the unknowns at once, but each derivative costs a pass, so only those read are taken.
        jet = points.new_zeros(len(expression.channels), len(points), len(self._system.names))
        for row, channel in enumerate(expression.channels.all):
            for unknown in range(self._system.unknowns):
                if all(Partial(unknown, axes) in read for _, axes in channel):
                    jet[row, :, unknown] = sum(weight * derivative(unknown, axes) for weight, axes in channel)
        for column, name in enumerate(self._system.names[self._system.unknowns :], self._system.unknowns):
            jet[0, :, column] = self._inferred[name]
        return expression.evaluate(jet, data)


@dataclass(frozen=True, eq=False)
class Sample:
    """Points of one term. `weights` sum to 1, and turn a sum over the points into a mean over the term's set."""

    term: ResidualTerm
    points: Tensor = field(repr=False)  # (n, input)
    normals: Tensor | None = field(repr=False)
    weights: Tensor = field(repr=False)
    # (n, site, any): a jump reads the model on both sides of each point, with signs, and an integral at many nodes.
    _sites: Tensor = field(repr=False)
    _data: Tensor = field(repr=False)
    _signs: Tensor = field(repr=False)

    def residual(self, model: Model) -> Tensor:
        """Left side minus right side, (n, component), differentiable in whatever the model depends on."""
        values = self.term._evaluate(model, self._sites.flatten(0, 1), self._data.flatten(0, 1))
        return (values.unflatten(0, self._sites.shape[:2]) * self._signs[:, None]).sum(1)

    def loss(self, model: Model) -> Tensor:
        """The mean square of the residual over the term's set, summed over its components."""
        return self.weights @ self.residual(model).square().sum(-1)


class _Derivatives:
    """One backward pass gives all the derivatives of the next order, so each gradient is kept."""

    @torch.enable_grad()
    def __init__(self, model: Model, points: Tensor, unknowns: int) -> None:
        self._points = points.detach().requires_grad_()
        values, shape = model(self._points), (len(points), unknowns)
        if not isinstance(values, Tensor):
            raise InputError(f"the model must return a tensor, not {type(values).__name__}")
        if values.shape not in (shape, shape[:1] if unknowns == 1 else shape):
            raise InputError(f"the model must return shape {shape}, a column an unknown, not {tuple(values.shape)}")
        self._values = values.reshape(shape)
        self._gradients: dict[tuple[int, Axes], Tensor] = {}

    @torch.enable_grad()
    def __call__(self, unknown: int, axes: Axes) -> Tensor:
        if not axes:
            return self._values[:, unknown]
        if not self._values.requires_grad:
            raise InputError("autograd cannot follow the model from its points to its values")
        if (key := (unknown, axes[:-1])) not in self._gradients:
            if not (lower_order := self(*key)).requires_grad:  # a polynomial runs out of derivatives
                return torch.zeros_like(lower_order)
            (self._gradients[key],) = torch.autograd.grad(
                lower_order.sum(), self._points, create_graph=True, materialize_grads=True
            )
        return self._gradients[key][:, axes[-1]]


def _seam(problem: Problem, axis: int) -> Term:
    """The engine's networks are periodic by construction; any other needs a term for each periodic axis.

    It reads, on the low face, each unknown and its derivatives across the face below the order of the equations.
    """
    read = [partial for term in problem.terms if isinstance(term.place, Inside) for partial in term.partials.values()]
    partials = {
        sympy.Dummy(name, real=True): Partial(unknown, (axis,) * order)
        for unknown, name in enumerate(problem.unknowns)
        for order in range(max([1, *(axes.count(axis) for each, axes in read if each == unknown)]))
    }
    face = OnBoundary(Selection((Plane(axis, input_bounds(problem)[0][axis]),)))
    zeros = (sympy.S.Zero,) * len(partials)
    return Term("periodic", 0, f"periodic {problem.space[axis]}", face, tuple(partials), zeros, partials)

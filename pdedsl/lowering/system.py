"""Lowers each term of a problem to generated functions, and binds them to the points where they hold."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import sympy
import torch
from torch import Tensor

from pdedsl.engine import Channel, Channels, Expression, Jump, Mean, Pointwise, Reduction, Role, System, Term, nodes_for
from pdedsl.lowering.branches import with_balanced_branches
from pdedsl.lowering.centres import centres_of
from pdedsl.lowering.features import Features, features_of
from pdedsl.lowering.linearity import is_linear
from pdedsl.lowering.quadrature import quadrature
from pdedsl.lowering.separation import separate
from pdedsl.lowering.source import Function, Module
from pdedsl.lowering.subformulas import data_bounds, subformulas
from pdedsl.problem import (
    MEASURED,
    VOLUME,
    AcrossInterface,
    AtRows,
    AtTime,
    Formula,
    Inside,
    OverSpace,
    Partial,
    Problem,
)
from pdedsl.problem import Term as StatedTerm
from pdedsl.problem.geometry import Array
from pdedsl.problem.regions import Compiled, classical_derivative, domain_of, input_bounds, region_of

_ROLES = {Inside: Role.EQUATION, AtTime: Role.INSTANT, AtRows: Role.MEASUREMENT}  # all others are conditions
_SHARE = sympy.Dummy("share", real=True)  # of a quadrature node in a mean
_COLUMNS = {MEASURED: "measured", _SHARE: "shares"}


@dataclass(frozen=True)
class Lowered:
    system: System
    source: str


def lower(problem: Problem, features: Features | None = None) -> Lowered:
    """The exact solution is left out, so the engine has no way to read it. A trained network brings its `features`."""
    writer = _Writer(problem, features)
    terms = [_lower_term(problem, term, writer) for term in problem.terms]
    values = writer.expression("values", _values_of(problem.fields), "the fields themselves")
    domain = domain_of(problem)
    low, high = input_bounds(problem)
    system = System(
        terms,
        domain,
        low,
        high,
        values,
        plain_axes=writer.features.axes,
        arrow=_arrow(problem),
        space=len(problem.space),
        names=problem.fields,
        guesses=list(problem.inferred.values()),
        inputs=[symbol.name for symbol in problem.inputs],
        periodic=problem.periodic,
        centres=centres_of(problem),
    )
    return Lowered(system, writer.module.source)


def _lower_term(problem: Problem, term: StatedTerm, writer: "_Writer") -> Term:
    label, formula, place = f"line {term.line}: {term.statement}", term.residual, term.place
    region = region_of(problem, place, lambda tests: _for_any_array(writer.pointwise(tests)))
    reduction: Reduction = Jump() if isinstance(place, AcrossInterface) else Pointwise()
    if isinstance(place, AtRows):
        label += f" ({', '.join(problem.fields[partial.unknown] for partial in term.partials.values())})"
    if isinstance(place, OverSpace) and problem.shape:
        nodes = nodes_for(region)
        (rule, _), (finer, volume) = quadrature(problem.shape, nodes, 0), quadrature(problem.shape, 2 * nodes, 1)
        reduction, means = Mean([rule, finer]), (part.xreplace({VOLUME: volume}) for part in formula.components)
        formula = Formula(tuple(_SHARE * part for part in means), formula.partials)
    balanced = with_balanced_branches(formula, writer.rates)
    expression = writer.expression(term.kind, balanced, label)
    values = {partial.unknown: symbol for symbol, partial in formula.partials.items() if not partial.axes}
    symbols = [*problem.inputs, *(values.get(index, sympy.Dummy()) for index in range(len(problem.fields)))]
    # The equation's own points find the data about an interface.
    parts = [] if isinstance(place, AcrossInterface) else subformulas(formula.components, symbols)
    return Term(
        label,
        expression,
        region,
        _ROLES.get(type(place), Role.CONDITION),
        reduction,
        subformulas=[part for part in parts if part.axes[-1] < len(problem.inputs)],
        field_subformulas=[part for part in parts if part.axes[-1] >= len(problem.inputs)],
        data_bounds=data_bounds(formula.components, problem.inputs),
        has_branches=balanced.components != formula.components,
        is_linear=is_linear(formula),
        is_linear_in_unknowns=is_linear(formula, len(problem.unknowns)),
    )


def _for_any_array(generated: Compiled) -> Compiled:
    """A region serves NumPy arrays too."""

    def call(points: Array, normals: Array | None) -> Sequence[Array]:
        if isinstance(points, Tensor):
            return generated(points, normals)
        tensors = (None if array is None else torch.from_numpy(array) for array in (points, normals))
        return [column.numpy() for column in generated(*tensors)]

    return call


def lower_pointwise(problem: Problem, expressions: Sequence[sympy.Basic]) -> Compiled:
    return _for_any_array(_Writer(problem).pointwise(expressions))


def lower_formula(problem: Problem, formula: Formula, features: Features) -> Expression:
    return _Writer(problem, features).expression("formula", formula, "")


def lower_unknowns(problem: Problem, features: Features) -> Expression:
    return lower_formula(problem, _values_of(problem.unknowns), features)


def lower_exact(problem: Problem) -> Callable[[Tensor], dict[str, Tensor]]:
    """For reports: from points to each exact field there."""
    fields = _Writer(problem).pointwise(list(problem.exact.values()))
    return lambda points: dict(zip(problem.exact, fields(points), strict=True))


def _arrow(problem: Problem) -> int:
    kinds = {term.kind for term in problem.terms}
    return ("initial" in kinds) - ("final" in kinds)


def _values_of(names: Sequence[str]) -> Formula:
    partials = {sympy.Dummy(name, real=True): Partial(index, ()) for index, name in enumerate(names)}
    return Formula(tuple(partials), partials)


def _slices(pairs: Sequence[tuple[int, int]]) -> Iterator[tuple[str, str]]:
    """Runs in which both indices count up. A list of indices would be copied to the GPU at every call."""
    for _, run in groupby(enumerate(pairs), key=lambda item: (item[1][0] - item[0], item[1][1] - item[0])):
        firsts, seconds = zip(*(pair for _, pair in run), strict=True)
        yield f"{firsts[0]}:{firsts[-1] + 1}", f"{seconds[0]}:{seconds[-1] + 1}"


class _Writer:
    def __init__(self, problem: Problem, features: Features | None = None) -> None:
        self.module = Module()
        self._problem, self._features = problem, features
        self.rates = [sympy.Dummy("rate", real=True) for _ in problem.inputs]
        self._feature_functions: dict[tuple[Channel, ...], Callable[[Tensor], Tensor]] = {}

    @cached_property
    def features(self) -> Features:
        return self._features or features_of(self._problem)

    def expression(self, stem: str, formula: Formula, comment: str) -> Expression:
        parts = separate(formula)
        channels = Channels(reading.channel for reading in parts.readings.values())
        name = self.module.unused_name(stem)
        features = self._features_for(channels)

        data = self._reading_points(f"{name}_data", list(parts.data.values()), comment)
        if parts.data:
            data.return_columns(list(parts.data.values()))
        else:
            data.add("return points[:, :0]")

        core = Function(name, "jet, data", "jet[0, :, 0]", comment)
        core.unpack(parts.data, "data")
        # Autograd fills a whole jet with zeros for each entry that is indexed, so a system's are taken a row at a time.
        counts = Counter(channels.index[channel] for _, channel in parts.readings.values())
        rows = {row: core.name_of(sympy.Dummy(f"row{row}")) for row, count in counts.items() if count > 2}
        for row, name_of_row in rows.items():
            core.add(f"{name_of_row} = jet[{row}].unbind(-1)")
        for symbol, (unknown, channel) in parts.readings.items():
            note = f"  # {self._describe(channel)}" if len(channel) > 1 else ""
            row = channels.index[channel]
            entry = f"{rows[row]}[{unknown}]" if row in rows else f"jet[{row}, :, {unknown}]"
            core.add(f"{core.name_of(symbol)} = {entry}{note}")
        core.return_columns(parts.core)
        return Expression(
            channels,
            len(parts.core),
            features,
            self.module.define(data),
            self.module.define(core),
            not self.features.extra,
        )

    def pointwise(self, expressions: Sequence[sympy.Basic]) -> Any:
        """Expressions without fields, such as the tests that decide where a term holds."""
        function = self._reading_points(self.module.unused_name("place"), expressions)
        function.add(f"return [{', '.join(function.compute(expressions))}]")
        return self.module.define(function)

    def _reading_points(self, name: str, expressions: Sequence[sympy.Basic], comment: str = "") -> Function:
        read = set().union(*(expression.free_symbols for expression in expressions))
        further = ", rates=None" * bool(read.intersection(self.rates))
        function = Function(name, f"points, normals=None, measured=None, shares=None{further}", "points[:, 0]", comment)
        if further:
            function.unpack(self.rates, "(torch.zeros_like(points) if rates is None else rates)")
        if read.intersection(self._problem.inputs):
            function.unpack(self._problem.inputs, "points")
        if read.intersection(self._problem.normal):
            function.unpack(self._problem.normal, f"normals[:, :{len(self._problem.normal)}]")
        for symbol, column in _COLUMNS.items():
            function.bind(symbol, column)
        return function

    def _features_for(self, channels: Channels) -> Callable[[Tensor], Tensor]:
        if channels.all not in self._feature_functions:
            self._feature_functions[channels.all] = self.module.define(self._write_features(channels))
        return self._feature_functions[channels.all]

    def _write_features(self, channels: Channels) -> Function:
        axes, extra = self.features.axes, self.features.extra
        listed = ", ".join(self._describe(channel) for channel in channels.all)
        name = self.module.unused_name("features")
        function = self._reading_points(name, extra, f"the network's inputs, in the channels {listed}")
        function.add(f"jet = points.new_zeros({len(channels)}, points.shape[0], {len(axes) + len(extra)})")
        for columns, inputs in _slices(list(enumerate(axes))):
            function.add(f"jet[0, :, {columns}] = points[:, {inputs}]")
        slopes = [(1 + i, axes.index(axis)) for i, axis in enumerate(channels.slope_axes) if axis in axes]
        for rows, columns in _slices(slopes):
            function.add(f"jet[{rows}, :, {columns}].diagonal(dim1=0, dim2=2).fill_(1)")
        entries = {
            (row, len(axes) + column): derivative
            for column, feature in enumerate(extra)
            for row, channel in enumerate(channels.all)
            if (derivative := self._apply(channel, feature)) != 0
        }
        for (row, column), code in zip(entries, function.compute(list(entries.values())), strict=True):
            function.add(f"jet[{row}, :, {column}] = {code}")
        function.add("return jet")
        return function

    def _apply(self, channel: Channel, feature: sympy.Expr) -> sympy.Expr:
        total = sympy.S.Zero
        for weight, axes in channel:
            derivative = feature
            for axis in axes:
                derivative = classical_derivative(derivative, self._problem.inputs[axis])
            total += derivative if weight == 1 else weight * derivative
        return total

    def _describe(self, channel: Channel) -> str:
        def partial(weight: float, axes: Sequence[int]) -> str:
            suffix = "".join(ascii(self._problem.inputs[axis].name)[1:-1] for axis in axes)
            return ("" if weight == 1 else f"{weight:g}*") + (f"D_{suffix}" if axes else "value")

        return " + ".join(partial(weight, axes) for weight, axes in channel)

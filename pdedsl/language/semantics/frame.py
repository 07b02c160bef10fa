"""Reads what every expression is written in: the domain, the time span, the parameters and the fields."""

import math
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import sympy

from pdedsl.language.semantics import shapes
from pdedsl.language.semantics.evaluator import Evaluator
from pdedsl.language.semantics.scope import declared_names
from pdedsl.language.symbolic import tensors
from pdedsl.language.symbolic.calculus import Calculus
from pdedsl.language.syntax import limits
from pdedsl.language.syntax.diagnostics import AlreadyReported, Refusal, counted, independently
from pdedsl.language.syntax.tree import Node, Script
from pdedsl.problem import Parameter, Problem
from pdedsl.problem.geometry import Box, Interior, Shape, sample

_INPUT_WORDS = ("domain", "time", "parameter")


class _Variable(NamedTuple):
    name: str
    size: int | None  # None for a scalar

    @property
    def components(self) -> list[str]:
        return [self.name] if self.size is None else [f"{self.name}{index + 1}" for index in range(self.size)]


def establish_frame(script: Script, evaluator: Evaluator, blank: Problem) -> None:
    """Binds inputs and fields in the scope. After a refusal they stay unbound, and their uses are silent."""
    report = evaluator.report
    unknowns = []
    for field in (field for statement in script.all("unknown") for field in statement.children):
        name = field.children[0].text
        with report.attempt(field.span):
            unknowns.append(_unknown(evaluator, field))
        if not unknowns or unknowns[-1].name != name:
            evaluator.scope.doubtful.add(name)
    inferred = []
    for constant in (statement.children[0] for statement in script.all("infer")):
        with report.attempt(constant.span):
            _check_symbol_name(evaluator, constant)
            inferred.append(_Variable(constant.text, None))
        if not inferred or inferred[-1].name != constant.text:
            evaluator.scope.doubtful.add(constant.text)
    with report.attempt(script.source.whole.part(0, 1)):
        domain, time, parameters = independently(lambda word: _extents(script, evaluator, word), _INPUT_WORDS)
        if script.has_broken(*_INPUT_WORDS) or not (domain or time):
            raise AlreadyReported
        # The first guesses are read later, when a name that varies can be told from one that is not bound yet.
        guesses = {each.name: math.nan for each in inferred}
        frame = replace(_frame(blank, domain, time, unknowns), parameters=_parameters(parameters), inferred=guesses)
        if parameters:
            with report.at(script.all("parameter")[-1].span):
                limits.check_dimension(len(frame.inputs))
        _bind(evaluator, frame, [each for each, _ in domain + time + parameters], unknowns + inferred)
    evaluator.frame_pending = False


def _unknown(evaluator: Evaluator, field: Node) -> _Variable:
    name, *size_node = field.children
    _check_symbol_name(evaluator, name)
    size = evaluator.integer(size_node[0], {}) if size_node else None
    if size is not None:
        limits.check_dimension(size)
        evaluator.budget.spend(size)
        if size < 1:
            raise Refusal(f"a vector needs at least one component, not {size}")
    return _Variable(name.text, size)


def _check_symbol_name(evaluator: Evaluator, name: Node) -> None:
    if name.text in ("normal", "pi", "π"):
        raise Refusal(f"`{name.text}` is built in, so it cannot name a coordinate or an unknown", span=name.span)
    if name.text in evaluator.scope.doubtful:
        raise AlreadyReported


def _extents(script: Script, evaluator: Evaluator, word: str) -> list[tuple[_Variable, Shape | None]]:
    """Each variable, and beside the first of an extent the shape that they range over."""
    statements = script.all(word)
    if word == "time" and len(statements) > 1:
        raise Refusal("a model has one `time`", f"the other is on line {statements[0].span.line}", statements[1].span)
    extents = [extent for statement in statements for extent in statement.children]
    found = independently(lambda extent: _extent(evaluator, extent, word), extents)
    if extents:
        with evaluator.report.at(statements[-1].span):
            limits.check_dimension(sum(shape.dimension for _, shape in found))
    return [(each, None if index else shape) for variables, shape in found for index, each in enumerate(variables)]


def _extent(evaluator: Evaluator, extent: Node, word: str) -> tuple[list[_Variable], Shape]:
    names, shape_node = declared_names(extent), extent.children[1]
    with evaluator.report.at(shape_node.span):
        shape = shapes.shape_of(evaluator, shape_node, {})
        for name in names:
            _check_symbol_name(evaluator, name)
        if word == "time" and not (isinstance(shape, Box) and shape.dimension == len(names) == 1):
            raise Refusal("time runs over one interval", "write `time t in [0, 1]`")
        if word == "parameter" and not isinstance(shape, Box):
            help = "write `parameter mu in [1, 2]` or `parameter xi in [-1, 1]^8`"
            raise Refusal("parameters run over intervals, not over other shapes", help)
        if len(names) > 1 and len(names) != shape.dimension:
            raise Refusal(
                f"this shape has {counted(shape.dimension, 'dimension')}, but there are {len(names)} coordinates"
            )
        if not isinstance(shape, Box) and not len(sample(Interior(shape), 1, np.random.default_rng(0)).points):
            raise Refusal("this shape is empty")
    # With `[0, 1]^d`, x1 must go on working when d is set to 1.
    is_vector = len(names) == 1 and word != "time" and (shape.dimension > 1 or shape_node.kind == "power")
    return [_Variable(name.text, shape.dimension if is_vector else None) for name in names], shape


def _frame(
    blank: Problem,
    domain: list[tuple[_Variable, Shape | None]],
    time: list[tuple[_Variable, Shape | None]],
    unknowns: list[_Variable],
) -> Problem:
    space = tuple(_real(name) for variable, _ in domain for name in variable.components)
    frame = replace(
        blank,
        space=space,
        shape=reduce(shapes.product, [shape for _, shape in domain if shape]) if domain else None,
        normal=tuple(map(_real, _Variable("normal", len(space)).components)),
        unknowns=tuple(name for unknown in unknowns for name in unknown.components),
    )
    for variable, span in time:
        assert span is not None
        frame = replace(frame, time=_real(variable.name), time_span=(span.bounds[0][0], span.bounds[1][0]))
    return frame


def _parameters(extents: list[tuple[_Variable, Shape | None]]) -> tuple[Parameter, ...]:
    names = [name for variable, _ in extents for name in variable.components]
    ranges = [ends for _, box in extents if box for ends in zip(*box.bounds, strict=True)]
    return tuple(Parameter(_real(name), *ends) for name, ends in zip(names, ranges, strict=True))


def _bind(evaluator: Evaluator, frame: Problem, inputs: list[_Variable], fields: list[_Variable]) -> None:
    scope, names = evaluator.scope, [symbol.name for symbol in frame.inputs]
    scope.set_axes(names, {each.name: names.index(each.components[0]) for each in inputs if each.size == 1})
    normal = [_Variable("normal", len(frame.space))] if frame.space else []
    for variable in inputs + fields + normal:
        symbols = list(map(_real, variable.components))
        scope.bind(variable.name, tensors.build(symbols), () if variable.size is None else symbols)
    evaluator.frame_calculus = calculus = Calculus(frame, evaluator.budget, scope.derivative_name)
    for index in range(len(frame.fields)):
        calculus.symbol(index)


def _real(name: str) -> sympy.Symbol:
    return sympy.Symbol(name, real=True)

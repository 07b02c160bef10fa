"""Splits a formula into data, computed once for a set of points, and a core that reads few channels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import sympy

from pdedsl.engine import Channel, partial_channel
from pdedsl.lowering.printer import Gated
from pdedsl.problem import Formula, Partial


class Reading(NamedTuple):
    unknown: int
    channel: Channel


@dataclass(frozen=True)
class Separated:
    core: tuple[sympy.Expr, ...]
    data: Mapping[sympy.Symbol, sympy.Expr]
    readings: Mapping[sympy.Symbol, Reading]


def separate(formula: Formula) -> Separated:
    extractor = _DataExtractor(frozenset(formula.partials))
    # Data goes first, so that finding the traces never differentiates a large source term.
    core = [extractor.core_of(sympy.sympify(component, strict=True)) for component in formula.components]
    core, readings = _collapse_traces(core, formula.partials)
    core = [_gate_branches(component, readings.keys()) for component in core]
    return Separated(tuple(core), {symbol: value for value, symbol in extractor.symbols.items()}, readings)


class _DataExtractor:
    def __init__(self, fields: frozenset[sympy.Symbol]) -> None:
        self._fields = fields
        self.symbols: dict[sympy.Expr, sympy.Symbol] = {}

    def core_of(self, node: sympy.Basic) -> sympy.Basic:
        if node.is_Symbol and node in self._fields:
            return node
        free = node.free_symbols
        if not free:
            return node
        if isinstance(node, sympy.Expr) and free.isdisjoint(self._fields):
            factor, value = node.as_coeff_Mul()
            return factor * self.symbols.setdefault(value, sympy.Dummy("datum", real=True))
        if node.is_Add or node.is_Mul:
            reading, known = sympy.sift(node.args, lambda arg: bool(arg.free_symbols & self._fields), binary=True)
            return node.func(self.core_of(node.func(*known)), *map(self.core_of, reading))
        return node.func(*map(self.core_of, node.args))


def _collapse_traces(
    core: Sequence[sympy.Expr], partials: Mapping[sympy.Symbol, Partial]
) -> tuple[list[sympy.Expr], dict[sympy.Symbol, Reading]]:
    """Gives one channel to derivatives that enter only through a constant combination, as in a Laplacian.

    That is so when the formula's gradients by them are constant multiples of each other.
    """
    used = set().union(*(component.free_symbols for component in core))
    groups: dict[object, list[tuple[sympy.Expr, sympy.Symbol]]] = defaultdict(list)
    for symbol in sorted(used & set(partials), key=partials.__getitem__):
        unknown, axes = partials[symbol]
        factor, direction = _sensitivity(core, symbol) if len(axes) > 1 else (sympy.S.One, symbol)
        groups[unknown, len(axes), direction].append((factor, symbol))
    replaced: dict[sympy.Symbol, sympy.Expr] = {}
    readings = {}
    for (leading, first), *others in groups.values():
        unknown, axes = partials[first]
        channel = partial_channel(axes) + tuple((float(k / leading), partials[symbol].axes) for k, symbol in others)
        carrier = sympy.Dummy(f"{first.name.rpartition('_')[0]}_trace", real=True) if others else first
        readings[carrier] = Reading(unknown, channel)
        replaced |= {first: carrier} | {symbol: sympy.S.Zero for _, symbol in others}
    return [component.xreplace(replaced) for component in core], readings


def _sensitivity(core: Sequence[sympy.Expr], symbol: sympy.Symbol) -> tuple[sympy.Expr, object]:
    """The gradient by a symbol, as a constant and a direction that is the same for its constant multiples."""
    gradient = [_holding(component, symbol).diff(symbol) for component in core]
    leading = next((entry for entry in gradient if entry != 0), None)
    # A gradient does not see the symbol inside a test or a step function.
    stepped = (sympy.core.relational.Relational, sympy.sign, sympy.Heaviside)
    if leading is None or any(step.has(symbol) for component in core for step in component.atoms(*stepped)):
        return sympy.S.One, symbol
    factor = sympy.Mul(*(part for part in sympy.Mul.make_args(leading) if part.is_number))
    return factor, tuple(entry / factor for entry in gradient)


def _gate_branches(expression: sympy.Expr, fields: Set[sympy.Symbol]) -> sympy.Expr:
    """Autograd multiplies an unused branch's slope by zero, and a NaN there would spoil the field's whole gradient."""

    def gated(*cases: tuple[sympy.Expr, sympy.Basic]) -> sympy.Expr:
        branches, reached = [], sympy.true
        for value, test in cases:
            is_safe = value.as_coeff_Mul()[1].is_Atom
            read = () if is_safe else value.free_symbols & fields
            branches.append((value.xreplace({field: Gated(reached & test, field) for field in read}), test))
            reached &= ~test
        return sympy.Piecewise(*branches, evaluate=False)

    return expression.replace(sympy.Piecewise, gated)


def _holding(expression: sympy.Expr, symbol: sympy.Symbol) -> sympy.Expr:
    return sympy.Add(*(part for part in sympy.Add.make_args(expression) if part.has_free(symbol)))

"""The limits that keep reading any model to seconds."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import sympy

from pdedsl.language.syntax.diagnostics import Exhausted, PastLimit

FILE_BYTES = 1_000_000
NESTING = 100
DIMENSION = 1_000
DERIVATIVE_ORDER = 8
TERMS = 100_000
SHAPES = 1_000
SURFACES = 200
MEASURES = 10
AXIS_NODES = 1_000_000
ROWS = {"data": 100_000, "reference": 1_000_000}  # of one table
TABLE_BYTES = 1_000_000_000

# One level of brackets can be several levels of a SymPy expression, and each of those several Python frames.
_EXPRESSION_DEPTH = 4 * NESTING
_PYTHON_FRAMES = 5_000


def too_deep() -> PastLimit:
    return PastLimit(f"this is nested more than {NESTING} levels deep, which is the limit")


def too_many_terms() -> PastLimit:
    return PastLimit(f"this expands to more than {TERMS:,} terms, which is the limit")


def check_dimension(dimension: int) -> None:
    if dimension > DIMENSION:
        raise PastLimit(f"dimension {dimension:,} is past the limit of {DIMENSION:,}")


def check_order(order: int) -> None:
    if order > DERIVATIVE_ORDER:
        raise PastLimit(f"a derivative of order {order} is past the limit of {DERIVATIVE_ORDER}")


def check_terms(count: float) -> None:
    if count > TERMS:
        raise too_many_terms()


def check_surfaces(count: int) -> None:
    if count > SURFACES:
        raise PastLimit(f"this changes formula on more than {SURFACES} surfaces, which is the limit")


def check_measures(count: int) -> None:
    if count > MEASURES:
        raise Exhausted(f"more than {MEASURES} measures are past the limit")


@contextmanager
def room_to_recurse() -> Iterator[None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _PYTHON_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


class Budget:
    """Counts the work of reading one model, in terms built; a step that is cheaper than a term costs a fraction."""

    def __init__(self) -> None:
        self.spent = 0.0

    def spend(self, terms: float) -> None:
        if self.spent + terms > TERMS:
            raise Exhausted(too_many_terms().message)
        self.spent += terms


def check_size(expression: sympy.Basic) -> None:
    """Names that refer to each other can double an expression on every line at almost no cost to the budget."""
    size = written_size(expression)
    if size.depth > _EXPRESSION_DEPTH:
        raise too_deep()
    if size.leaves > 10 * TERMS:
        raise too_many_terms()


class Size(NamedTuple):
    leaves: int
    depth: int


@lru_cache(maxsize=1 << 17)
def written_size(expression: sympy.Basic) -> Size:
    sizes = [written_size(argument) for argument in expression.args]
    return Size(sum(size.leaves for size in sizes), 1 + max(size.depth for size in sizes)) if sizes else Size(1, 0)

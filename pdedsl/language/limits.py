"""The limits that keep reading any model to seconds."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import sympy

from pdedsl.language.diagnostics import Exhausted, Refusal

FILE_BYTES = 1_000_000
NESTING = 100
DIMENSION = 1_000
DERIVATIVE_ORDER = 8
TERMS = 100_000
SHAPES = 1_000

# One level of brackets can be several levels of a SymPy expression, and each of those several Python frames.
_EXPRESSION_DEPTH = 4 * NESTING
_PYTHON_FRAMES = 5_000


def too_deep() -> Refusal:
    return Refusal(f"this is nested more than {NESTING} levels deep, which is the limit")


def too_many_terms() -> Refusal:
    return Refusal(f"this expands to more than {TERMS:,} terms, which is the limit")


def check_dimension(dimension: int) -> None:
    if dimension > DIMENSION:
        raise Refusal(f"dimension {dimension:,} is past the limit of {DIMENSION:,}")


def check_order(order: int) -> None:
    if order > DERIVATIVE_ORDER:
        raise Refusal(f"a derivative of order {order} is past the limit of {DERIVATIVE_ORDER}")


@contextmanager
def room_to_recurse() -> Iterator[None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _PYTHON_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


class Budget:
    """Counts the terms that one model builds, and measures its expressions as if they were written out."""

    def __init__(self) -> None:
        self.spent = 0.0
        self._sizes: dict[sympy.Basic, tuple[int, int]] = {}

    def spend(self, terms: float) -> None:
        if self.spent + terms > TERMS:
            raise Exhausted(too_many_terms().message)
        self.spent += terms

    def foresee(self, terms: float) -> None:
        if terms > TERMS:
            raise too_many_terms()

    def check_size(self, expression: sympy.Basic) -> None:
        """Names that refer to each other can double an expression on every line at almost no cost here."""
        leaves, depth = self._size(expression)
        if depth > _EXPRESSION_DEPTH:
            raise too_deep()
        if leaves > 10 * TERMS:
            raise too_many_terms()

    def _size(self, expression: sympy.Basic) -> tuple[int, int]:
        if not expression.args:
            return 1, 0
        if expression not in self._sizes:
            sizes = [self._size(argument) for argument in expression.args]
            self._sizes[expression] = sum(size[0] for size in sizes), 1 + max(size[1] for size in sizes)
        return self._sizes[expression]

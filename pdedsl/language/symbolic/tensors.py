"""Scalars, vectors and matrices of expressions.

Axes of length one are dropped, which is what makes vectors and scalars interchangeable in one dimension.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
import sympy

from pdedsl.language.symbolic import algebra
from pdedsl.language.syntax.diagnostics import Refusal

Tensor: TypeAlias = sympy.Expr | np.ndarray
_LARGEST_DETERMINANT = 6


def shape(tensor: Tensor) -> tuple[int, ...]:
    return tensor.shape if isinstance(tensor, np.ndarray) else ()


def entries(tensor: Tensor) -> list[sympy.Expr]:
    """Row by row."""
    return list(tensor.flat) if isinstance(tensor, np.ndarray) else [tensor]


def build(values: Iterable[sympy.Expr], *sizes: int) -> Tensor:
    listed = list(values)
    return listed[0] if len(listed) == 1 else np.fromiter(listed, object).reshape(sizes or -1).squeeze()


def describe(tensor: Tensor) -> str:
    sizes = shape(tensor)
    if len(sizes) < 2:
        return f"a vector of {sizes[0]}" if sizes else "a scalar"
    return f"a {' by '.join(map(str, sizes))} {'matrix' if len(sizes) == 2 else 'array'}"


def mapped(function: Callable[[sympy.Expr], sympy.Expr], tensor: Tensor) -> Tensor:
    return build(map(function, entries(tensor)), *shape(tensor))


def stack(rows: Sequence[Tensor]) -> Tensor:
    if not rows:
        raise Refusal("a vector needs at least one component")
    for row in rows:
        if shape(row) != shape(rows[0]):
            raise Refusal(f"the rows differ: one is {describe(rows[0])} and another {describe(row)}")
    if len(shape(rows[0])) > 2:
        raise Refusal("an array has at most three indices")
    return build((entry for row in rows for entry in entries(row)), len(rows), *shape(rows[0]))


def aligned(operands: Sequence[Tensor]) -> tuple[list[list[sympy.Expr]], tuple[int, ...]]:
    """The entries of each operand and their common shape; a scalar stands for each component of a vector."""
    largest = max(operands, key=lambda operand: len(shape(operand)), default=sympy.S.Zero)
    sizes, count = shape(largest), len(entries(largest))
    for operand in operands:
        if shape(operand) and shape(operand) != sizes:
            raise Refusal(f"{describe(largest)} does not match {describe(operand)}")
        if len(sizes) > 1 and not shape(operand) and operand != 0:
            raise Refusal(
                "a scalar beside a matrix could mean its diagonal or every entry",
                f"for the diagonal, multiply the scalar by `identity({sizes[0]})`",
            )
    return [entries(operand) if shape(operand) else [operand] * count for operand in operands], sizes


def combined(function: Callable[[Sequence[sympy.Expr]], sympy.Expr], operands: Sequence[Tensor]) -> Tensor:
    rows, sizes = aligned(operands)
    return build(map(function, zip(*rows, strict=True)), *sizes) if rows else function([])


def add(terms: Sequence[Tensor]) -> Tensor:
    return combined(algebra.add, terms)


def multiply(factors: Sequence[Tensor]) -> Tensor:
    arrays = [factor for factor in factors if shape(factor)]
    if len(arrays) > 1:
        raise Refusal(
            f"`*` needs a scalar on one side, but this is {describe(arrays[0])} times {describe(arrays[1])}",
            "write `dot(a, b)` or `outer(a, b)`",
        )
    scale = algebra.multiply([factor for factor in factors if not shape(factor)])
    return mapped(lambda entry: algebra.sized(scale * entry), arrays[0]) if arrays else scale


def dot(left: Tensor, right: Tensor) -> Tensor:
    if shape(left)[-1:] != shape(right)[:1]:
        raise Refusal(f"`dot` cannot join {describe(left)} and {describe(right)}")
    if not shape(left):
        return multiply([left, right])
    rows, columns = left.reshape(-1, len(right)), right.reshape(len(right), -1).T
    return build(
        (algebra.add(list(row * column)) for row in rows for column in columns), *left.shape[:-1], *right.shape[1:]
    )


def outer(left: Tensor, right: Tensor) -> Tensor:
    if len(shape(left)) > 1 or len(shape(right)) > 1:
        raise Refusal("`outer` takes two vectors")
    return build((a * b for a in entries(left) for b in entries(right)), *shape(left), *shape(right))


def cross(left: Tensor, right: Tensor) -> Tensor:
    if shape(left) != shape(right) or shape(left) not in ((2,), (3,)):
        raise Refusal(f"`cross` takes two vectors of 2 or of 3, not {describe(left)} and {describe(right)}")
    return antisymmetric_part(outer(left, right))


def antisymmetric_part(matrix: np.ndarray) -> Tensor:
    pairs = [(0, 1)] if len(matrix) == 2 else [(1, 2), (2, 0), (0, 1)]
    return build(matrix[i, j] - matrix[j, i] for i, j in pairs)


def transpose(tensor: Tensor) -> Tensor:
    return tensor.T if shape(tensor) else tensor


def _square(tensor: Tensor, operation: str) -> np.ndarray:
    sizes = shape(tensor) or (1, 1)
    if len(sizes) != 2 or sizes[0] != sizes[1]:
        raise Refusal(f"`{operation}` takes a square matrix, not {describe(tensor)}")
    return np.fromiter(entries(tensor), object).reshape(sizes)


def trace(tensor: Tensor) -> Tensor:
    return algebra.add(list(_square(tensor, "trace").diagonal()))


def determinant(tensor: Tensor) -> Tensor:
    matrix = _square(tensor, "det")
    if len(matrix) > _LARGEST_DETERMINANT:
        raise Refusal(f"`det` of {describe(tensor)} is past the limit of {_LARGEST_DETERMINANT} rows")
    if len(matrix) == 1:
        return matrix[0, 0]
    minors = [determinant(np.delete(matrix[1:], column, axis=1)) for column in range(len(matrix))]
    return algebra.add([(-1) ** column * matrix[0, column] * minor for column, minor in enumerate(minors)])


def magnitude(tensor: Tensor) -> sympy.Expr:
    """Its square is the plain sum of squares, because SymPy cancels the root."""
    if not shape(tensor):
        return algebra.apply(sympy.Abs, tensor)
    return algebra.power(algebra.add([entry**2 for entry in entries(tensor)]), sympy.S.Half)

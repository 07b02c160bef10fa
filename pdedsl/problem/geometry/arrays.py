"""The few helpers that let one piece of code serve NumPy and torch arrays."""

import sys
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device

Array: TypeAlias = Any


def namespace(array: Array) -> Any:
    # NumPy follows the standard by itself, and its wrapper is slow to import.
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def special_functions(array: Array) -> Any:
    """SciPy's or torch's module of special functions, which agree on the names used here."""
    if isinstance(array, np.ndarray):
        import scipy.special

        return scipy.special
    return sys.modules["torch"].special


def is_traced(array: Array) -> bool:
    """Whether it stands for any number of points, as under `torch.export`, so that no branch may depend on them."""
    return not isinstance(array.shape[0], int)


def constant(values: Any, like: Array) -> Array:
    """`values` with the dtype and device of `like`."""
    return namespace(like).asarray(values, dtype=like.dtype, device=device(like))


def indices(values: Any, like: Array) -> Array:
    """Whole numbers on the device of `like`."""
    xp = namespace(like)
    return xp.asarray(values, dtype=xp.int64, device=device(like))


def filled(shape: tuple[int, ...], value: float, like: Array) -> Array:
    return namespace(like).full(shape, value, dtype=like.dtype, device=device(like))


def flags(value: bool, like: Array) -> Array:
    """One truth value for each row of `like`."""
    xp = namespace(like)
    return xp.full((like.shape[0],), value, dtype=xp.bool, device=device(like))


def widened(array: Array) -> Array:
    """In double precision, which telling a seam from a thin wall needs."""
    xp = namespace(array)
    return xp.astype(array, xp.float64, copy=False)


def epsilon(array: Array) -> float:
    return float(namespace(array).finfo(array.dtype).eps)


def row_sums(array: Array) -> Array:
    # A product with ones is many times faster than NumPy's sum over a short axis.
    return array @ filled((array.shape[1],), 1.0, array)


def row_norms(array: Array) -> Array:
    return namespace(array).sqrt(row_sums(array * array))

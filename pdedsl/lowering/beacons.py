"""Finds the factors of a formula that may be narrow peaks, as logarithms that neither underflow nor cancel."""

from collections.abc import Sequence

import sympy

_MOST_BEACONS = 8


def log_heights(expressions: Sequence[sympy.Expr], inputs: Sequence[sympy.Symbol]) -> list[sympy.Expr]:
    """For each exponential or hyperbolic secant of the inputs alone, about the logarithm of its square."""
    exponents = set()
    for expression in expressions:
        exponents |= {atom.args[0] for atom in expression.atoms(sympy.exp)}
        exponents |= {-sympy.Abs(atom.args[0], evaluate=False) for atom in expression.atoms(sympy.sech, sympy.cosh)}
    # Powers of one peak are the same peak, and the lowest of them is the widest.
    widest: dict[sympy.Expr, sympy.Expr] = {}
    for exponent in sorted(exponents, key=sympy.default_sort_key):
        if exponent.free_symbols and exponent.free_symbols <= set(inputs):
            size, shape = exponent.as_content_primitive()
            if shape not in widest or size < widest[shape].as_content_primitive()[0]:
                widest[shape] = exponent
    return [2 * exponent for exponent in widest.values()][:_MOST_BEACONS]


def approaches(levels: Sequence[sympy.Expr]) -> list[sympy.Expr]:
    """For each side of each surface, a log-height that is flat on that side and falls away steeply on the other."""
    heights = []
    for level in levels[:_MOST_BEACONS]:
        size, _ = level.as_independent(*level.free_symbols, as_Add=True)
        if size:
            heights += [-40 * sympy.log(sympy.Max(side * level / abs(size), 1e-3, evaluate=False)) for side in (1, -1)]
    return heights

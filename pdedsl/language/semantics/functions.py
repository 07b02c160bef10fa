"""The built-in functions and differential operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import sympy

from pdedsl.language.semantics import shapes
from pdedsl.language.symbolic import algebra, tensors
from pdedsl.language.symbolic.tensors import Tensor, describe, entries, shape
from pdedsl.language.syntax import limits, spelling
from pdedsl.language.syntax.diagnostics import Refusal, counted, independently
from pdedsl.language.syntax.tree import Node
from pdedsl.problem.geometry import Shape

if TYPE_CHECKING:
    from pdedsl.language.semantics.evaluator import Evaluator, Locals, Value


@dataclass(frozen=True)
class _Call:
    evaluator: Evaluator
    node: Node
    arguments: Sequence[Node]
    local: Locals

    def tensors(self) -> list[Tensor]:
        return self.evaluator.tensors(self.arguments, self.local)

    @property
    def dimension(self) -> int:
        if not self.evaluator.calculus.frame.space:
            raise Refusal("this operator acts over space, and there is no `domain`", "a time derivative is `u_t`")
        return len(self.evaluator.calculus.frame.space)

    def along(self, tensor: Tensor, *axes: int) -> Tensor:
        return self.evaluator.differentiated(tensor, axes, self.node)


def _grad(call: _Call, field: Tensor) -> Tensor:
    call.evaluator.budget.spend(len(entries(field)) * call.dimension / 2)
    slopes = (call.along(entry, axis) for entry in entries(field) for axis in range(call.dimension))
    return tensors.build(slopes, *shape(field), call.dimension)


def _div(call: _Call, field: Tensor) -> Tensor:
    if call.dimension == 1:
        return call.along(field, 0)
    if shape(field)[-1:] != (call.dimension,):
        help = "" if shape(field) else "for the vector of slopes, write `grad`"
        raise Refusal(f"`div` takes a vector of {call.dimension} or rows of them, not {describe(field)}", help)
    rows = field.reshape(-1, call.dimension)
    sums = (algebra.add([call.along(entry, axis) for axis, entry in enumerate(row)]) for row in rows)
    return tensors.build(sums, *field.shape[:-1])


def _laplace(call: _Call, field: Tensor) -> Tensor:
    call.evaluator.budget.spend(call.dimension * sum(len(sympy.Add.make_args(entry)) for entry in entries(field)) / 2)
    return tensors.add([call.along(field, axis, axis) for axis in range(call.dimension)])


def _curl(call: _Call, field: Tensor) -> Tensor:
    if call.dimension == 2 and not shape(field):
        return tensors.build([call.along(field, 1), -call.along(field, 0)])
    if call.dimension not in (2, 3) or shape(field) != (call.dimension,):
        raise Refusal(f"`curl` takes a vector of 2 in 2-D or of 3 in 3-D, not {describe(field)} in {call.dimension}-D")
    return tensors.antisymmetric_part(_grad(call, field).T)


def _hessian(call: _Call, field: Tensor) -> Tensor:
    return _grad(call, _grad(call, field))


def _normal_derivative(call: _Call, field: Tensor) -> Tensor:
    slopes, normal = _grad(call, field), tensors.build(call.evaluator.calculus.frame.normal)
    return tensors.dot(slopes, normal) if shape(normal) else tensors.multiply([slopes, normal])


def _diff(call: _Call) -> Tensor:
    field, *variables = call.tensors()
    inputs = call.evaluator.calculus.frame.inputs
    axes: list[int] = []
    follows_coordinate = False
    for node, variable in zip(call.arguments[1:], variables, strict=True):
        if not shape(variable) and variable in inputs:
            axes.append(inputs.index(variable))
            follows_coordinate = True
        elif follows_coordinate and isinstance(variable, sympy.Integer) and variable >= 0:
            limits.check_order(int(variable))
            axes[-1:] *= int(variable)
            follows_coordinate = False
        else:
            help = (
                f"write `grad(...)`, or `{node.text}[i]`"
                if shape(variable)
                else "write `diff(e, x)` or `diff(e, x, 2)`"
            )
            raise Refusal(f"expected a coordinate or time to differentiate by, found `{node.text}`", help, node.span)
    return call.along(field, *axes)


def _dot(call: _Call) -> Tensor:
    left, right = call.tensors()
    if not (shape(left) and shape(right)) and (shape(left) or shape(right)) and call.dimension == 1:
        return tensors.multiply([left, right])
    refuse_ambiguous_dot(call.evaluator, call.arguments[0], left, call.arguments[1], right, call.local)
    call.evaluator.budget.spend(len(entries(left)) * len(entries(right)) / (shape(right) or (1,))[0] / 2)
    return tensors.dot(left, right)


def refuse_ambiguous_dot(
    evaluator: Evaluator, left: Node, vector: Tensor, right: Node, matrix: Tensor, local: Locals
) -> None:
    """Textbooks disagree on which index of the gradient `w·∇w` sums over."""
    if (len(shape(vector)), len(shape(matrix))) != (1, 2):
        return
    origin = right.ungrouped()
    while (declaration := evaluator.let_behind(origin, local)) and declaration.body:
        origin, local = declaration.body.ungrouped(), {}
    if origin.kind in ("call", "applied") and origin.children[0].text in ("grad", "∇"):
        raise Refusal(
            "a vector dotted into a gradient has two readings",
            f"convection is `dot({right.text}, {left.text})`; the other is `dot(transpose({right.text}), {left.text})`",
        )


def _outer(call: _Call) -> Tensor:
    left, right = call.tensors()
    call.evaluator.budget.spend(len(entries(left)) * len(entries(right)))
    return tensors.outer(left, right)


def _size(call: _Call) -> int:
    size = call.evaluator.integer(call.arguments[0], call.local)
    if size < 1:
        raise Refusal(f"a size must be at least 1, not {size}")
    limits.check_dimension(size)
    return size


def _zeros(call: _Call) -> Tensor:
    return tensors.build([sympy.S.Zero] * _size(call))


def _identity(call: _Call) -> Tensor:
    size = _size(call)
    call.evaluator.budget.spend(size**2 / 2)
    return tensors.build((sympy.Integer(int(entry)) for entry in np.eye(size).flat), size, size)


def _if(call: _Call) -> Value:
    evaluator, (test_node, *branches) = call.evaluator, call.arguments
    test = evaluator.test(test_node, call.local)
    if test in (sympy.true, sympy.false):  # the other branch may be out of range, as in if(i < d, x[i + 1], 0)
        return evaluator.value(branches[0 if test else 1], call.local)
    return tensors.combined(
        lambda pair: algebra.cases([(pair[0], test), (pair[1], sympy.true)]), evaluator.tensors(branches, call.local)
    )


def _reduction(name: str, call: _Call) -> Value:
    items = call.evaluator.items(call.arguments, call.local)
    pieces = [item for item in items if isinstance(item, Shape)]
    if name == "sum" and 0 < len(pieces) == len(items):
        return shapes.union(pieces)
    if not all(isinstance(item, sympy.Expr | np.ndarray) for item in items):
        raise Refusal(f"`{name}` takes numbers")
    if len(call.arguments) == 1 and call.arguments[0].kind != "each":
        items = entries(items[0])
    if name in ("sum", "prod"):
        return tensors.add(items) if name == "sum" else tensors.multiply(items)
    if not items:
        raise Refusal(f"this `{name}` is over an empty range")
    limits.check_dimension(len(items))
    return tensors.combined(lambda operands: algebra.apply(algebra.FUNCTIONS[name], *operands), items)


def _elementary(name: str, call: _Call) -> Tensor:
    arguments = call.tensors()
    for node, argument in zip(call.arguments, arguments, strict=True):
        if shape(argument):
            each = f"`[{name}({node.text}[i]) for i in 1..{len(argument)}]`"
            help = f"write `|{node.text}|` for its length, or {each} for each component"
            raise Refusal(f"`{name}` takes a scalar, but this is {describe(argument)}", help, node.span)
    if name == "sqrt":
        return algebra.power(arguments[0], sympy.S.Half)
    return algebra.apply(algebra.FUNCTIONS[name], *arguments)


def _integral(call: _Call) -> Tensor:
    word, evaluator = call.node.children[0].text, call.evaluator
    if evaluator.frame_pending:
        raise Refusal(f"`{word}` cannot be used to describe the domain or a size")
    if not evaluator.calculus.frame.space:
        help = "for an integral over time, add an unknown whose time derivative is the integrand"
        raise Refusal(f"`{word}` is over space, and there is no `domain`", help)
    if len(call.arguments) > 1:
        help = f"write `{word}({call.arguments[0].text})`; for a part of the domain, `integral(if(TEST, f, 0))`"
        raise Refusal(f"`{word}` takes one argument, and is over the whole domain", help)
    return tensors.mapped(lambda entry: evaluator.calculus.integral(entry, word == "mean"), *call.tensors())


def _on_tensors(operation: Callable[..., Tensor]) -> Callable[[_Call], Tensor]:
    return lambda call: operation(*call.tensors())


def _on_field(operator: Callable[[_Call, Tensor], Tensor]) -> Callable[[_Call], Tensor]:
    return lambda call: operator(call, *call.tensors())


def _shape(name: str, call: _Call) -> Shape:
    return shapes.CONSTRUCTORS[name](call.evaluator, call.arguments, call.local)


_REDUCTIONS = ("sum", "prod", "min", "max")
_MANY = limits.TERMS
# The least and the most arguments, and the implementation.
_BUILT_IN: dict[str, tuple[int, int, Callable[[_Call], Value]]] = {
    **{name: (1, 1, partial(_elementary, name)) for name in (*algebra.FUNCTIONS, "sqrt")},
    **{name: (1, _MANY, partial(_reduction, name)) for name in _REDUCTIONS},
    **{name: (2, 2, partial(_shape, name)) for name in ("box", "ball")},
    **{name: (1, _MANY, partial(_shape, name)) for name in ("polygon", "intersection")},
    **dict.fromkeys(("integral", "mean"), (1, _MANY, _integral)),
    "atan2": (2, 2, partial(_elementary, "atan2")),
    "grad": (1, 1, _on_field(_grad)),
    "div": (1, 1, _on_field(_div)),
    "laplace": (1, 1, _on_field(_laplace)),
    "curl": (1, 1, _on_field(_curl)),
    "hessian": (1, 1, _on_field(_hessian)),
    "dn": (1, 1, _on_field(_normal_derivative)),
    "diff": (2, _MANY, _diff),
    "dot": (2, 2, _dot),
    "outer": (2, 2, _outer),
    "cross": (2, 2, _on_tensors(tensors.cross)),
    "transpose": (1, 1, _on_tensors(tensors.transpose)),
    "trace": (1, 1, _on_tensors(tensors.trace)),
    "det": (1, 1, _on_tensors(tensors.determinant)),
    "norm": (1, 1, _on_tensors(tensors.magnitude)),
    "zeros": (1, 1, _zeros),
    "identity": (1, 1, _identity),
    "if": (3, 3, _if),
}
_SYNONYMS = {
    **{"laplacian": "laplace", "lap": "laplace", "ln": "log"},
    **{"arctan": "atan", "arcsin": "asin", "arccos": "acos", "arctan2": "atan2"},
}
_OPERATORS = {
    **{"∇": [_grad], "∇·": [_div], "∇×": [_curl]},
    **{"Δ": [_laplace], "∇²": [_laplace], "Δ²": [_laplace] * 2, "∇⁴": [_laplace] * 2},
}
NAMES = (*_BUILT_IN, *_SYNONYMS)


def call(evaluator: Evaluator, node: Node, local: Locals) -> Value:
    callee, *arguments = node.children
    least, most, implementation = _BUILT_IN[_SYNONYMS.get(callee.text, callee.text)]
    if arguments[0].kind == "each" and callee.text not in (*_REDUCTIONS, "polygon"):
        raise Refusal(f"`{callee.text}` does not take `for`", f"for a vector, write `[{arguments[0].text}]`")
    if not least <= len(arguments) <= most:
        wanted = f"{'at least ' if most > least else ''}{counted(least, 'argument')}"
        raise Refusal(f"`{callee.text}` takes {wanted}, not {len(arguments)}")
    return implementation(_Call(evaluator, node, arguments, local))


def apply_operator(evaluator: Evaluator, node: Node, local: Locals) -> Value:
    """`Δu`, `∇u` and their kin."""
    symbol, operand = node.children[0].text.replace(" ", ""), node.children[1]
    if symbol not in _OPERATORS:
        raise Refusal(f"there is no operator `{symbol}`", f"the operators are {', '.join(_OPERATORS)}")
    if operand.kind == "power":
        name, base = _OPERATORS[symbol][0].__name__.lstrip("_"), operand.children[0]
        raised = operand.text.removeprefix(base.text)
        help = f"write `{name}({operand.text})` or `{name}({base.ungrouped().text}){raised}`"
        raise Refusal(f"`{node.text}` has two readings", help)
    field = evaluator.tensor(operand, local)
    for operator in _OPERATORS[symbol]:
        field = operator(_Call(evaluator, node, [operand], local), field)
    return field


def not_callable(evaluator: Evaluator, node: Node, local: Locals) -> Refusal:
    """Advice for `k(x + 1)` and for `u(0, y)`."""
    callee, *arguments = node.children
    name, value = callee.text, evaluator.value(callee, local)
    if (
        not evaluator.frame_pending
        and not isinstance(value, Shape)
        and evaluator.calculus.partials.keys() >= set(entries(value))
    ):
        inputs = evaluator.calculus.frame.inputs
        if arguments[0].kind != "each" and len(arguments) == len(inputs):
            values = independently(lambda argument: evaluator.scalar(argument, local), arguments)
            if all(each == symbol or not algebra.symbols_in(each) for each, symbol in zip(values, inputs, strict=True)):
                return Refusal(f"`{name}` is not called with arguments", _condition_at(evaluator, node, values))
    if name in NAMES:
        return Refusal(f"`{name}` is declared in this model, which hides the built-in function", "rename yours")
    if len(arguments) > 1:
        return Refusal(f"`{name}` is not a function", spelling.write(node.span, name))
    return Refusal(f"`{name}` is not a function", "insert `*`: " + spelling.write(callee.span, f"{name}*"))


def _condition_at(evaluator: Evaluator, node: Node, values: Sequence[sympy.Expr]) -> str:
    frame, (callee, *arguments) = evaluator.calculus.frame, node.children
    fixed = {
        symbol: each.text
        for symbol, each, value in zip(frame.inputs, arguments, values, strict=True)
        if value != symbol
    }
    if not fixed:
        return spelling.write(node.span, callee.text)
    if not fixed.keys() <= {*frame.space, frame.time}:
        return "every statement holds for all values of the parameters"
    first, _, rest = (relation := node.span.corrected(callee.text)).partition(" ")
    relation = rest if first in ("equation", "boundary", "initial", "final", "constraint") else relation
    if frame.time in fixed and frame.time_span:
        is_last = algebra.as_float(values[len(frame.space)]) == frame.time_span[1]
        return f"write `{'final' if is_last else 'initial'} {relation}`"
    if len(fixed) > 1:
        return f"write `constraint {relation} at ({', '.join(fixed.values())})`"
    return f"write `boundary {relation} on {' = '.join(map(str, *fixed.items()))}`"

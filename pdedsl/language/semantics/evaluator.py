"""Turns syntax into values: scalars, vectors, matrices, tests and shapes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from pdedsl.language.semantics import functions, shapes
from pdedsl.language.semantics.scope import Declaration, Scope
from pdedsl.language.symbolic import algebra, tensors
from pdedsl.language.symbolic.calculus import Calculus
from pdedsl.language.symbolic.tensors import Tensor
from pdedsl.language.syntax import limits, spelling
from pdedsl.language.syntax.diagnostics import AlreadyReported, Refusal, Report, counted, independently
from pdedsl.language.syntax.tree import Node
from pdedsl.problem.geometry import Shape

Value: TypeAlias = Tensor | Boolean | Shape
Locals: TypeAlias = Mapping[str, Value]


class Evaluator:
    """A failure is recorded at the innermost node that is to blame; the nodes above it see `AlreadyReported`."""

    def __init__(self, scope: Scope, report: Report, overrides: Mapping[str, Node]) -> None:
        self.scope = scope
        self.report = report
        self.budget = limits.Budget()
        self.frame_pending = True  # while the domain is being read, nothing may vary
        self.frame_calculus: Calculus | None = None
        self.expanded: set[str] = set()
        self._overrides = overrides
        self._definitions: dict[str, Value | None] = {}
        self._open: list[Declaration] = []

    @property
    def calculus(self) -> Calculus:
        if self.frame_pending:
            raise Refusal("a derivative cannot be used to describe the domain or a size")
        if self.frame_calculus is None:
            raise AlreadyReported
        return self.frame_calculus

    def value(self, node: Node, local: Locals) -> Value:
        with self.report.at(node.span):
            self.budget.spend(0.1)
            value = getattr(self, f"_{node.kind}")(node, local)
            if not isinstance(value, Shape):
                for entry in tensors.entries(value):
                    limits.check_size(entry)
            return value

    def tensor(self, node: Node, local: Locals) -> Tensor:
        return self._as_tensor(self.value(node, local), node)

    def tensors(self, nodes: Sequence[Node], local: Locals) -> list[Tensor]:
        return independently(lambda node: self.tensor(node, local), nodes)

    def scalar(self, node: Node, local: Locals) -> sympy.Expr:
        value = self.tensor(node, local)
        if tensors.shape(value):
            raise Refusal(f"expected a scalar, but this is {tensors.describe(value)}", span=node.span)
        return value

    def integer(self, node: Node, local: Locals) -> int:
        value = self.scalar(node, local)
        if not value.is_Integer:
            found = f", but this is {value}" if value.is_Rational else ""
            raise Refusal(f"expected a whole number{found}", span=node.span)
        return int(value)

    def test(self, node: Node, local: Locals) -> Boolean:
        value = self.value(node, local)
        if isinstance(value, sympy.Expr) or not isinstance(value, Boolean):
            raise Refusal(f"expected a test, but this is {describe(value)}", "a test looks like `x < 0.5`", node.span)
        return value

    def items(self, nodes: Sequence[Node], local: Locals) -> list[Value]:
        """The values of a plain list, or of `e for i in a..b`."""
        if nodes[0].kind != "each":
            return independently(lambda node: self.value(node, local), nodes)
        body, *loops = nodes[0].children
        return [self.value(body, inner) for inner in self._iterations(loops, local)]

    def named(self, name: str) -> Value:
        """The value of a `const` or `let`, worked out once."""
        if name not in self._definitions:
            declaration = self.scope.declarations[name]
            with self.expanding(declaration) as body:
                try:
                    with self.report.at(body.span):
                        self._definitions[name] = self._defined(declaration, body)
                except AlreadyReported:
                    self._definitions[name] = None
        if (value := self._definitions[name]) is None:
            raise AlreadyReported
        return value

    @contextmanager
    def expanding(self, declaration: Declaration) -> Iterator[Node]:
        """Gives the body of a definition, and refuses one that leads back to itself."""
        name = declaration.name.text
        if declaration in self._open:
            circle = " -> ".join(each.name.text for each in self._open[self._open.index(declaration) :])
            help = f"the circle is {circle} -> {name}; `{name}` is defined on line {declaration.name.span.line}"
            raise Refusal(f"`{name}` is defined in terms of itself", help)
        if len(self._open) >= limits.NESTING:
            raise limits.too_deep()
        assert declaration.body is not None
        self.expanded.add(name)
        self._open.append(declaration)
        try:
            yield self._overrides.get(name, declaration.body)
        finally:
            self._open.pop()

    def let_behind(self, node: Node, local: Locals) -> Declaration | None:
        if node.kind != "name" or node.text in local or node.text in self.scope.doubtful:
            return None
        declaration = self.scope.declarations.get(node.text)
        return declaration if declaration and declaration.kind == "let" else None

    def differentiated(self, tensor: Tensor, axes: Sequence[int], node: Node) -> Tensor:
        limits.check_order(len(axes))
        for axis in axes:
            derivatives = [self.calculus.derivative(entry, axis, node.span) for entry in tensors.entries(tensor)]
            tensor = tensors.build(derivatives, *tensors.shape(tensor))
        return tensor

    def _defined(self, declaration: Declaration, body: Node) -> Value:
        value = self.value(body, {})
        if declaration.kind == "const" and (not isinstance(value, sympy.Expr) or algebra.symbols_in(value)):
            found = "varies" if isinstance(value, sympy.Expr) else f"is {describe(value)}"
            raise Refusal(f"a `const` is one number, but this {found}", f"write `let {declaration.name.text} = ...`")
        return value

    def _as_tensor(self, value: Value, node: Node) -> Tensor:
        if not isinstance(value, sympy.Expr | np.ndarray):
            help = "" if isinstance(value, Shape) else f"for a number, write `if({node.ungrouped().text}, 1, 0)`"
            raise Refusal(f"expected a number, but this is {describe(value)}", help, node.span)
        return value

    def _iterations(self, loops: Sequence[Node], local: Locals) -> Iterator[Locals]:
        if not loops:
            yield local
            return
        variable, *bounds = loops[0].children
        first, last = (self.integer(bound, local) for bound in bounds)
        limits.check_terms(last - first + 1)
        before = self.budget.spent
        for index in range(first, last + 1):
            self.budget.spend(0.5)
            yield from self._iterations(loops[1:], {**local, variable.text: sympy.Integer(index)})
            if index == first + 2:  # three rounds show what the rest will cost, so a hopeless sum stops at once
                limits.check_terms((self.budget.spent - before) / 3 * (last - first + 1))

    def _number(self, node: Node, local: Locals) -> Value:
        return algebra.number(node.text)

    def _name(self, node: Node, local: Locals) -> Value:
        stem, axes = self.scope.resolve(node, local)
        value = local[stem] if stem in local else self._global(stem)
        return self.differentiated(self._as_tensor(value, node), axes, node) if axes else value

    def _global(self, name: str) -> Value:
        declaration = self.scope.declarations.get(name)
        if declaration and declaration.kind in ("const", "let"):
            return self.named(name)
        if declaration and declaration.kind == "function":
            raise Refusal(f"`{name}` is a function", f"write `{name}({', '.join(declaration.parameters)})`")
        if name in self.scope.symbols:
            return self.scope.symbols[name]
        if name in ("pi", "π") and not declaration:
            return sympy.pi
        if self.frame_pending:
            help = "map the problem onto a fixed shape by a change of coordinates"
            raise Refusal(f"a shape or size that depends on `{name}` is not supported yet", help)
        if self.frame_calculus and not declaration:
            raise Refusal("there is no `normal` without a `domain`")
        raise AlreadyReported

    def _manufactured(self, node: Node, local: Locals) -> Value:
        raise Refusal(f"`{node.text}` must be the whole right side", "move every other term to the left")

    _from_exact = _manufactured

    def _group(self, node: Node, local: Locals) -> Value:
        return self.value(node.children[0], local)

    def _vector(self, node: Node, local: Locals) -> Value:
        rows = [self._as_tensor(item, node) for item in self.items(node.children, local)]
        self.budget.spend(sum(len(tensors.entries(row)) for row in rows) / 10)
        return tensors.stack(rows)

    def _magnitude(self, node: Node, local: Locals) -> Value:
        return tensors.magnitude(self.tensor(node.children[0], local))

    def _signed(self, node: Node, local: Locals) -> Value:
        sign, operand = node.children
        value = self.tensor(operand, local)
        return -value if sign.text == "-" else value

    def _operands(self, node: Node, local: Locals) -> list[Tensor] | None:
        """The operands of a chain of operators, or None if it combines shapes."""
        nodes = node.children[::2]
        values = self.items(nodes, local)
        if any(isinstance(value, Shape) for value in values):
            return None
        self.budget.spend(sum(value.size for value in values if isinstance(value, np.ndarray)) / 4)
        return [self._as_tensor(value, each) for value, each in zip(values, nodes, strict=True)]

    def _sum(self, node: Node, local: Locals) -> Value:
        if (terms := self._operands(node, local)) is None:
            return shapes.shape_of(self, node, local)
        signs = ["+", *(sign.text for sign in node.children[1::2])]
        return tensors.add([-term if sign == "-" else term for sign, term in zip(signs, terms, strict=True)])

    def _product(self, node: Node, local: Locals) -> Value:
        if (operands := self._operands(node, local)) is None:
            return shapes.shape_of(self, node, local)
        factors = operands[:1]
        for index, operand in enumerate(operands[1:], 1):
            operator, right = node.children[2 * index - 1].text, node.children[2 * index]
            if operator == "/":
                if tensors.shape(operand):
                    raise Refusal(f"cannot divide by {tensors.describe(operand)}", span=right.span)
                factors.append(algebra.power(operand, sympy.S.NegativeOne))
            elif operator != "*" and tensors.shape(operand) and any(map(tensors.shape, factors)):
                left = tensors.multiply(factors)
                if operator == "·":
                    functions.refuse_ambiguous_dot(self, node.children[2 * index - 2], left, right, operand, local)
                factors = [(tensors.dot if operator == "·" else tensors.cross)(left, operand)]
            else:
                factors.append(operand)
        return tensors.multiply(factors)

    def exponent(self, node: Node, local: Locals) -> sympy.Expr:
        if node.kind == "superscript":
            return algebra.number(spelling.plain_digits(node.text))
        return self.scalar(node, local)

    def _power(self, node: Node, local: Locals) -> Value:
        base_node, exponent_node = node.children
        value = self.value(base_node, local)
        if isinstance(value, Shape):
            return shapes.shape_of(self, node, local)
        base, text = self._as_tensor(value, base_node), base_node.text
        if len(tensors.shape(base)) > 1:
            raise Refusal(
                f"`{text}` is a matrix, so its power has two readings", f"write `dot({text}, {text})` or `|{text}|^2`"
            )
        if tensors.shape(base):
            raised = node.text.removeprefix(text)
            help = f"write `|{text}|{raised}` for its length, or `{text}[i]{raised}` for a component"
            raise Refusal(f"`{text}` is a vector, so its power has two readings", help)
        return algebra.power(base, self.exponent(exponent_node, local))

    def _indexed(self, node: Node, local: Locals) -> Value:
        target, *indices = node.children
        value = self.tensor(target, local)
        for index_node in indices:
            index, size = self.integer(index_node, local), (tensors.shape(value) or (1,))[0]
            if not 1 <= index <= size:
                if not tensors.shape(value) and f"{target.text}1" not in self.scope.symbols:
                    raise Refusal(f"`{target.text}` has no components here: it is a scalar")
                raise Refusal(
                    f"index {index} is out of range",
                    f"the indices of `{target.text}` run from 1 to {size}",
                    index_node.span,
                )
            value = value[index - 1] if tensors.shape(value) else value
        return value

    def _comparison(self, node: Node, local: Locals) -> Value:
        sides = independently(lambda side: self.scalar(side, local), node.children[::2])
        operators = [operator.text for operator in node.children[1::2]]
        return sympy.And(*map(algebra.compare, sides, operators, sides[1:]))

    def _all(self, node: Node, local: Locals) -> Value:
        return sympy.And(*independently(lambda operand: self.test(operand, local), node.children))

    def _any(self, node: Node, local: Locals) -> Value:
        return sympy.Or(*independently(lambda operand: self.test(operand, local), node.children))

    def _not(self, node: Node, local: Locals) -> Value:
        return sympy.Not(self.test(node.children[0], local))

    def _applied(self, node: Node, local: Locals) -> Value:
        return functions.apply_operator(self, node, local)

    def _call(self, node: Node, local: Locals) -> Value:
        callee, *arguments = node.children
        name = callee.text
        declaration = None if name in local else self.scope.declarations.get(name)
        # In `let div = div(w)` the shadowing has not begun yet.
        shadowed = name in local or (
            declaration and (declaration.kind == "function" or declaration not in self._open[-1:])
        )
        if name in functions.NAMES and not shadowed and name not in self.scope.doubtful:
            return functions.call(self, node, local)
        with self.report.at(callee.span):
            self.scope.check_callee(callee, local)
        if not declaration or declaration.kind != "function":
            raise functions.not_callable(self, node, local)
        if len(arguments) != len(declaration.parameters) or arguments[0].kind == "each":
            form = f"{name}({', '.join(declaration.parameters)})"
            raise Refusal(
                f"`{name}` takes {counted(len(declaration.parameters), 'argument')}", f"it is defined as `{form}`"
            )
        values = self.items(arguments, local)
        self.budget.spend(2)
        with self.expanding(declaration) as body:
            return self.value(body, dict(zip(declaration.parameters, values, strict=True)))


def describe(value: Value) -> str:
    if isinstance(value, Shape):
        return "a shape"
    return tensors.describe(value) if isinstance(value, sympy.Expr | np.ndarray) else "a test"

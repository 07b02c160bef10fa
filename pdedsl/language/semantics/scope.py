"""What each name in a model refers to."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from string import digits

from pdedsl.language.symbolic.tensors import Tensor
from pdedsl.language.syntax import limits, spelling
from pdedsl.language.syntax.diagnostics import AlreadyReported, Refusal, Report, nearest
from pdedsl.language.syntax.tree import Node, Script

BUILT_IN_VALUES = ("pi", "π", "normal")
_LONGEST_SUFFIX = 200
_INFINITIES = ("inf", "Inf", "oo", "infty", "infinity", "Infinity")


@dataclass(frozen=True, eq=False)
class Declaration:
    kind: str  # the word of its statement, or "function"
    name: Node
    body: Node | None = None
    parameters: tuple[str, ...] = ()


class Scope:
    """Declarations are gathered first, so that statements can come in any order."""

    def __init__(self, script: Script, report: Report, functions: Sequence[str]) -> None:
        self.declarations: dict[str, Declaration] = {}
        self.symbols: dict[str, Tensor] = {}  # inputs, fields and their components, once they are known
        self.axes: dict[str, int] = {}
        self.doubtful: set[str] = set()  # names whose declaration was refused: errors in their use are follow-on
        self.used: set[str] = set()
        self._axis_names: Sequence[str] = ()
        self._vectors: dict[str, str] = {}  # by the name of a component
        self._functions = functions
        self._report = report
        self._undefined: set[str] = set()
        for statement in script.statements:
            for declaration in _declarations(statement):
                self._declare(declaration)
        self.doubtful |= {name for each in script.broken for name in each.names} - self.declarations.keys()

    def _declare(self, declaration: Declaration) -> None:
        name, span = declaration.name.text, declaration.name.span
        if first := self.declarations.get(name):
            other = first.name.span
            self._report.error(span, f"`{name}` is declared twice", f"line {other.line} has `{other.corrected(name)}`")
            self.doubtful.add(name)
        elif len(set(declaration.parameters)) < len(declaration.parameters):
            self._report.error(span, f"`{name}` has two arguments with the same name")
            self.doubtful.add(name)
        else:
            self.declarations[name] = declaration

    def resolve(self, node: Node, local: Container[str]) -> tuple[str, tuple[int, ...]]:
        """A name as a stem and the axes it is differentiated along, which for most names are none."""
        name = node.text
        if name in local:
            return name, ()
        found = (name, ()) if self._is_plain(name) else self._as_derivative(name, local)
        if found is None:
            if self._stems(name) & (self.doubtful | self._undefined) or self._awaits_frame(name):
                raise AlreadyReported
            raise self._explain(node, local)
        if found[0] not in local and found[0] in self.doubtful:
            raise AlreadyReported
        self.used.update(self._vectors.get(each, each) for each in (found[0], *(self._axis_names[a] for a in found[1])))
        return found

    def check_names(self, node: Node, local: frozenset[str] = frozenset()) -> None:
        """Looks up every name, also in branches and functions that are never evaluated."""
        if node.kind == "name":
            with self._report.attempt(node.span):
                self.resolve(node, local)
            return
        operands = node.children
        if node.kind == "call":
            callee, *rest = operands
            operands = tuple(rest)
            with self._report.attempt(callee.span):
                self.check_callee(callee, local)
        elif node.kind == "each":
            for variable, *bounds in (loop.children for loop in operands[1:]):
                for bound in bounds:
                    self.check_names(bound, local)
                local |= {variable.text}
            operands = operands[:1]
        for operand in operands:
            self.check_names(operand, local)

    def check_clashes(self) -> None:
        """Refuses to declare a name that already reads as a derivative or a component."""
        for name, declaration in self.declarations.items():
            with self._report.attempt(declaration.name.span):
                if derivative := self._as_derivative(name, ()):
                    self.doubtful.add(name)
                    raise Refusal(f"`{name}` already means a derivative of `{derivative[0]}`", "choose another name")

    def bind(self, name: str, value: Tensor, components: Sequence[Tensor] = ()) -> None:
        self.symbols[name] = value
        for alias, component in ((f"{name}{index}", each) for index, each in enumerate(components, 1)):
            if clash := self.declarations.get(alias):
                self._report.error(
                    clash.name.span, f"`{alias}` already means a component of `{name}`", "choose another name"
                )
                self.doubtful.add(alias)
            elif alias in self.symbols and name in self.declarations:
                self._report.error(self.declarations[name].name.span, f"`{alias}` would be a component of two vectors")
            self.symbols.setdefault(alias, component)
            self._vectors.setdefault(alias, name)

    def derivative_name(self, stem: str, axes: Sequence[int]) -> str:
        """A name that reads back as this derivative."""
        names = [self._axis_names[axis] for axis in axes]
        if not names:
            return stem
        return "_".join([stem, "".join(names)] if len(self._splits("".join(names))) == 1 else [stem, *names])

    def set_axes(self, names: Sequence[str], synonyms: dict[str, int]) -> None:
        self._axis_names = names
        self.axes = {name: axis for axis, name in enumerate(names)} | synonyms

    def _is_plain(self, name: str) -> bool:
        return name in self.declarations or name in self.symbols or name in BUILT_IN_VALUES

    def check_callee(self, callee: Node, local: Container[str]) -> None:
        name = callee.text
        if name in self._functions and name not in self.declarations and name not in self.doubtful:
            return
        if not self._is_plain(name) and name not in local and not self._stems(name) & self._known_stems():
            own = [name for name, each in self.declarations.items() if each.kind == "function"]
            close = nearest(name, [*self._functions, *own])
            help = spelling.FUNCTION_ADVICE.get(name.lower()) or (f"did you mean `{close}`?" if close else "")
            raise spelling.foreign_notation(callee.span) or Refusal(f"there is no function `{name}`", help)
        self.resolve(callee, local)

    def _known_stems(self) -> set[str]:
        return self.doubtful | self.symbols.keys()

    def _as_derivative(self, name: str, local: Container[str]) -> tuple[str, tuple[int, ...]] | None:
        readings = set()
        for cut in (found.start() for found in islice(re.finditer("_", name), 2 * limits.DERIVATIVE_ORDER)):
            if splits := self._splits(name[cut + 1 :]):
                stem = (name[:cut], ()) if self._is_field(name[:cut], local) else self._as_derivative(name[:cut], local)
                readings |= {(stem[0], tuple(sorted(stem[1] + axes))) for axes in splits} if stem else set()
        if len(readings) > 1:
            both = [
                f"`diff({stem}, {', '.join(self._axis_names[axis] for axis in axes)})`"
                for stem, axes in sorted(readings)
            ]
            raise Refusal(f"`{name}` can be read in two ways", f"write {both[0]} or {both[1]}")
        for _, axes in readings:
            limits.check_order(len(axes))
        return readings.pop() if readings else None

    def _is_field(self, name: str, local: Container[str]) -> bool:
        if name in local or name in self.declarations:
            return name in local or self.declarations[name].kind in ("unknown", "let")
        return name in self.symbols and name not in self.axes

    def _splits(self, suffix: str) -> list[tuple[int, ...]]:
        """Up to two ways to read the suffix as a run of coordinates."""
        if not 0 < len(suffix) <= _LONGEST_SUFFIX:
            return []
        ways: list[list[tuple[int, ...]]] = [[()]]
        for end in range(1, len(suffix) + 1):
            last = [(start, self.axes[suffix[start:end]]) for start in range(end) if suffix[start:end] in self.axes]
            ways.append([(*way, axis) for start, axis in last for way in ways[start]][:2])
        return ways[-1]

    def _stems(self, name: str) -> set[str]:
        """What the name would be a derivative or a component of."""
        stems = {name, name.partition("_")[0], name.rpartition("_")[0]}
        return stems | {stem.rstrip(digits) for stem in stems}

    def _awaits_frame(self, name: str) -> bool:
        """Whether the name might be a derivative or component that a refused statement leaves undecided."""
        if self.axes:
            return "_" in name and not self._stems(name.rpartition("_")[2]).isdisjoint(self.doubtful)
        return self._report.failed and not self._stems(name).isdisjoint(self.declarations)

    def _explain(self, node: Node, local: Container[str]) -> Refusal:
        if habit := spelling.foreign_notation(node.span):
            return habit
        name = node.text
        stem, _, suffix = name.rpartition("_")
        self._undefined.add(stem if stem and self._splits(suffix) and not self._is_plain(stem) else name)
        if name in self._functions:
            return Refusal(f"`{name}` is a function, and needs an argument", f"write `{name}(...)`")
        if name in _INFINITIES or (name == "R" and not self.axes):
            return Refusal(*spelling.UNBOUNDED)
        return Refusal(f"`{name}` is not defined", next(self._advice(node, local), ""))

    def _advice(self, node: Node, local: Container[str]) -> Iterator[str]:
        """What an undefined name may have been meant as, likeliest first."""
        name = node.text
        stem, _, suffix = name.rpartition("_")
        halves = [(name[:cut], name[cut:]) for cut in range(1, min(len(name), 20))]
        for vector in (name.rstrip(digits), suffix.rstrip(digits)):
            if count := list(self._vectors.values()).count(vector):
                yield f"the components of `{vector}` are `{vector}1` to `{vector}{count}`"
        if name.replace("_", "") in self.symbols:
            yield spelling.write(node.span, name.replace("_", ""))
        for head, tail in halves:
            if head in self.symbols and self._is_field(head, local) and self._splits(tail):
                yield f"a derivative is written with a subscript: {spelling.write(node.span, f'{head}_{tail}')}"
        if stem and self._is_field(stem, local):
            lacks_time = "t" in suffix and "t" not in self.axes
            yield (
                "declare time, as in `time t in [0, 1]`"
                if lacks_time
                else f"a subscript is made of {self._listed_axes()}"
            )
        if name in ("i", "I", "j") and re.search(rf"\w\[[^]]*\b{name}\b", node.span.lines().code[:500]):
            yield f"an index needs a range, as in `sum(x[{name}] for {name} in 1..d)`"
        if name in ("i", "I", "j"):
            yield f"if it is the imaginary unit: {spelling.COMPLEX_FIELDS}"
        if name in spelling.NAME_ADVICE:
            yield spelling.NAME_ADVICE[name]
        for head, tail in halves:
            if self._is_plain(head) and self._is_plain(tail):
                yield spelling.write(node.span, f"{head}*{tail}")
        if close := nearest(name, [*self.declarations, *self.symbols, "pi", "normal", "manufactured", "exact", "rest"]):
            yield f"did you mean `{close}`?"
        if stem and self._splits(suffix):
            yield f"declare `unknown {stem}`"
        yield "declare it with `const`, `let` or `unknown`"

    def _listed_axes(self) -> str:
        names = [f"`{name}`" for name in self._axis_names]
        return ", ".join(names if len(names) <= 5 else [*names[:2], "...", *names[-2:]])


def _declarations(statement: Node) -> Iterator[Declaration]:
    kind, parts = statement.kind, statement.children
    if kind in ("const", "let", "infer"):
        yield Declaration(kind, parts[0], parts[1])
    elif kind == "function":
        yield Declaration(kind, parts[0], parts[2], tuple(name.text for name in parts[1].children))
    elif kind in ("domain", "time", "parameter", "unknown"):
        for part in parts:
            yield from (Declaration(kind, name) for name in declared_names(part))


def declared_names(part: Node) -> tuple[Node, ...]:
    """The names that one extent or field introduces."""
    return part.children[0].children or part.children[:1]

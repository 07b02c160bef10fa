"""Random `.pde` texts. Every one loads, though few are well posed: they are for testing code, not for solving."""

from collections.abc import Sequence
from typing import NamedTuple

from hypothesis import strategies as st


class _Domain(NamedTuple):
    statement: str
    space: str  # one letter for each coordinate
    periodic: bool = False  # in x, with period 1


_DOMAINS = (
    _Domain("domain x in [0, 1]", "x"),
    _Domain("domain x in [-1, 1], y in [0, 0.5]", "xy"),
    _Domain("domain (x, y) in ball([0.2, 0], 0.8)", "xy"),
    _Domain("domain (x, y) in polygon([0, 0], [-1, 0], [-1, -1], [1, -1], [1, 1], [0, 1])", "xy"),
    _Domain("domain (x, y, z) in [-1, 1]^3 - ball([0, 0, 0], 0.5)", "xyz"),
    _Domain("domain x in [0, 1], y in [-1, 1]\nperiodic x", "xy", periodic=True),
    _Domain("", ""),
)
_NUMBERS = st.sampled_from(["1", "2", "0.5", "(-3)", "sqrt(2)", "pi", "1e-6", "1e5"])
_RATES = st.sampled_from(["1", "2", "0.5", "(-1)"])
_PROFILES = ("sin({})", "exp({})", "({})^3", "tanh({})", "1/(2 + cos({}))", "exp(-50*({} - 0.3)^2)")
_COEFFICIENTS = ("{}", "cos({})", "(1 + ({})^2)", "exp(-{})", "abs({} - 0.4)", "if({} < 0.3, 2, 5)")
_NONLINEARITIES = ("{}", "({})^2", "({})^3", "sin({})", "sqrt(1 + ({})^2)", "max({}, 0)", "if({0} > 0.1, log({0}), 0)")


class _Vocabulary(NamedTuple):
    domain: _Domain
    inputs: str  # one letter for each
    unknowns: Sequence[str]
    max_order: int
    time_order: int

    def applied(self, templates: Sequence[str], arguments: st.SearchStrategy[str]) -> st.SearchStrategy[str]:
        return st.builds(str.format, st.sampled_from(templates), arguments)

    def coordinates(self) -> st.SearchStrategy[str]:
        return st.sampled_from(
            ["sin(2*pi*x)" if self.domain.periodic and each == "x" else each for each in self.inputs]
        )

    def solutions(self) -> st.SearchStrategy[str]:
        phases = _joined(" + ", st.builds("{}*{}".format, _RATES, self.coordinates()), 2)
        return st.builds("{}*({})".format, _NUMBERS, _joined(" + ", self.applied(_PROFILES, phases), 2))

    def partials(self, most: int) -> st.SearchStrategy[str]:
        axes = st.integers(0, most).flatmap(lambda order: st.tuples(*[st.sampled_from(self.inputs)] * order))
        return st.builds(self.partial, st.sampled_from(self.unknowns), axes.map("".join))

    def partial(self, name: str, axes: str) -> str:
        """Never beyond the order in time that the initial conditions are written for."""
        return f"{name}_{axes.replace('t', '')}{'t' * min(axes.count('t'), self.time_order)}".rstrip("_")

    def summands(self) -> st.SearchStrategy[str]:
        low, names = self.partials(min(self.max_order, 2)), st.sampled_from(self.unknowns)
        operators = [self.partials(self.max_order), self.applied(_NONLINEARITIES, low), _joined("*", low, 2)]
        if self.domain.space and self.max_order >= 2:
            second = ["laplace({})", "div((2 + cos(2*pi*x))*grad({}))", "div((1 + {0}^2)*grad({0}))", "|grad({})|^2"]
            operators.append(self.applied(second + ["laplace(laplace({}))"] * (self.max_order >= 4), names))
        coefficients = _NUMBERS | self.applied(_COEFFICIENTS, self.coordinates())
        return st.builds("{}*{}".format, coefficients, st.one_of(operators))

    def conditions(self) -> st.SearchStrategy[str]:
        templates = ["{}", "dn({})", "dn({0}) + 2*{0}", "dn({0}) + {0}^4", "dot(normal, normal)*{0}_x + {0}"]
        return self.applied(templates, st.sampled_from(self.unknowns))


def _joined(separator: str, parts: st.SearchStrategy[str], most: int) -> st.SearchStrategy[str]:
    return st.lists(parts, min_size=1, max_size=most).map(separator.join)


@st.composite
def model_texts(draw: st.DrawFn, max_order: int = 4) -> str:
    """Random operators on random shapes, with a random exact solution or else a coefficient that jumps.

    Some have a parameter, an inferred constant or an integral constraint.
    """
    domain = draw(st.sampled_from(_DOMAINS))
    timed = not domain.space or draw(st.booleans())
    unknowns = draw(st.sampled_from([("u",), ("u", "v"), ("w1", "w2")]))
    time_order = draw(st.integers(1, min(max_order, 2) if domain.space else max_order)) if timed else 0
    is_family, infers, integrates = (draw(st.integers(0, 3)) == 3 for _ in range(3))
    words = _Vocabulary(domain, domain.space + "t" * timed + "m" * is_family, unknowns, max_order, time_order)
    jumps = bool(domain.space) and not domain.periodic and max_order >= 2 and draw(st.integers(0, 4)) == 4

    is_vector = unknowns[0] == "w1"
    lines = [domain.statement, "time t in [0, 0.5]" * timed, f"unknown {'w[2]' if is_vector else ', '.join(unknowns)}"]
    lines += ["parameter m in [0.5, 1]" * is_family, "infer c = 1" * infers, "exact c = 0.7" * (infers and not jumps)]
    if jumps:
        level = draw(st.sampled_from(["x", " + ".join(f"{each}^2" for each in domain.space)]))
        lines.append(f"let k = if({level} < 0.4, {draw(_NUMBERS)}, 7 + x)")
        sides = [f"div(k*grad({name})) + {draw(_NUMBERS)}*{name}^3" for name in unknowns]
    else:
        lines += [f"exact {name} = {draw(words.solutions())}" for name in unknowns]
        sides = [draw(_joined(" + ", words.summands(), 3)) for _ in unknowns]
    # No other summand can cancel this one, so each unknown is read, and to its full order in time.
    sides = [
        f"{'c^2*' * infers}atan({words.partial(name, 't' * time_order)}) + {side}"
        for name, side in zip(unknowns, sides, strict=True)
    ]
    source, data = ("1", "x") if jumps else ("manufactured", "exact")
    lines += [f"equation {side} = {source}" for side in ([f"[{', '.join(sides)}]"] if is_vector else sides)]
    lines += [
        f"initial {words.partial(name, 't' * order)} = {data}" for name in unknowns for order in range(time_order)
    ]
    if domain.space:
        lines.append(f"boundary {draw(words.conditions())} = {data}")
    if domain.space and integrates:
        integrand = draw(words.applied(_NONLINEARITIES, st.sampled_from(unknowns)))
        lines.append(f"constraint {draw(st.sampled_from(['integral', 'mean']))}({integrand}) = {source}")
    return "".join(f"{line}\n" for line in lines if line)

"""A whole problem as understood, written out as a model or as LaTeX."""

from collections.abc import Iterator, Sequence

import sympy

from pdedsl.language.model import terms_in_divergence_form
from pdedsl.language.symbolic.text import expression_text, number_text, point_text, shape_text
from pdedsl.language.syntax import limits
from pdedsl.language.syntax.diagnostics import counted
from pdedsl.problem import AcrossInterface, AtPoint, AtRows, Measure, OnBoundary, Problem, Term
from pdedsl.problem.geometry import Box, Part, Plane
from pdedsl.problem.regions import input_bounds


def to_text(problem: Problem) -> str:
    """A valid model with every name and operator expanded, and manufactured data written out."""
    with limits.room_to_recurse():
        return "".join(f"{word:<8} {rest}\n" if word != "#" else f"# {rest}\n" for word, rest in _statements(problem))


def _statements(problem: Problem) -> Iterator[tuple[str, str]]:
    if problem.constants:
        yield (
            "#",
            "with " + ", ".join(f"{name} = {expression_text(value)}" for name, value in problem.constants.items()),
        )
    if problem.shape is not None:
        yield "domain", _domain_text(problem)
    if problem.time_span is not None:
        yield "time", f"{problem.time} in {point_text(problem.time_span)}"
    if problem.parameters:
        symbols, low, high = zip(*problem.parameters, strict=True)
        yield "parameter", _box_text([symbol.name for symbol in symbols], Box(low, high), problem)
    yield "unknown", ", ".join(problem.unknowns)
    for name, guess in problem.inferred.items():
        yield "infer", f"{name} = {number_text(guess)}"
    for name, solution in problem.exact.items():
        yield "exact", f"{name} = {expression_text(solution)}"
    for term in (term for term in terms_in_divergence_form(problem) if term.kind != "data"):
        relation = f"{_components(term.left)} = {_components(term.right)}"
        if isinstance(term.place, AcrossInterface):
            yield "#", f"continuous across {expression_text(term.place.level)} = 0: {_components(term.left)}"
        else:
            yield term.kind, relation + _place_text(problem, term)
    yield from _tables(problem)
    if problem.periodic:
        yield "periodic", ", ".join(problem.space[axis].name for axis in problem.periodic)
    for measure in problem.measures:
        yield "measure", _measure_text(problem, measure)
    if problem.solver:
        values = {
            name: f'"{value}"' if isinstance(value, str) else repr(value) for name, value in problem.solver.items()
        }
        yield "solver", ", ".join(f"{name} = {value}" for name, value in values.items())


def _tables(problem: Problem) -> Iterator[tuple[str, str]]:
    counts: dict[str, list[str]] = {}
    for term in problem.terms:
        if isinstance(rows := term.place, AtRows):
            counts.setdefault(rows.files[0], []).append(f"{counted(len(rows.values), 'value')} of {term.left[0]}")
    for name, columns in counts.items():
        yield "data", f'"{name}"  # {", ".join(columns)}'
    for name in dict.fromkeys(name for rows in problem.references.values() for name in rows.files):
        yield "reference", f'"{name}"'


def _components(expressions: Sequence[sympy.Expr]) -> str:
    texts = [expression_text(expression) for expression in expressions]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def _domain_text(problem: Problem) -> str:
    shape, names = problem.shape, [symbol.name for symbol in problem.space]
    assert shape is not None
    return (
        _box_text(names, shape, problem) if isinstance(shape, Box) else f"({', '.join(names)}) in {shape_text(shape)}"
    )


def _box_text(names: Sequence[str], box: Box, problem: Problem) -> str:
    stem = names[0].removesuffix("1")
    is_vector = len(names) > 1 and names == [f"{stem}{index + 1}" for index in range(len(names))]
    intervals = [point_text(ends) for ends in zip(box.low, box.high, strict=True)]
    if is_vector and len(set(intervals)) == 1 and stem not in (*problem.fields, *map(str, problem.inputs)):
        return f"{stem} in {intervals[0]}^{len(names)}"
    return ", ".join(f"{name} in {interval}" for name, interval in zip(names, intervals, strict=True))


def _measure_text(problem: Problem, measure: Measure) -> str:
    counts, box = measure.grid.counts, measure.grid.box
    text = f"{measure.norm} on grid({', '.join(map(str, counts if len(set(counts)) > 1 else counts[:1]))})"
    if box.bounds == input_bounds(problem):
        return text
    is_cube = box.dimension > 1 and len(set(box.low)) == len(set(box.high)) == 1
    return f"{text} in {f'{point_text((box.low[0], box.high[0]))}^{box.dimension}' if is_cube else shape_text(box)}"


def _part_text(problem: Problem, part: Part) -> str:
    return f"{problem.space[part.axis]} = {number_text(part.value)}" if isinstance(part, Plane) else shape_text(part)


def _place_text(problem: Problem, term: Term) -> str:
    place = term.place
    if isinstance(place, AtPoint):
        return f" at ({point_text(place.point)[1:-1]})"
    if not isinstance(place, OnBoundary):
        return ""
    parts = [_part_text(problem, part) for part in place.selection.parts] + ["rest"] * (place.rest_of is not None)
    on = f" on {', '.join(parts)}" if parts else ""
    return on if place.selection.test == sympy.true else f"{on} where {expression_text(place.selection.test)}"

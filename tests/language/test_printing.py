import re
from pathlib import Path

import numpy as np
import pytest
import sympy

from pdedsl.language import expression_text, load, parse, to_latex, to_text
from pdedsl.language.symbolic.numeric import Values
from pdedsl.problem import MEASURED, VOLUME, AtRows
from pdedsl.support.resources import bundled_models

HERE = Path(__file__).parent
MODELS = [*sorted((HERE / "valid").glob("*.pde")), *bundled_models().values()]
MANUAL = (HERE.parents[1] / "docs" / "language.md").read_text(encoding="utf-8")
x, y = sympy.symbols("x y", real=True)


def outline(problem):
    places = [term.place.files if isinstance(term.place, AtRows) else term.place for term in problem.terms]
    terms = [(term.kind, place, term.partials) for term, place in zip(problem.terms, places, strict=True)]
    frame = problem.inputs, problem.shape, problem.time_span, problem.unknowns, problem.periodic
    frame += problem.parameters, problem.inferred, list(problem.references)
    return terms, frame, set(problem.kinks), problem.solver, problem.measures, list(problem.exact)


def sampled_sides(problem):
    """SymPy may group a reread product differently, so formulas are compared by value."""
    sides = [side for term in problem.terms for side in term.left + term.right] + list(problem.exact.values())
    partials = [each for term in problem.terms for each in term.partials]
    symbols = sorted({*problem.inputs, *problem.normal, *partials, MEASURED, VOLUME}, key=str)
    values = Values(dict(zip(symbols, np.random.default_rng(0).uniform(0.1, 0.6, (len(symbols), 20)), strict=True)))
    return np.array([values(side) for side in sides])


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_printed_model_reads_back_as_the_same_problem(path):
    problem = load(path)
    text = to_text(problem)
    again = parse(text, files=problem.files)
    assert not re.search(r"= (manufactured|exact)", text)
    assert outline(again) == outline(problem)
    np.testing.assert_allclose(sampled_sides(again), sampled_sides(problem), rtol=1e-9, atol=1e-300)
    assert again.warnings == ()


def test_parts_tests_and_settings_are_printed():
    problem = parse("""
        let hole = intersection(ball([0, 0], 0.5), polygon([-1, -1], [1, -1], [0, 0.3]))
        domain (x, y) in [-1, 1]^2 - (hole + ball([1, 1], 0.1))
        unknown u
        equation laplace(u) = 1
        boundary u = 0 on hole, x = 1 where y < 0.1 or normal[1] > 0
        boundary u = 1 on rest
        solver sampler = "uniform", tol = 1e-9
    """)
    assert outline(parse(to_text(problem))) == outline(problem)


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (1 - x**2, "1 - x^2"),
        (-x / (2 * y), "-x/2/y"),
        ((x**y) ** sympy.Rational(1, 3), "(x^y)^(1/3)"),
        (sympy.Rational(29315, 100) * sympy.E / sympy.sqrt(x), "293.15*exp(1)/sqrt(x)"),
        (sympy.Piecewise((1, x < 0), (sympy.Abs(y), True)), "if(x < 0, 1, abs(y))"),
    ],
)
def test_expression_text(expression, text):
    assert expression_text(expression) == text


def test_latex_has_a_row_for_each_term():
    rows = to_latex(load(HERE / "valid" / "stepped_beam.pde")).splitlines()
    assert (rows[0], rows[-1]) == (r"\begin{align*}", r"\end{align*}")
    assert rows[1].startswith(r"\partial_{x}\partial_{x}\left[w_{x x}")
    assert rows[3] == r"w_{x} &= 0 && \text{on } x = 0 \\"
    assert sum(r"\text{across }" in row for row in rows) == 2


def test_an_integral_is_printed_as_it_was_written():
    problem = parse("domain x in [0, 2]\nunknown u\nequation u_x = 1\nconstraint 3*integral(u + x) = mean(u) + 1")
    assert "constraint 3*integral(u + x) = mean(u) + 1\n" in to_text(problem)
    assert r"3 \int_{\Omega} \left(u + x\right) \, d\Omega &= 1 + \frac{1}{|\Omega|} \int" in to_latex(problem)


def test_the_examples_in_the_manual_are_valid():
    (table,) = re.findall(r"```csv\n(.*?)```", MANUAL, re.DOTALL)
    files = dict.fromkeys(["probes.csv", "fem.csv"], table.encode())
    examples = re.findall(r"```pde\n(.*?)```", MANUAL, re.DOTALL)
    assert len(examples) >= 3
    assert [parse(example, files=files).warnings for example in examples] == [()] * len(examples)

"""Names keep their own text, and pdfLaTeX takes whatever is written."""

import html
import re

import pytest

from pdedsl.language import load, parse, to_latex
from pdedsl.language.printing.mathematics import typeset
from pdedsl.language.printing.names import name_latex

AWKWARD = ["Tabs", "uprime", "xdot", "kbar", "what", "vnorm", "Ccal", "_a", "a_", "a__b", "_", "Beta", "λhat", "温度"]
# The name is in turn a coordinate, the time, a parameter, an unknown and an inferred constant.
ROLES = [
    "domain N in [0, 1], y in [0, 1]\nunknown u\nequation div(if(N < 0.5, 1, 2)*grad(u)) = N\nboundary u = 0 on N = 0",
    "time N in [0, 1]\nunknown u\nequation diff(u, N) = N^2\ninitial u = 0",
    "domain x in [0, 1]\nparameter N in [1, 2]\nunknown u\nequation u = N*x",
    "domain x in [0, 1]^4\nunknown N\nexact N = 1\nequation laplace(N) = N^2 - 1\nperiodic x1",
    "domain x in [0, 1]\nunknown u\ninfer N = 1\nequation u = N*x",
]


def text_of(problem):
    return html.unescape(re.sub(r"<[^>]*>", "", "".join(row.formula + row.place for row in typeset(problem))))


def awkward_problems(role):
    return {name: parse(role.replace("N", name)) for name in AWKWARD}


@pytest.mark.parametrize("role", ROLES, ids=["coordinate", "time", "parameter", "unknown", "inferred"])
def test_a_name_is_typeset_as_any_other_word(role):
    plain = parse(role.replace("N", "Word"))
    for name, problem in awkward_problems(role).items():
        assert sorted(text_of(problem)) == sorted(text_of(plain).replace("Word", name))
        assert to_latex(problem).isascii()
        if name.isascii():
            assert to_latex(problem).count(name_latex(name)) == to_latex(plain).count("Word") > 0


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("Tabs", r"\text{Tabs}"),
        ("T_dot", r"T_{\text{dot}}"),
        ("_x", r"\text{\_x}"),
        ("a_b_c", r"\text{a\_b\_c}"),
        ("θ", r"\theta"),
        ("rho_0", r"\rho_{0}"),
        ("xi12", r"\xi_{12}"),
        ("alphabar", r"\text{alphabar}"),
    ],
)
def test_only_letters_and_subscripts_are_read_as_mathematics(name, latex):
    assert name_latex(name) == latex


def test_two_words_in_a_product_stay_apart():
    problem = parse("domain x in [0, 1]\nparameter Re in [1, 2], Pr in [1, 2]\nunknown u\nequation u = Re*Pr")
    assert r"\text{Pr} \, \text{Re}" in to_latex(problem)


def test_a_long_formula_is_broken_into_rows_and_loses_nothing():
    latex = to_latex(parse("domain x in [0, 1]^99\nunknown u\nequation u = 1 - |x|^2*prod(x[i] - 2 for i in 1..99)"))
    assert max(map(len, latex.splitlines())) < 200
    assert all(f"x_{{{axis}}}^{{2}}" in latex and f"(-2 + x_{{{axis}}}\\right)" in latex for axis in range(1, 100))
    assert r"u &= 1 - \mathcal{S}_" in latex


def test_pdflatex_takes_awkward_names_and_long_formulas(pdflatex):
    problems = [*awkward_problems(ROLES[0]).values(), load("tilted10d"), load("linear10d", {"d": 100})]
    pdflatex("".join(map(to_latex, problems)))

import html
import re

import pytest
import sympy

import pdedsl
from pdedsl.language.printing.abridging import folded
from pdedsl.language.printing.mathematics import typeset


def read(markup):
    return html.unescape(re.sub(r"<[^>]*>|\s", "", markup)).replace("\xa0", "")


def rows(problem, kind):
    return [row for row in typeset(problem) if row.kind == kind]


def test_an_operator_in_a_hundred_dimensions_is_one_sum():
    problem = pdedsl.load("linear10d", d=100)
    assert read(rows(problem, "domain")[0].formula) == "(x1,…,x100)∈Ω=[−1,1]100"
    assert read(rows(problem, "equation")[0].formula).startswith("−∑i=1100uxixi=")
    assert read(rows(problem, "exact")[0].formula) == "u=e−10∑i=1100xi2"


@pytest.mark.parametrize("terms", ["x[1] + x[2] + x[3] + x[4]^2", "x[1] + x[2] + x[3] + 2*x[4]", "x[1] + x[2] + x[3]"])
def test_terms_that_differ_are_not_folded(terms):
    problem = pdedsl.parse(f"domain x in [0, 1]^4\nunknown u\nequation u = {terms}\n")
    assert not folded(problem, {}, problem.terms[0].right[0]).has(sympy.Sum)


def test_what_is_too_long_is_named_or_cut_and_says_so():
    problem = pdedsl.load("tilted10d")
    (equation,), (exact,) = rows(problem, "equation"), rows(problem, "exact")
    assert read(equation.formula).endswith("=f1") and equation.note == "derived from the exact solution"
    assert "⋯" in read(exact.formula) and exact.note == "abridged"


def test_a_comparison_is_escaped_and_an_interface_keeps_its_divergence_form():
    (equation,) = rows(pdedsl.load("two_materials"), "equation")
    assert "<mo>&lt;</mo>" in equation.formula and "∂y[" in read(equation.formula)


def test_a_long_place_keeps_the_name_that_the_model_gave_it():
    assert rows(pdedsl.load("four_holes"), "boundary")[0].place == "on holes"


def test_integrals_parameters_inferred_constants_and_data_have_their_rows():
    inverse = pdedsl.load("infer_diffusivity")
    assert read(rows(pdedsl.load("fokker_planck"), "constraint")[0].formula) == "∫ΩpdΩ=1"
    assert read(rows(pdedsl.load("surrogate8p"), "parameter")[0].formula) == "ξ1,…,ξ8∈[−1,1]"
    assert read(rows(inverse, "infer")[0].formula) == "k,startingfrom1"
    (data,) = rows(inverse, "data")
    assert (read(data.formula), read(data.place), data.note) == ("u=measured", "at200points", *inverse.files)

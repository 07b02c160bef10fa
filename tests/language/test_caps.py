"""No part of a model goes unchecked or unshown without a word."""

import pytest

from pdedsl.language import ModelError, parse
from pdedsl.language.printing.mathematics import typeset
from pdedsl.language.symbolic import probes
from pdedsl.language.syntax import limits

SQUARE = "domain x in [0, 1], y in [0, 1]\nunknown u\n"
SPOT = "let spot(i) = exp(-1e8*((x - i/21)^2 + (y - HEIGHT)^2))\nlet spots = sum(spot(i) for i in 1..20)\n"


@pytest.mark.parametrize("wrong", [1, 7, 14, 20])
@pytest.mark.parametrize(("height", "lines"), [("0.37", "equation"), ("0", "equation u = manufactured\nboundary")])
def test_each_of_twenty_peaks_is_held_against_the_exact_solution(wrong, height, lines):
    with pytest.raises(ModelError, match="does not satisfy"):
        parse(SQUARE + SPOT.replace("HEIGHT", height) + f"exact u = spots\n{lines} u = spots + spot({wrong})/2")


def test_a_jump_in_the_last_of_many_small_regions_is_found():
    bumps = "let r(i) = 1e-10 - (x - i/20)^2 - (y - 0.37)^2\nlet bump(i) = if(r(i) > 0, r(i), 0)\n"
    for last in 1, 10, 19:
        with pytest.raises(ModelError, match="delta function"):
            parse(SQUARE + bumps + f"equation u = diff(if(x < {last}/20, 0, sum(bump(i) for i in 1..19)), x)")


def test_the_thirtieth_hole_needs_its_condition():
    holes = " - ".join(f"ball([{index}/32, 0.5], {0.01 if index < 30 else 1e-7})" for index in range(1, 31))
    model = f"domain (x, y) in [0, 1]^2 - {holes}\nunknown u\nequation laplace(u) = 1\n"
    (warning,) = parse(model + "boundary u = 0 where (x - 30/32)^2 + (y - 0.5)^2 > 1e-10").warnings
    assert "near x = 0.9375, y = 0.5 has no condition" in warning


def test_a_search_past_its_limit_still_finds_gross_errors_and_else_warns(monkeypatch):
    monkeypatch.setattr(probes, "_MOST_FEATURES", 4)
    model = SQUARE + SPOT.replace("HEIGHT", "0.37") + "exact u = spots\nequation u = spots*(sin(x)^2 + cos(x)^2)"
    (warning,) = parse(model).warnings
    assert "only 4 of 40 possible peaks" in warning
    with pytest.raises(ModelError, match="does not satisfy"):
        parse(model + " + 1")


def test_an_integral_that_is_not_compared_is_named():
    model = "domain x in [0, 1]^5\nunknown u\nexact u = x1\nequation u_x1 = 1\nconstraint integral(u) = "
    (warning,) = parse(model + "7").warnings
    assert "at most 4 dimensions" in warning
    assert parse(model + "exact").warnings == ()


def test_an_exact_solution_too_large_to_differentiate_is_named(monkeypatch):
    monkeypatch.setattr(limits, "TERMS", 300)
    model = "domain x in [0, 1]\nunknown u\nexact u = tan(exp(sin(x)))\nequation diff(u, x, 8) = u"
    warning = "".join(parse(model).warnings)
    assert "the exact solution could not be checked in full" in warning


def test_what_a_message_leaves_out_is_counted():
    unused = "".join(f"const a{index} = 1\n" for index in range(30))
    assert parse(SQUARE + unused + "equation u = 1").warnings[25:] == ("and 5 more warnings, not shown",)
    with pytest.raises(ModelError, match=r"`u6` and 4 more\n(?s:.*)`initial u6 = ...` and 4 more"):
        parse("time t in [0, 1]\nunknown u[10]\nequation u_t = u")
    with pytest.raises(ModelError, match="u8 and 2 more"):
        parse("domain x in [0, 1]\nunknown u[10]\nequation x = 1")


def test_a_test_with_too_many_cases_is_refused_for_that():
    with pytest.raises(ModelError, match="more than 64 cases"):
        parse(SQUARE + "equation u = if(sum(sign(x - i/9) for i in 1..7) > 0, 1, 2)")


def test_parameters_that_are_not_typeset_are_counted():
    parameters = "".join(f"parameter p{index} in [0, {index}]\n" for index in range(1, 31))
    assert "6 more; see the model" in [row.note for row in typeset(parse(SQUARE + parameters + "equation u = 1"))]

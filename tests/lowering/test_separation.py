import pytest

import pdedsl
from pdedsl.lowering import lower
from pdedsl.testing import assert_verified


def test_a_term_carries_only_what_it_reads_and_a_laplacian_is_one_channel():
    text = """
        domain x in [-1, 1]^10
        unknown u
        equation -laplace(u) + u - u^3 = 1
        boundary u = 0 on x1 = -1
        boundary u_x3 = 0 on x1 = 1
        boundary dn(u) = 0 on rest
    """
    assert [len(term.expression.channels) for term in lower(pdedsl.parse(text)).system.terms] == [12, 1, 2, 11]


@pytest.mark.parametrize(
    ("left", "channels"),
    [
        ("u_xx - 3*u_yy + u_xy/2", 4),
        ("(1 + x^2 + u^2)*laplace(u)", 4),
        ("sin(laplace(u))", 4),
        ("[laplace(u), u + 2*laplace(u)]", 4),
        ("u_xx + x*u_yy", 5),
        ("u_xx*u_yy", 5),
        ("[laplace(u), u_xx - u_yy]", 5),
        ("laplace(u) + if(u_xx > 0, 1, 0)", 5),
        ("laplace(u) + sign(u_yy)", 5),
        ("laplace(u) + max(u_yy, 0)", 5),
        ("u_xxx", 4),
        ("laplace(laplace(u))", 11),
    ],
)
def test_derivatives_share_a_channel_only_when_they_enter_as_one_sum(left, channels):
    problem = pdedsl.parse(f"domain x in [0, 1], y in [0, 2]\nunknown u\nequation {left} = 1")
    assert len(lower(problem).system.terms[0].expression.channels) == channels
    assert_verified(problem, examples=4)

import ast

import pytest
import torch

import pdedsl
from pdedsl.lowering import lower
from pdedsl.testing import assert_verified

# The jump and the period make the features read the coordinates too.
TEMPLATE = """
domain {x} in [0, 1], {y} in [0, 1]
unknown {u}
periodic {y}
equation div(if({x} < 0.5, 1, 3)*grad({u})) + max({u}, {x}, 0.1) = sin({x})^2 + sin({x})
boundary dn({u}) = {x}*{u}
"""


@pytest.mark.parametrize(
    "names",
    [
        "lambda class def",
        "None True import",
        "ξ η θ",
        "torch jet like",
        "jet torch float",
        "points normals reduce",
        "measured shares share",
        "len float datum",
        "common1 symbol α",
    ],
)
def test_awkward_names_are_harmless(names):
    assert_verified(pdedsl.parse(TEMPLATE.format(**dict(zip("xyu", names.split(), strict=True)))), examples=2)


@pytest.mark.parametrize("comment", ['"""; raise SystemExit', "\\", "coding: rot13 é"])
def test_comments_never_become_code(comment):
    def program(note):
        text = f"{note}\ndomain x in [0, 1]\nunknown u\nequation u_xx = (1 + {note}\n x) {note}\nboundary u = 0"
        return ast.dump(ast.parse(lower(pdedsl.parse(text)).source))

    assert program(f"# {comment}") == program("")


def test_the_source_alone_gives_the_same_values():
    lowered = lower(pdedsl.parse(TEMPLATE.format(x="x", y="y", u="u")))
    alone = {}
    exec(lowered.source, alone)
    generator = torch.Generator().manual_seed(0)
    points, normals = torch.rand(2, 5, 2, generator=generator, dtype=torch.float64)
    for expression in [lowered.system.values, *(term.expression for term in lowered.system.terms)]:
        jet = torch.randn(len(expression.channels), 5, 1, generator=generator, dtype=torch.float64)
        calls = {
            expression.features: (points,),
            expression.data: (points, normals),
            expression.evaluate: (jet, expression.data(points, normals)),
        }
        for function, arguments in calls.items():
            assert torch.equal(alone[function.__name__](*arguments), function(*arguments))


def test_a_subexpression_is_computed_once():
    text = "domain x in [-1, 1]^4\nunknown u\nexact u = exp(-10*|x|^2)\nequation laplace(u) + u = manufactured"
    assert lower(pdedsl.parse(text)).source.count("torch.exp(") == 1

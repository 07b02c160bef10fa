import pytest

import pdedsl
from pdedsl.support.resources import bundled_models

LIKE_THE_MAIN_ONE = "committor20d", "linear10d", "surrogate8p", "tilted10d"


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n in LIKE_THE_MAIN_ONE)) for n in bundled_models()]
)
def test_each_model_says_what_it_is_and_trains(name):
    problem = pdedsl.load(name)
    assert problem.text.startswith("# ")
    assert not problem.solver
    assert not problem.warnings
    seen = []

    def has_gained():
        """The first stage on patches is a whole solve, and may leave nothing to halve."""
        return bool(seen) and (seen[-1].residual < seen[0].residual / 2 or seen[-1].estimate < 0.1)

    pdedsl.solve(problem, stages=8, device="cpu", progress=seen.append, interrupted=has_gained)
    assert has_gained()

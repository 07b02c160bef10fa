import pytest

import pdedsl
from pdedsl.support.resources import bundled_models


@pytest.mark.parametrize("name", bundled_models())
def test_each_model_says_what_it_is_and_trains(name):
    problem = pdedsl.load(name)
    assert problem.text.startswith("# ")
    assert not problem.solver
    assert not problem.warnings
    seen = []

    def has_halved():
        return len(seen) > 1 and seen[-1].residual < seen[0].residual / 2

    pdedsl.solve(problem, stages=8, device="cpu", progress=seen.append, interrupted=has_halved)
    assert has_halved()

import pytest

import pdedsl
from pdedsl.resources import bundled_models


@pytest.mark.parametrize("name", bundled_models())
def test_each_model_says_what_it_is_and_trains(name):
    problem = pdedsl.load(name)
    assert problem.text.startswith("# ")
    assert not problem.solver
    assert not problem.warnings
    solution = pdedsl.solve(problem, stages=2, device="cpu")
    assert solution.history[-1].steps > 0
    assert solution.residual < solution.history[0].residual / 2

import torch

from pdedsl.engine.optimisers.anderson import Anderson


def solved(step, start, **settings):
    return Anderson(1e-10, **settings).fixed_point(step, start, lambda each: each, torch.ones_like)


def test_it_ends_on_a_linear_problem_that_plain_steps_diverge_on():
    rates = torch.tensor([0.1, 1, 3.5], dtype=torch.float64)
    found = solved(lambda x: 1 - rates * x, 0 * rates)
    assert found.steps < 8 and torch.allclose(found.vector, 1 / rates, 1e-9, 0)


def test_a_step_that_is_undefined_leaves_the_best_vector():
    found = solved(lambda x: x.log() - 1, torch.ones(2, dtype=torch.float64))
    assert found.left == 2**0.5 and found.vector.isfinite().all()

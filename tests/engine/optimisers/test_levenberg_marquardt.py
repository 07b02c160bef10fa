"""The optimiser and its linear solver, on problems that have nothing to do with networks."""

from collections import Counter
from functools import partial

import torch

from pdedsl.engine.optimisers.dense import DenseSolver, Metric
from pdedsl.engine.optimisers.levenberg_marquardt import Damping, LevenbergMarquardt, Tuning

DOUBLE = torch.float64


class Problem:
    """Any function of a vector, with its Jacobian by autograd."""

    def __init__(self, function):
        self.residual = function

    def linearise(self, vector):
        self.matrix = torch.autograd.functional.jacobian(self.residual, vector, vectorize=True)
        return self.residual(vector)

    def pulled_back(self, residual):
        return residual @ self.matrix

    def jacobian(self):
        return self.matrix.split(7)


def path_of(function, start, steps, solver=DenseSolver, **options):
    problem, path = Problem(function), [torch.tensor(start, dtype=DOUBLE)]
    identity = Metric(torch.zeros(0, 0, dtype=DOUBLE), torch.ones_like(path[0]))
    method = LevenbergMarquardt(problem, partial(solver, problem.jacobian, identity), Damping(1.0), **options)
    while len(path) <= steps and (better := method.step(path[-1])) is not None:
        path.append(better)
    return torch.stack(path)


def rosenbrock(vector, steepness=10):
    x, y = vector
    return torch.stack([steepness * (y - x**2), 1 - x])


def test_every_step_descends_to_the_minimum_of_rosenbrocks_function():
    path = path_of(rosenbrock, [-1.2, 1], 40)
    assert (rosenbrock(path.T).norm(dim=0).diff() < 0).all()
    assert (path[-1] - 1).abs().max() < 1e-14


def test_corrections_follow_a_narrow_valley_in_far_fewer_steps():
    def steps(**tuning):
        path = path_of(partial(rosenbrock, steepness=1000), [-1.2, 1], 600, tuning=Tuning(**tuning))
        assert (path[-1] - 1).abs().max() < 1e-10
        return len(path)

    assert steps() < steps(most_corrections=0) / 4


def test_at_a_minimum_there_is_no_step():
    assert len(path_of(lambda x: torch.cat([x - 1, x + 1]), [0.0], 5)) == 1


def test_a_step_to_where_the_residual_is_undefined_is_shortened():
    path = path_of(lambda x: x.log() + 5, [1.0], 30)
    assert (path[-1].log() + 5).abs() < 1e-14


def test_an_ill_conditioned_fit_reaches_digits_that_the_normal_equations_lose():
    class NormalEquations(DenseSolver):
        cholesky_qr = DenseSolver.normal_equations

    x, charged = torch.linspace(0, 1, 60, dtype=DOUBLE), Counter()
    powers, values = torch.vander(x, 16), 1 / (1 + x)
    assert torch.linalg.cond(powers) > 1e10

    def misfit(solver, **options):
        path = path_of(lambda weights: powers @ weights - values, [0.0] * 16, 120, solver, **options)
        return (powers @ path[-1] - values).norm()

    basis = torch.linalg.qr(powers).Q
    least = (values - basis @ (basis.T @ values)).norm()
    assert misfit(DenseSolver, charge=lambda operation: charged.update([operation])) < 1.01 * least
    assert misfit(NormalEquations) > 10 * least
    assert 0 < charged["preconditioning"] < charged["factorisation"] <= charged["residual"]


def test_cholesky_qr_matches_householder_where_plain_cholesky_fails():
    generator, size, damping = torch.Generator().manual_seed(0), 40, 1e-20

    def normal(*shape):
        return torch.randn(*shape, generator=generator, dtype=torch.float64)

    left, right = torch.linalg.qr(normal(300, size)).Q, torch.linalg.qr(normal(size, size)).Q
    jacobian = left * torch.logspace(0, -12, size, dtype=torch.float64) @ right
    leading = normal(8, 5)
    metric = Metric(leading.T @ leading, 1 + normal(size - 5).square())
    solver = DenseSolver(lambda: jacobian.split(70), metric, damping)

    stacked = torch.cat([jacobian, damping**0.5 * metric.root])
    householder = torch.linalg.qr(stacked).R
    householder *= householder.diagonal().sign()[:, None]

    def distance(factor):
        """In the worst direction, relative to that direction's own singular value."""
        root = torch.linalg.multi_dot([*factor.triangles, torch.eye(size, dtype=torch.float64)])
        ratio = torch.linalg.solve_triangular(householder, root.T, upper=True, left=False)
        return (torch.linalg.svdvals(ratio) - 1).abs().max()

    (precise, precise_failed), (plain, plain_failed) = solver.cholesky_qr(damping), solver.normal_equations(damping)
    assert not precise_failed
    assert distance(precise) < 1e-5
    assert plain_failed or distance(plain) > 1

"""pdedsl beside DeepXDE, in one process with the same threads, in float64. Needs the `peer` extra.

    python tests/benchmarks/peer.py [--seconds 300] [--seed N] [PROBLEM...]

DeepXDE is run as its own examples are: a tanh network, Adam and then L-BFGS, and on sharp problems rounds of
residual-based refinement. It is credited with its best error so far, and not charged for measuring that.
"""

import argparse
import contextlib
import io
import os
import time
from dataclasses import dataclass

os.environ["DDE_BACKEND"] = "pytorch"

import deepxde as dde
import numpy as np
import torch
from references.burgers import VISCOSITY
from references.burgers import solution as cole_hopf
from timing import median_seconds

import pdedsl
from pdedsl.engine.ansatz.initialisation import empty_network, glorot_network
from pdedsl.engine.loss.residuals import TrainingSet
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.sampling.validation import points_of
from pdedsl.lowering import lower, lower_exact

dde.config.set_default_float("float64")


def laplacian(x, y, component=0):
    return sum(dde.grad.hessian(y, x, component=component, i=i, j=i) for i in range(x.shape[1]))


def nonlinear(x, u):
    square = x.detach().square().sum(1, keepdim=True)
    bump = torch.exp(-10 * square)
    return -laplacian(x, u) + u - u**3 - ((200 - 400 * square) * bump + bump - bump**3)


def peak(x, u):
    square = (x.detach() - 0.5).square().sum(1, keepdim=True)
    return -laplacian(x, u) - (4e3 - 4e6 * square) * torch.exp(-1000 * square)


def burgers(x, u):
    return dde.grad.jacobian(u, x, j=1) + u * dde.grad.jacobian(u, x, j=0) - VISCOSITY * dde.grad.hessian(u, x)


def kovasznay(x, w):
    def slope(field, axis):
        return dde.grad.jacobian(w, x, i=field, j=axis)

    momentum = [
        w[:, :1] * slope(i, 0) + w[:, 1:2] * slope(i, 1) + slope(2, i) - laplacian(x, w, i) / 40 for i in (0, 1)
    ]
    return [*momentum, slope(0, 0) + slope(1, 1)]


def poisson(x, u):
    return -laplacian(x, u) - torch.pi**2 * torch.cos(torch.pi * x.detach()).sum(1, keepdim=True)


@dataclass(frozen=True)
class Case:
    equation: object
    hidden: list
    inside: int
    boundary: int
    adam_steps: int
    refined: int = 0  # points added in each round
    bump: tuple = ()  # centre and width, for test points that see it


CASES = {
    "nonlinear10d": Case(nonlinear, [32] * 4, 2000, 1000, 15_000, refined=100, bump=(0.0, 0.16)),
    "peak2d": Case(peak, [32] * 4, 2000, 200, 15_000, refined=100, bump=(0.5, 0.016)),
    "burgers": Case(burgers, [20] * 3, 2540, 80, 15_000, refined=20),
    "kovasznay": Case(kovasznay, [50] * 4, 2601, 400, 30_000),
    "poisson5d": Case(poisson, [32] * 4, 3000, 1000, 15_000),
}


def exact_fields(problem):
    fields = lower_exact(problem)
    return lambda x: torch.stack(list(fields(torch.from_numpy(x)).values()), 1).numpy()


def error_measure(problem, case):
    """Relative L2 over the whole domain, for the worst field, on the same points for both solvers."""
    if problem.name == "burgers":
        points = np.stack(np.meshgrid(np.linspace(-1, 1, 256), np.linspace(0.01, 1, 100)), -1).reshape(-1, 2)
        truth, weights = cole_hopf(points, 200)[:, None], 1.0
    else:
        generator, (low, high) = np.random.default_rng(0), np.array(problem.shape.bounds)
        points, weights = generator.uniform(low, high, (20_000, len(low))), 1.0
        if case.bump:
            centre, width = case.bump[0], 1.3 * case.bump[1]
            points = np.vstack([points, generator.normal(centre, width, points.shape)])
            points = points[((low < points) & (points < high)).all(1)]
            near = np.prod(np.exp(-0.5 * ((points - centre) / width) ** 2) / (width * np.sqrt(2 * np.pi)), 1)
            weights = 1 / (near + 1 / np.prod(high - low))[:, None]
        truth = exact_fields(problem)(points)

    def error(predict):
        missed = predict(points).reshape(truth.shape) - truth
        return float(np.sqrt((weights * missed**2).sum(0) / (weights * truth**2).sum(0)).max())

    return error


def column_of(fields, index):
    return lambda x: fields(x)[:, index : index + 1]


def peer_model(problem, case):
    low, high = problem.shape.bounds
    if problem.name == "burgers":
        domain = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 1))
        start = dde.icbc.IC(domain, lambda x: -np.sin(np.pi * x[:, :1]), lambda _, on: on)
        ends = dde.icbc.DirichletBC(domain, lambda x: 0, lambda _, on: on)
        data = dde.data.TimePDE(domain, case.equation, [ends, start], case.inside, case.boundary, 160)
    else:
        domain = dde.geometry.Rectangle(low, high) if len(low) == 2 else dde.geometry.Hypercube(low, high)
        exact = exact_fields(problem)
        conditions = [
            dde.icbc.DirichletBC(domain, column_of(exact, i), lambda _, on: on, component=i)
            for i in range(min(2, len(problem.unknowns)))
        ]
        if problem.name == "kovasznay":
            conditions.append(dde.icbc.PointSetBC(np.zeros((1, 2)), np.zeros((1, 1)), component=2))
        data = dde.data.PDE(domain, case.equation, conditions, case.inside, case.boundary)
    return dde.Model(
        data, dde.nn.FNN([len(problem.inputs), *case.hidden, len(problem.unknowns)], "tanh", "Glorot normal")
    )


def peer_curve(problem, case, error, seconds):
    """(seconds, error) after each short spell of training."""
    model, curve, spent = peer_model(problem, case), [], 0.0

    @contextlib.contextmanager
    def spell():
        nonlocal spent
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            yield
        spent += time.perf_counter() - start
        curve.append((spent, error(model.predict)))

    def refine():
        candidates = model.data.geom.random_points(20_000)
        sizes = np.abs(model.predict(candidates, operator=case.equation))[:, 0]
        model.data.add_anchors(candidates[np.argsort(-sizes)[: case.refined]])

    with spell():
        model.compile("adam", lr=1e-3)
    for done in range(0, case.adam_steps, 100):
        if spent < seconds / 3:
            with spell():
                model.train(iterations=100)
                if case.refined and not done % 1000:
                    refine()
    # Without its stopping tests, which would end it early, and in spells that keep its memory.
    dde.optimizers.set_LBFGS_options(ftol=0, gtol=0, maxiter=100)
    while spent < seconds:
        with spell():
            if case.refined:
                refine()
            model.compile("L-BFGS")
        for _ in range(20 if case.refined else 10**6):
            if spent < seconds:
                with spell():
                    model.train()
    return [(at, value) for at, value in curve if at <= seconds and np.isfinite(value)]


def timed_solve(problem, error, **settings):
    start = time.perf_counter()
    solution = pdedsl.solve(problem, device="cpu", **settings)
    return time.perf_counter() - start, error(solution)


def accuracy_row(name, seconds, seed):
    dde.config.set_random_seed(seed)
    problem, case = pdedsl.load(name), CASES[name]
    error = error_measure(problem, case)
    ours_seconds, ours = timed_solve(problem, error, seed=seed)
    curve = peer_curve(problem, case, error, seconds)
    by_then = min(value for at, value in curve if at <= ours_seconds)
    best_at, best = min(curve, key=lambda pair: pair[1])
    match_seconds, matched = timed_solve(problem, error, seed=seed, tol=min(best / 2, 0.01))
    sooner = f"{match_seconds:.1f} s, {best_at / match_seconds:.0f}×" if matched <= best else "not reached"
    return (
        f"| `{name}` | {ours:.1e} in {ours_seconds:.0f} s | {by_then:.1e} | {by_then / ours:.0e} "
        f"| {best:.1e} at {best_at:.0f} s | {sooner} |"
    )


def gradient_row(depth, width):
    """The interior loss of the 10-D problem and its gradient, at 5,000 points."""
    system, random = lower(pdedsl.load("nonlinear10d")).system, Random(0, torch.device("cpu"), torch.float64)
    term = system.terms[0]
    draw = Proposal(term.region).draw(5000, random)
    network = glorot_network(empty_network(draw.points, 1, depth, "mlp"), width, random)
    whole = TrainingSet(term, points_of(system, term, draw), draw.points.new_full((5000, 1), 5000**-0.5))
    theirs = dde.nn.FNN([10, *[width] * depth, 1], "tanh", "Glorot normal")

    def by_pdedsl():
        with torch.no_grad():
            return sum(batch.gradient(network) for batch in whole.batches(network))

    def by_deepxde():
        x = draw.points.clone().requires_grad_()
        theirs.zero_grad()
        nonlinear(x, theirs(x)).square().mean().backward()
        dde.grad.clear()

    ours, peers = median_seconds(by_pdedsl), median_seconds(by_deepxde)
    return f"| {depth}×{width} | {1e3 * ours:.0f} | {1e3 * peers:.0f} | {peers / ours:.1f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="*", default=list(CASES))
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(f"DeepXDE {dde.__version__}, torch {torch.__version__}, {torch.get_num_threads()} threads\n")
    print(
        "| Problem | pdedsl | DeepXDE by then | Ratio | DeepXDE's best | pdedsl matches that in |\n" + "|---" * 6 + "|"
    )
    for name in options.problems:
        print(accuracy_row(name, options.seconds, options.seed), flush=True)
    print("\n| Network | pdedsl, ms | DeepXDE, ms | Ratio |\n" + "|---" * 4 + "|")
    for shape in ((4, 32), (6, 64)):
        print(gradient_row(*shape), flush=True)

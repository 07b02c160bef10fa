"""The errors that a model asks for with `measure`, to compare with published figures."""

import torch
from torch import Tensor

from pdedsl.engine import Ansatz, System, evaluate
from pdedsl.lowering import lower_exact
from pdedsl.problem import Problem
from pdedsl.problem.grids import Grid
from pdedsl.problem.regions import in_domain, input_bounds

_NORM_NAMES = {"mse": "MSE", "relative_l2": "relative L2"}


def stated_errors(problem: Problem, system: System, ansatz: Ansatz) -> dict[str, float]:
    """By a label such as `MSE of u on the 256x256 grid`, for each measure and each field with an exact solution."""
    errors = {}
    for norm, grid in problem.measures:
        nodes = grid.nodes()
        points = torch.from_numpy(nodes[in_domain(problem, nodes)]).to(ansatz.scale)
        computed = evaluate(system.values, ansatz, points)
        for name, exact in lower_exact(problem)(points).items():
            if name in problem.inferred:  # a constant has no error on a grid
                continue
            label = f"{_NORM_NAMES[norm]} of {name} on {_grid_label(problem, grid)}"
            errors[label] = _error(norm, computed[:, problem.unknowns.index(name)].double(), exact.double())
    return errors


def _error(norm: str, computed: Tensor, exact: Tensor) -> float:
    defined = exact.isfinite()
    computed, exact = computed[defined], exact[defined]
    mean_square = (computed - exact).square().mean()
    if norm == "mse":
        return float(mean_square)
    return float((mean_square / exact.square().mean() if exact.any() else mean_square).sqrt())


def _grid_label(problem: Problem, grid: Grid) -> str:
    label = f"the {_product([str(count) for count in grid.counts])}{'-node' * (len(grid.counts) == 1)} grid"
    if grid.box.bounds != input_bounds(problem):
        label += " in " + _product([f"[{low:.12g}, {high:.12g}]" for low, high in zip(*grid.box.bounds, strict=True)])
    return f"{grid.drawn:,} random nodes of {label}" if grid.drawn else label


def _product(factors: list[str]) -> str:
    return f"{factors[0]}^{len(factors)}" if len(factors) > 2 and len(set(factors)) == 1 else "x".join(factors)

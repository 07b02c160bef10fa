"""Follows default solves stage by stage, and measures what DAS's theory predicts. Prints a Markdown table.

    python tests/benchmarks/variance.py [--seeds N] [--plot FILE]

The loss is the mean of r². Its estimate from N points of a density p has a relative variance of V/N, where
V = mean(r⁴/p)/mean(r²)² - 1. Uniform points would miss most of their own V, so each V is found by importance sampling.
"""

import argparse
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch

import pdedsl
from pdedsl.engine.loop import Loop
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.runtime.ranks import ALONE
from pdedsl.engine.sampling.narrow.features import narrow_features
from pdedsl.engine.sampling.validation import Validation, points_of
from pdedsl.engine.strategy.start import start_of
from pdedsl.lowering import lower
from pdedsl.report.style import TEXT_WIDTH, new_figure, paper_style, save_figure
from pdedsl.settings import Settings

MODELS = ["peak2d", "two_peaks2d", "linear10d", "nonlinear10d", "tilted10d"]
PLOTTED = ["peak2d", "nonlinear10d"]
POINTS = 100_000
CPU = torch.device("cpu")


class Observed(NamedTuple):
    stage: int  # of its own network
    residual: float
    uniform: float  # V under uniform points
    mixture: float  # V under the density that the solver draws from next


def relative_variances(validation):
    """The weights are 1/(Np) for the validation's own density p, and the uniform density is one."""
    squares = validation.residual.square().sum(-1) / validation.loss
    uniform = validation.weights @ squares.square()
    mixture = len(squares) * (validation.weights * squares).square().sum()
    return float(uniform) - 1, float(mixture) - 1


def observed(model, seed):
    """The stages of the network that does best."""
    system, random = lower(pdedsl.load(model)).system, Random(seed, CPU, torch.float64)
    loop, courses, start = Loop(system, Settings(seed=seed), CPU, ALONE, lambda: False), [], None
    index, term = next((index, term) for index, term in enumerate(system.terms) if term.interior)
    for now in loop.stages():
        state = loop.checkpoint()
        start = start or start_of(system, narrow_features(system, random), state.findings, random)
        memory = next(each for each in state.multi_start.trainings if each.network is now.ansatz)
        found = start.proposals[index]
        draw = replace(found, flows=found.flows + memory.samplers[index].flows).draw(POINTS, random)
        validation = Validation.at_guess(term, draw, points_of(system, term, draw), memory.scales).under(
            now.ansatz, ALONE
        )
        validation = validation.by_measure(0)
        own_stage = len(memory.progress.residuals) - 1
        courses.append((memory, Observed(own_stage, now.stage.residual, *relative_variances(validation))))
    winner = min(state.multi_start.trainings, key=lambda each: each.best.residual_norms.residual)
    return [stage for memory, stage in courses if memory is winner]


def row(model, courses):
    stages = [stage for course in courses for stage in course]
    changes = [after.residual / before.residual for course in courses for before, after in pairwise(course)]
    gains = [stage.uniform / stage.mixture for stage in stages]
    cells = [f"`{model}`", *(f"{median(getattr(s, name) for s in stages):.2g}" for name in ("uniform", "mixture"))]
    cells += [f"{median(gains):.2g} ({min(gains):.2g} to {max(gains):.2g})"]
    cells += [f"{sum(change < 1 for change in changes)} of {len(changes)}", f"{max(changes):.2g}"]
    return f"| {' | '.join(cells)} |"


@paper_style()
def plot(courses_by_model, path):
    figure = new_figure(TEXT_WIDTH, 2.5)
    *variances, residuals = figure.subplots(1, len(PLOTTED) + 1, subplot_kw={"yscale": "log", "xlabel": "stage"})
    for index, (model, axes) in enumerate(zip(PLOTTED, variances, strict=True)):
        for seed, course in enumerate(courses_by_model[model]):
            stage, residual, uniform, mixture = zip(*course, strict=True)
            axes.plot(stage, uniform, color="C2", label=None if seed or index else "uniform points")
            axes.plot(stage, mixture, color="C0", label=None if seed or index else "KRnet mixture")
            residuals.plot(stage, residual, color=("C4", "C6")[index], label=None if seed else model)
        axes.set(title=model, ylabel="relative variance of the loss, V")
    residuals.set(ylabel="relative residual at fresh points")
    for axes in figure.axes:
        axes.grid()
        axes.locator_params("x", integer=True, nbins=6)
    figure.legend(loc="outside lower center", ncols=4)
    save_figure(figure, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    print("| Model | V, uniform | V, KRnet mixture | Ratio | Stages that lower the residual | Worst factor |")
    print("|---" * 6 + "|")
    measured = {}
    for model in MODELS:
        measured[model] = [observed(model, seed) for seed in range(options.seeds)]
        print(row(model, measured[model]), flush=True)
    if options.plot:
        plot(measured, options.plot)

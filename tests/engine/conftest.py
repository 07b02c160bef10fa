"""A problem made ready to be measured, and trial functions written by hand, so that no test needs a solve."""

from dataclasses import dataclass

import numpy as np
import pytest
import sympy
import torch

import pdedsl
from pdedsl.engine.loss.scales import Scales, field_offsets, field_sizes
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.runtime.ranks import ALONE
from pdedsl.engine.sampling.proposal import SobolProposal
from pdedsl.engine.sampling.validation import Validation, points_of
from pdedsl.lowering import lower


@dataclass(frozen=True)
class ClosedForm:
    """As much of an ansatz as the checks read, with derivatives by SymPy."""

    inputs: list[sympy.Symbol]
    fields: list[sympy.Expr]
    offset: torch.Tensor
    scale: torch.Tensor

    def jet(self, expression, points):
        def entry(channel, field):
            parts = (
                weight * field.diff(*(self.inputs[a] for a in axes)) if axes else field for weight, axes in channel
            )
            return sympy.lambdify(self.inputs, sum(parts), "numpy")(*points.numpy().T) + np.zeros(len(points))

        rows = [[entry(channel, field) for field in self.fields] for channel in expression.channels.all]
        return torch.from_numpy(np.array(rows)).mT

    def chunk_length(self, expression):
        return 10**6

    def to(self, dtype):
        return self


class Posed:
    def __init__(self, text, **constants):
        self.system = system = lower(pdedsl.parse(text, **constants)).system
        self.random = Random(0, torch.device("cpu"), torch.float64)
        draws = [SobolProposal(term.region).draw(term.at_most(2048), self.random) for term in system.terms]
        points = [points_of(system, *given) for given in zip(system.terms, draws, strict=True)]
        lengths = [(high - low) / 2 for low, high in zip(system.low, system.high, strict=True)]
        offset = field_offsets(system, points)
        self.scales = Scales(offset, field_sizes(system, points, offset, [lengths] * len(points), self.random), lengths)
        self.at_guess = [
            Validation.at_guess(*each, self.scales) for each in zip(system.terms, draws, points, strict=True)
        ]

    def trial(self, *formulas):
        inputs = {name: sympy.Symbol(name, real=True) for name in self.system.inputs}
        fields = [sympy.sympify(formula, inputs) for formula in formulas]
        return ClosedForm(list(inputs.values()), fields, self.scales.offset, self.scales.size)

    def under(self, ansatz):
        return [validation.under(ansatz, ALONE) for validation in self.at_guess]


@pytest.fixture(scope="session")
def posed():
    return Posed

"""The result of a solve: a function of the inputs, with a record of how good it is."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdedsl.engine.batches import evaluate
from pdedsl.engine.network import Network
from pdedsl.engine.records import Stage
from pdedsl.engine.terms import Expression
from pdedsl.errors import InputError
from pdedsl.folders import claimed
from pdedsl.language import read_expression
from pdedsl.language.mathematics import Row, typeset
from pdedsl.lowering import lower_formula, lower_unknowns
from pdedsl.problem import Problem
from pdedsl.regions import in_domain
from pdedsl.report.accuracy import FieldError
from pdedsl.settings import Settings


class Inferred(NamedTuple):
    value: float
    standard_error: float


@dataclass(frozen=True)
class Solution:
    problem: Problem = field(repr=False)
    settings: Settings = field(repr=False)
    network: Network = field(repr=False)
    samples: Tensor = field(repr=False)  # the interior training points of the stage that gave the network
    history: Sequence[Stage] = field(repr=False)
    status: str  # converged, budget or failed
    message: str
    residual: float  # relative, at points that were never trained on
    estimated_error: float  # relative L2, of the worst field; found without the exact solution
    seconds: float
    errors: Mapping[str, FieldError]  # for each unknown with an `exact` line
    measures: Mapping[str, float] = field(default_factory=dict)  # the error in each measure that the model states
    inferred: Mapping[str, Inferred] = field(default_factory=dict)
    noise: Mapping[str, float] = field(default_factory=dict)  # the root mean square misfit of each column of data
    # For each stage of the history, some of its interior training points; none in a run of format 1.
    stage_samples: Sequence[Tensor] = field(default=(), repr=False)
    versions: Mapping[str, str] = field(default_factory=dict, repr=False)  # of the libraries that made the run

    def __call__(self, points: Any) -> Any:
        """The unknowns at points (..., inputs), NaN outside the domain. A single unknown gets no axis of its own.

        Arrays give arrays. Tensors give tensors, which autograd can differentiate by the points any number of times.
        """
        return self._at(self._unknowns, points)

    def evaluate(self, expression: str, points: Any) -> Any:
        """Like calling the solution, for any expression of the language, such as `u_x` or `grad(u)`."""
        return self._at(lower_formula(self.problem, read_expression(self.problem, expression)), points)

    def save(self, folder: str | PathLike[str]) -> Path:
        """Writes a run folder, which must be new or empty."""
        from pdedsl import runs  # which imports this module

        with claimed(Path(folder)):
            runs.write_run(self, Path(folder))
        return Path(folder)

    def mathematics(self) -> list[Row]:
        """The problem, typeset."""
        return typeset(self.problem)

    def summary(self) -> dict[str, Any]:
        """Plain values, fit for JSON once those that are not finite are replaced."""
        summary = {
            "status": self.status,
            "message": self.message,
            "estimated_error": self.estimated_error,
            "residual": self.residual,
            "seconds": self.seconds,
        }
        found = {
            "errors": {name: asdict(e) for name, e in self.errors.items()},
            "measures": dict(self.measures),
            "inferred": {name: each.value for name, each in self.inferred.items()},
            "standard_errors": {name: each.standard_error for name, each in self.inferred.items()},
            "noise": dict(self.noise),
        }
        return summary | {key: value for key, value in found.items() if value}

    def _repr_html_(self) -> str:
        from pdedsl.results.notebook import solution_html  # a solve does without its typesetter

        return str(solution_html(self))

    @cached_property
    def _unknowns(self) -> Expression:
        return lower_unknowns(self.problem)

    def _at(self, expression: Expression, points: Any) -> Any:
        given = points if isinstance(points, Tensor) else torch.from_numpy(_float_array(points))
        names = [symbol.name for symbol in self.problem.inputs]
        if len(names) == 1 and (given.ndim < 2 or given.shape[-1] != 1):
            given = given[..., None]
        if given.shape[-1:] != (len(names),):
            raise InputError(f"each point needs {', '.join(names)}, but the array has shape {tuple(given.shape)}")
        flat = given.reshape(-1, len(names))
        flat = flat if flat.is_floating_point() else flat.to(self.network.scale.dtype)
        inside = in_domain(self.problem, flat.detach())
        values = flat.new_full((len(flat), expression.components), torch.nan)
        values[inside] = evaluate(expression, self.network, flat[inside].to(self.network.scale)).to(values)
        values = values.reshape(*given.shape[:-1], expression.components).squeeze(-1)
        return values if isinstance(points, Tensor) else values.numpy()


def _float_array(points: Any) -> np.ndarray:
    try:
        return np.array(points, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the points are not an array of numbers: {error}") from error

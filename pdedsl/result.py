"""What a solve gives: a function of the inputs, with a record of how good it is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdedsl.accuracy.exact import FieldError
from pdedsl.engine import Ansatz, Expression, Miss, Stage, Windows, evaluate
from pdedsl.errors import FailedSolutionError, InputError
from pdedsl.language import read_expression
from pdedsl.language.printing.mathematics import Row, typeset
from pdedsl.lowering import lower_formula, lower_unknowns
from pdedsl.lowering.features import Features
from pdedsl.problem import Problem
from pdedsl.problem.regions import in_domain
from pdedsl.settings import Settings


class Inferred(NamedTuple):
    value: float
    standard_error: float  # NaN if it is unknown

    def __str__(self) -> str:
        spread = ", standard error unknown" if math.isnan(self.standard_error) else f" ± {self.standard_error:.2g}"
        return f"{self.value:.9g}{spread}"


@dataclass(frozen=True)
class Result:
    """One that failed has a status, a summary and a report, and can be saved, but gives no values unless allowed."""

    problem: Problem = field(repr=False)
    settings: Settings = field(repr=False)
    features: Features = field(repr=False)  # what the ansatz is fed
    ansatz: Ansatz = field(repr=False)
    samples: Tensor = field(repr=False)  # the interior training points of the stage that gave the ansatz
    history: Sequence[Stage] = field(repr=False)
    status: str  # converged, budget or failed
    message: str
    residual: float  # relative, at points that were never trained on
    estimated_error: float  # relative L2, of the worst field; found without the exact solution
    seconds: float
    errors: Mapping[str, FieldError]  # for each unknown with an `exact` line
    measures: Mapping[str, float] = field(default_factory=dict)  # the error in each measure that the model states
    _inferred: Mapping[str, Inferred] = field(default_factory=dict, repr=False)
    noise: Mapping[str, float] = field(default_factory=dict)  # the root mean square misfit of each column of data
    misses: Mapping[str, Miss] = field(default_factory=dict)  # the worst of each condition, found by search
    # For each stage of the history, some of its interior training points.
    stage_samples: Sequence[Tensor] = field(default=(), repr=False)
    versions: Mapping[str, str] = field(default_factory=dict, repr=False)  # of the libraries that made the run
    # Settings of a stored run whose name or value this release does not have.
    other_settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    allow_failed: bool = field(default=False, repr=False)

    def __call__(self, points: Any) -> Any:
        """The unknowns at points (..., inputs), NaN outside the domain. A single unknown gets no axis of its own.

        Arrays give arrays. Tensors give tensors, which autograd can differentiate by the points any number of times.
        """
        return self._at(self.lowered(), points)

    def evaluate(self, expression: str, points: Any) -> Any:
        """Like calling the solution, for any expression of the language, such as `u_x` or `grad(u)`."""
        return self._at(self.lowered(expression), points)

    @property
    def inferred(self) -> Mapping[str, Inferred]:
        """The constants that the model asks to `infer`."""
        self._refuse_if_failed()
        return self._inferred

    def lowered(self, expression: str | None = None) -> Expression:
        """The code that gives an expression of the language, or else the unknowns, from this solution's network."""
        self._refuse_if_failed()
        if expression is None:
            return self._unknowns
        return lower_formula(self.problem, read_expression(self.problem, expression), self.features)

    def mathematics(self) -> list[Row]:
        """The problem, typeset."""
        return typeset(self.problem)

    def summary(self) -> dict[str, Any]:
        """Plain values, fit for JSON once those that are not finite are replaced."""
        summary = {
            "status": self.status,
            "message": self.message,
            "ansatz": self.ansatz.kind,
            "estimated_error": self.estimated_error,
            "residual": self.residual,
            "seconds": self.seconds,
        }
        found = {
            "errors": {name: asdict(e) for name, e in self.errors.items()},
            "measures": dict(self.measures),
            "inferred": {name: each.value for name, each in self._inferred.items()},
            "standard_errors": {name: each.standard_error for name, each in self._inferred.items()},
            "noise": dict(self.noise),
            "misses": {label: asdict(miss) for label, miss in self.misses.items()},
        }
        return summary | {key: value for key, value in found.items() if value}

    def describe_ansatz(self) -> str:
        kind = "patches of polynomials" if self.ansatz.kind == "patches" else "a neural network"
        if isinstance(self.ansatz, Windows):
            kind = f"neural networks in {len(self.ansatz.networks)} windows of time"
        return f"{kind}, with {self.ansatz.size:,} weights"

    def recorded_settings(self) -> dict[str, Any]:
        return asdict(self.settings) | dict(self.other_settings)

    @cached_property
    def _unknowns(self) -> Expression:
        return lower_unknowns(self.problem, self.features)

    def _refuse_if_failed(self) -> None:
        if self.status == "failed" and not self.allow_failed:
            raise FailedSolutionError(self.message)

    def _at(self, expression: Expression, points: Any) -> Any:
        given = points if isinstance(points, Tensor) else torch.from_numpy(_float_array(points))
        names = [symbol.name for symbol in self.problem.inputs]
        if len(names) == 1 and (given.ndim < 2 or given.shape[-1] != 1):
            given = given[..., None]
        if given.shape[-1:] != (len(names),):
            raise InputError(f"each point needs {', '.join(names)}, but the array has shape {tuple(given.shape)}")
        flat = given.reshape(-1, len(names))
        flat = flat if flat.is_floating_point() else flat.to(self.ansatz.scale.dtype)
        inside = in_domain(self.problem, flat.detach())
        values = flat.new_full((len(flat), expression.components), torch.nan)
        values[inside] = evaluate(expression, self.ansatz, flat[inside].to(self.ansatz.scale)).to(values)
        values = values.reshape(*given.shape[:-1], expression.components).squeeze(-1)
        return values if isinstance(points, Tensor) else values.numpy()


def _float_array(points: Any) -> np.ndarray:
    try:
        return np.array(points, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the points are not an array of numbers: {error}") from error

"""A solution as a `torch.export` program, which runs with torch alone."""

import io
import json
from pathlib import Path

import torch
from torch import Tensor

from pdedsl.engine import Ansatz, Expression, restored_ansatz
from pdedsl.problem import Problem
from pdedsl.problem.regions import in_domain, input_bounds
from pdedsl.result import Result
from pdedsl.storage.export.files import replacing
from pdedsl.storage.export.places import input_names

DESCRIPTION = "pdedsl.json"


class _Evaluation(torch.nn.Module):
    """The network's tensors are buffers, so that the program stores them under their names."""

    def __init__(self, problem: Problem, ansatz: Ansatz, expression: Expression) -> None:
        super().__init__()
        self._problem = problem
        self._architecture, self._expression, self._dtype = ansatz.architecture(), expression, ansatz.scale.dtype
        for name, tensor in ansatz.tensors().items():
            self.register_buffer(name, tensor.detach().cpu().clone())

    def forward(self, points: Tensor) -> Tensor:
        ansatz, expression = restored_ansatz(self._architecture, dict(self.named_buffers())), self._expression
        inside, points = self._inside(points.detach()), points.to(self._dtype)
        values = expression.evaluate(ansatz.jet(expression, points), expression.data(points, None))
        return values.where(inside[:, None], torch.nan).squeeze(-1)

    def _inside(self, points: Tensor) -> Tensor:
        """The boundary is as thick as the points are coarse, and their precision is known only at run time."""
        is_single = points.new_ones(()) + 2.0**-40 == 1
        return in_domain(self._problem, points.float()).where(is_single, in_domain(self._problem, points.double()))


def write_program(solution: Result, path: Path, text: str | None = None) -> None:
    """The program gives the unknowns, or the expression `text`, at points (n, input), and NaN outside the domain."""
    problem = solution.problem
    evaluation = _Evaluation(problem, solution.ansatz, solution.lowered(text))
    low, high = input_bounds(problem)
    program = _traced(evaluation, torch.tensor([low, high], dtype=torch.float64))
    description = {
        "inputs": input_names(problem),
        "outputs": problem.unknowns if text is None else [text],
        "low": low,
        "high": high,
        "status": solution.status,
        "model": problem.text,
        "overrides": dict(problem.overrides),
    }
    # Torch's own file writer reports a full disk as an internal error.
    torch.export.save(program, content := io.BytesIO(), extra_files={DESCRIPTION: json.dumps(description)})
    with replacing(path) as draft:
        draft.write_bytes(content.getvalue())


def _traced(evaluation: _Evaluation, example: Tensor) -> torch.export.ExportedProgram:
    shapes = {"points": {0: torch.export.Dim("n")}}
    program = torch.export.export(evaluation, (example,), dynamic_shapes=shapes, strict=False)
    # Tracing pins each cast to the example's dtype, and would so refuse points in single precision.
    for node in program.graph.find_nodes(op="call_function", target=torch.ops.aten._assert_tensor_metadata.default):
        program.graph.erase_node(node)
    return program

"""Parameters, inferred constants and data, in everything that shows a solution or takes values out of it."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from pdedsl import InputError, open_run
from pdedsl.report.fields import draw_fields
from pdedsl.report.page import write_report
from pdedsl.report.points import draw_points
from pdedsl.report.views import choose_views
from pdedsl.result import Inferred
from pdedsl.storage.export.program import write_program
from pdedsl.storage.export.values import evaluate

INVERSE = 'unknown u\ninfer k = 1\nequation u_x = k*u\nboundary u = 1 on x = 0\ndata "rows.csv"\n'
LINE, STRIP, FAMILY = (
    f"domain x in [0, 1]\n{more}" for more in ("", "parameter a in [1, 2]\n", "parameter a in [1, 2]^2\n")
)


@pytest.fixture
def inverse(untrained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("x,a,a1,a2,u\n0.25,1.5,1.5,1.5,7\n0.75,2,2,2,8\n")

    def inverse(inputs):
        solution = untrained(inputs + INVERSE)
        return replace(solution, _inferred={"k": Inferred(solution.ansatz.constants().item(), 0.0123)})

    return inverse


def dots(panel):
    drawn = panel.lines[-1].get_xydata()
    return np.unique(drawn[np.isfinite(drawn[:, 0])], axis=0).tolist()


def test_the_columns_are_the_unknowns_unless_a_constant_is_asked_for(inverse):
    solution = inverse(FAMILY)
    assert list(evaluate(solution, [], None, "2", []).arrays) == ["x", "a1", "a2", "u"]
    arrays = evaluate(solution, ["k"], None, "3", ["x=0.5,a2=1"]).arrays
    assert arrays["a1"].tolist() == [1, 1.5, 2]
    assert arrays["k"] == pytest.approx(solution.inferred["k"].value)


def test_a_vector_is_fixed_by_its_name(inverse):
    solution = inverse(FAMILY)
    assert evaluate(solution, [], None, "2", ["a=1.5"]).points.tolist() == [[0, 1.5, 1.5], [1, 1.5, 1.5]]
    with pytest.raises(InputError, match="names a2 twice"):
        evaluate(solution, [], None, "2", ["a=1.5", "a2=1"])


def test_a_program_knows_the_constants_and_takes_the_parameters(inverse):
    solution, points = inverse(STRIP), torch.tensor([[0.2, 1.1], [0.7, 1.9]], dtype=torch.float64)
    write_program(solution, Path("u.pt2"), "k*u")
    torch.testing.assert_close(
        torch.export.load("u.pt2").module()(points), solution.inferred["k"].value * solution(points)
    )


def test_the_report_and_the_notebook_give_constants_and_noise(inverse, tmp_path):
    solution = replace(inverse(LINE), noise={"rows <u>": 0.5})
    for page in (write_report(solution, tmp_path).read_text(encoding="utf-8"), solution._repr_html_()):
        assert f"{solution.inferred['k'].value:.9g}" in page and "0.012" in page and "rows &lt;u&gt;" in page


def test_a_standard_error_that_is_not_known_is_called_unknown(inverse):
    folder = replace(inverse(LINE), _inferred={"k": Inferred(0.5, math.nan)}).save("run")
    assert json.loads((folder / "run.json").read_text())["summary"]["standard_errors"] == {"k": None}
    assert "0.5</strong></td><td>unknown<" in (folder / "report.html").read_text(encoding="utf-8")
    assert "0.5, standard error unknown" in open_run(folder)._repr_html_()


@pytest.mark.parametrize(
    ("inputs", "expected"), [(LINE, [[0.25, 7], [0.75, 8]]), (STRIP, [[0.25, 1.5], [0.75, 2]])], ids=["curve", "map"]
)
def test_measurements_are_drawn_on_their_field(inverse, inputs, expected):
    solution = inverse(inputs)
    assert dots(draw_fields(solution, choose_views(solution, 1)).axes[0]) == expected


def test_measurements_that_a_slice_would_miss_are_projected_beside_the_training_points(inverse):
    solution = inverse(FAMILY)
    (view,) = choose_views(solution, 1)
    assert not draw_fields(solution, [view]).axes[0].lines
    last = draw_points(solution, view).axes[-1]
    assert (last.get_title(), dots(last)) == ("measurements", [[0.25, 1.5], [0.75, 2]])

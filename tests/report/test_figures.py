import io
import math
from dataclasses import replace

import numpy as np
import pytest
import sympy
import torch

from pdedsl.engine.estimate.records import Stage
from pdedsl.report.fields import draw_fields
from pdedsl.report.history import draw_cross_entropy, draw_history
from pdedsl.report.panels import frame, panel_grid
from pdedsl.report.points import draw_points
from pdedsl.report.style import save_figure
from pdedsl.report.views import View, choose_views


def panels(figure):
    return {axes.get_title(): axes for axes in figure.axes}


@pytest.fixture(scope="module")
def view(plate):
    return choose_views(plate, 1)[0]


def test_maps_have_each_field_the_right_way_up_and_leave_holes_blank(plate, view):
    shown = {title: panel.images[0] for title, panel in panels(draw_fields(plate, [view])).items()}
    assert list(shown) == ["exact u", "computed u", "error of u", "exact v", "computed v", "error of v"]
    exact, computed, error = (shown[f"{kind} u"].get_array() for kind in ("exact", "computed", "error of"))
    assert shown["exact u"].origin == "lower" and list(shown["exact u"].get_extent()) == [0, 2, 0, 1]
    assert exact[0, -1] == pytest.approx(2 * math.e, rel=0.01)
    assert np.ma.allclose(error, computed - exact, atol=0)
    middle = len(exact) // 2
    assert exact.mask[middle, middle] and computed.mask[middle, middle]


def test_without_an_exact_solution_there_are_only_computed_fields(plate, view):
    unknown = replace(plate, problem=replace(plate.problem, exact={}))
    assert list(panels(draw_fields(unknown, [view]))) == ["computed u", "computed v"]


def test_of_many_stages_the_first_and_last_are_among_those_shown(plate, view):
    history = [Stage(index, index, index, 1, 1, 1) for index in range(300)]
    samples = [torch.full((3, 2), index / 300, dtype=torch.float32) for index in range(300)]
    shown = panels(draw_points(replace(plate, history=history, stage_samples=samples), view))
    assert list(shown) == [f"stage {index}" for index in (0, 3, 11, 32, 98, 299)]
    assert np.nanmean(shown["stage 98"].lines[0].get_xdata()) == pytest.approx(98 / 300)


def test_an_old_run_shows_the_points_that_it_has(plate, view):
    assert list(panels(draw_points(replace(plate, stage_samples=()), view))) == ["stage of the result"]


def test_curves_bridge_gaps_and_what_was_never_recorded_has_no_panel():
    history = [Stage(i, 10 * i, i / 2, 0.1**i, 1, 1, loss=math.nan if i == 1 else 4.0) for i in range(3)]
    figure = draw_history(history)
    assert [(panel.get_title(), panel.get_xlabel()) for panel in figure.axes] == [
        (title, against) for against in ("steps", "seconds") for title in ("relative residual", "loss")
    ]
    assert figure.axes[1].lines[0].get_xydata().tolist() == [[0, 4], [20, 4]]
    assert draw_cross_entropy(history) is None


def test_a_name_is_not_read_as_mathematics(plate):
    problem = replace(plate.problem, space=(sympy.Symbol(r"$\oops$"),))
    figure, (panel,) = panel_grid(1, 1, 3, 1)
    frame(panel, problem, View((0,), np.zeros(1), np.ones(1), np.zeros(1), False))
    save_figure(figure, svg := io.BytesIO(), "svg")
    assert rb">$\oops$</text>" in svg.getvalue()

from dataclasses import replace

import numpy as np
import pytest
import torch

import pdedsl
from pdedsl.report.views import choose_views, describe_slice


@pytest.fixture
def views_of(plate):
    """Of a run without points or a network of its own, so the exact solution alone must lead the way."""

    def views(domain, exact, most=6):
        problem = pdedsl.parse(f"{domain}\nunknown u\nexact u = {exact}\nequation u = manufactured\n")
        return problem, choose_views(replace(plate, problem=problem, samples=torch.zeros(0, len(problem.inputs))), most)

    return views


def test_a_slice_goes_through_a_peak_in_ten_dimensions_and_zooms_in(views_of):
    problem, (whole, zoom) = views_of("domain x in [-1, 1]^10", "1/(1 + 400*|x - 0.6|^2)^2")
    assert whole.axes == (0, 1) and whole.through == pytest.approx(0.6, abs=0.005)
    assert np.all((zoom.low > 0.3) & (zoom.low < 0.5) & (zoom.high > 0.7) & (zoom.high < 0.9))
    assert describe_slice(problem, whole).startswith("x3 = 0.")


def test_a_slice_lies_along_the_axes_that_matter_and_off_the_boundary(views_of):
    _, (whole,) = views_of("domain x in [0, 1]^5", "sin(3*x[3])*sin(3*x[5])*(9 + x[1])")
    assert whole.axes == (2, 4) and whole.through[0] == pytest.approx(0.75, abs=0.02)


def test_a_boundary_layer_is_zoomed_within_the_domain(views_of):
    _, (_, zoom) = views_of("domain x in [0, 1]", "exp(-500*x)")
    assert zoom.low[0] == 0 and 0.01 < zoom.high[0] < 0.05


def test_a_wave_is_not_zoomed(views_of):
    _, views = views_of("domain x in [0, 1], y in [0, 1]", "sin(40*x)*sin(40*y)")
    assert len(views) == 1


@pytest.mark.parametrize(("most", "times"), [(6, [0, 1, 2]), (1, [2])])
def test_a_plane_is_shown_at_several_times(views_of, most, times):
    _, views = views_of("domain x in [0, 1], y in [0, 1]\ntime t in [0, 2]", "x*y + t", most)
    assert [(view.axes, view.through[-1], view.note) for view in views] == [((0, 1), t, f"t = {t}") for t in times]


def test_the_liveliest_parameter_is_shown_beside_a_single_coordinate(views_of):
    problem, (whole,) = views_of("domain x in [0, 1]\nparameter a in [1, 2]^3", "sin(3*x)*(9 + a1 + a2 + 5*a3)")
    assert whole.axes == (0, 3)
    assert describe_slice(problem, whole).startswith("a1 = ")


def test_a_family_in_time_is_shown_at_three_times_and_one_parameter_value(views_of):
    problem, views = views_of("domain x in [0, 1]^2\ntime t in [0, 4]\nparameter a in [5, 6]", "a*t*(1 + x1*x2)")
    assert [view.through[2:].tolist() for view in views] == [[time, views[0].through[3]] for time in (0, 2, 4)]
    assert describe_slice(problem, views[0]).startswith("a = ")


def test_a_plane_is_shown_at_three_values_of_the_liveliest_parameter(views_of):
    problem, views = views_of("domain x in [0, 1]^2\nparameter a in [1, 2]^2", "(1 + x1*x2)*(9 + a1 + 5*a2)")
    assert [(view.through[3], view.note) for view in views] == [(value, f"a2 = {value}") for value in (1, 1.5, 2)]
    assert describe_slice(problem, views[0]) == f"a1 = {views[0].through[2]:.4g}"

import io
from dataclasses import replace

import numpy as np

import pdedsl
from pdedsl.report.picture import draw_solution


def panels(figure):
    return {axes.get_title(): axes for axes in figure.axes if axes.get_title()}


def test_a_map_has_each_field_and_error_and_leaves_holes_blank(plate):
    shown = panels(draw_solution(plate))
    assert list(shown) == ["u", "v", "error of u", "error of v", "training points"]
    image = shown["v"].images[0].get_array()
    assert image.mask[150, 150]
    assert abs(image[-1, -1] - 2) < 0.01
    assert len(shown["training points"].collections[0].get_offsets()) == len(plate.samples)


def test_a_slice_goes_through_the_peak():
    model = "domain x in [-1, 1]^3\nunknown u\nexact u = exp(-60*|x - 0.6|^2)\n"
    problem = pdedsl.parse(model + "equation laplace(u) = manufactured\nboundary u = exact\n")
    shown = panels(draw_solution(pdedsl.solve(problem, stages=2, device="cpu")))
    assert np.max(shown["u"].images[0].get_array()) > 0.9


def test_a_name_is_not_read_as_mathematics(plate):
    figure = draw_solution(replace(plate, problem=replace(plate.problem, name=r"$\oops$")))
    figure.savefig(io.BytesIO())
    assert figure.get_suptitle().startswith(r"$\oops$")

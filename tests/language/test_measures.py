import pytest

from pdedsl.language import ModelError, load, parse, to_text
from pdedsl.problem import Measure
from pdedsl.problem.geometry import Box
from pdedsl.problem.grids import Grid

HEAT = "domain x in [0, 1]\ntime t in [0, 2]\nunknown u\nexact u = 0\nequation u_t = u_xx\ninitial u = 0\n"


@pytest.mark.parametrize(
    ("grid", "box", "counts"),
    [
        ("grid(5)", Box([0, 0], [1, 2]), (5, 5)),
        ("grid(5, 3) in [0, 1/2]", Box([0, 0], [0.5, 2]), (5, 3)),
        ("grid(2^2) ∈ box([0, 1], [1, 2])", Box([0, 1], [1, 2]), (4, 4)),
    ],
)
def test_a_grid_covers_space_and_then_time(grid, box, counts):
    assert parse(f"{HEAT}measure mse on {grid}").measures == (Measure("mse", Grid(box, counts)),)


@pytest.mark.parametrize("d", [1, 4, 20, 100])
def test_the_published_measure_follows_the_dimension(d):
    problem = load("linear10d", {"d": d})
    assert problem.measures == (Measure("relative_l2", Grid(Box([-0.1] * d, [0.1] * d), (3,) * d)),)
    assert "measure  relative_l2 on grid(3) in [-0.1, 0.1]" + f"^{d}" * (d > 1) + "\n" in to_text(problem)


def test_the_words_of_a_measure_are_still_names():
    problem = parse("""
        const grid = 4
        const mse = 2
        time t in [0, 1]
        unknown measure
        exact measure = 0
        equation measure_t = mse*
            measure
        initial measure = 0
        measure mse on grid(grid)
    """)
    assert (problem.unknowns, problem.warnings) == (("measure",), ())
    assert problem.measures == (Measure("mse", Grid(Box([0], [1]), (4,))),)


def test_too_many_measures_are_refused_once():
    with pytest.raises(ModelError, match="more than 10 measures") as refusal:
        parse(HEAT + "".join(f"measure mse on grid({count})\n" for count in range(2, 20)))
    assert str(refusal.value).count("error:") == 1

"""Points find every narrow feature, however it is written, and their weights give its true mass."""

import math

import pytest
import torch

import pdedsl
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.extrema import highest
from pdedsl.engine.sampling.middle import middle_of
from pdedsl.engine.sampling.narrow.features import narrow_features
from pdedsl.engine.sampling.proposal import Proposal
from pdedsl.engine.sampling.validation import points_of
from pdedsl.lowering import lower
from pdedsl.problem.geometry import Box, Interior

LINE = "domain x in [0, 1]\nunknown u\nboundary u = 0\nequation u_xx = "
SQUARE = "domain x in [0, 1], y in [0, 1]\nunknown u\nboundary u = 0\nequation laplace(u) = "
R2, ROOT_PI = "((x - 0.3)^2 + (y - 0.7)^2)", math.sqrt(math.pi)
# Each source, and its mean.
SOURCES = {
    "two soft steps": (LINE + "tanh((x - 0.3)/1e-8) - tanh((x - 0.3000001)/1e-8)", 2e-7),
    "two hard steps": (LINE + "if(x > 0.3, 1, 0) - if(x > 0.3000001, 1, 0)", 1e-7),
    "a Lorentzian": (LINE + "1/(1 + ((x - 0.5)/1e-8)^2)", math.pi * 1e-8),
    "three kinks": (LINE + "abs(x - 0.299999) + abs(x - 0.300001) - 2*abs(x - 0.3)", 2e-12),
    "under a test": (
        "domain x in [0, 1], y in [0, 1]\nunknown u\nequation laplace(u) = 0\nboundary dn(u) = 0 on rest\n"
        "boundary u = exp(-(x - 0.3)^2/1e-12) on y = 0 where x < 0.5",
        2e-6 * ROOT_PI,
    ),
    "a high power": (LINE + "x^1000000", 1e-6),
    "two thousand pulses": (LINE + "exp(-1e8*sin(2000*pi*x)^2)", 1e-4 / ROOT_PI),
    "a hat": (SQUARE + f"max(0, 1 - {R2}/1e-10)", math.pi * 1e-10 / 2),
    "a thin ring": (SQUARE + f"exp(-((sqrt({R2}) - 0.2)/1e-6)^2)", math.tau * 0.2 * ROOT_PI * 1e-6),
    "crossed slabs": (SQUARE + "erfc(abs(x - 0.2)/1e-6)*erfc(abs(y - 0.6)/1e-6)", 4e-12 / math.pi),
    "a turned peak": (
        SQUARE + "exp(-((x - 0.3)^2 - (x - 0.3)*(y - 0.7) + (y - 0.7)^2)/1e-10)",
        math.tau * 1e-10 / 3**0.5,
    ),
    "twenty heaters": (
        SQUARE + "sum(if((x - i/7)^2 + (y - j/6)^2 < 1e-10, 1, 0) for i in 1..5 for j in 1..4)",
        20 * math.pi * 1e-10,
    ),
    "on a wall": (
        "domain x in [0, 1], y in [0, 1]\nunknown u\nequation laplace(u) = 0\n"
        "boundary u = exp(-((x - 0.3)^2 + y^2)/1e-14)",
        ROOT_PI * 1e-7 / 4,
    ),
    "in six dimensions": (
        "domain x in ball(zeros(6), 1)\nunknown u\nboundary u = 0\nequation laplace(u) = exp(-|x - 0.2|^2/1e-6)",
        6e-18,
    ),
}


def located(text):
    system, random = lower(pdedsl.parse(text + "\n")).system, Random(0, torch.device("cpu"), torch.float64)
    return system, narrow_features(system, random), random


@pytest.mark.parametrize("name", SOURCES)
def test_the_mass_of_a_narrow_source_is_found(name):
    text, mean = SOURCES[name]
    system, narrow, random = located(text)
    ((term, subdivisions),) = [
        pair for pair in zip(system.terms, narrow.subdivisions, strict=True) if pair[0].subformulas
    ]
    draw = Proposal(term.region, subdivisions=(subdivisions[0].in_full(),)).draw(100_000, random)
    data = points_of(system, term, draw).data[:, 0]
    source = term.expression.evaluate(data.new_zeros(len(term.expression.channels), len(data), 1), data)[:, 0]
    # Boxes that stand for others may count a feature more than once, but never less.
    most = 8 if name in ("two thousand pulses", "a thin ring", "in six dimensions") else 1.3
    assert 0.7 < float(draw.log_weights.exp() @ source.abs()) / mean < most
    assert not narrow.unresolved


def test_smooth_data_gets_no_points_of_its_own():
    assert not any(located(SQUARE + "exp(x + y)*sin(9*x)/(2 + y)")[1].subdivisions)


def test_a_narrow_condition_brings_the_equations_points_to_its_side():
    system, narrow, random = located(
        "domain x in [0, 1]\ntime t in [0, 100]\nunknown u\nequation u_t = u_xx\nboundary u = 0\n"
        "initial u = exp(-(x - 0.4)^2/1e-8)"
    )
    x, t = Proposal(system.terms[0].region, subdivisions=narrow.subdivisions[0]).draw(20_000, random).points.T
    assert (((x - 0.4).abs() < 2e-4) & (t < 1e-7)).sum() > 50  # the time that it takes to spread


def test_a_tiny_part_of_the_boundary_brings_the_equations_points_to_its_side():
    system, narrow, random = located(
        "domain x in [0, 1], y in [0, 1]\nunknown u\nequation laplace(u) = 0\nboundary u = 0 on rest\n"
        "boundary u = 1 on y = 0 where abs(x - 0.4) < 1e-4"
    )
    x, y = Proposal(system.terms[0].region, subdivisions=narrow.subdivisions[0]).draw(20_000, random).points.T
    assert (((x - 0.4).abs() < 3e-4) & (y > 1e-5) & (y < 3e-4)).sum() > 50


@pytest.mark.parametrize(("height", "share"), [("1e15", 1), ("1", 0)])
def test_a_feature_finer_than_the_arithmetic_counts_by_its_mass(height, share):
    unresolved = located(LINE + f"1 + {height}*exp(-((x - 0.3)/1e-15)^2)")[1].unresolved
    assert list(unresolved.values()) == pytest.approx([share], abs=0.01)


@pytest.mark.parametrize(
    ("domain", "centre", "radius"),
    [
        ("x in ball(zeros(10), 12)", 0, 12),
        ("x in [0, 2]^30", 1, 1),
        ("x in [0, 2]^2 - ball([0.7, 0.7], 1e-7)", 0.7, 1),
    ],
)
def test_the_second_measure_is_about_uniform_in_the_distance_and_the_first_is_volume(domain, centre, radius):
    system, _, random = located(f"domain {domain}\nunknown u\nequation laplace(u) = 0\nboundary u = 1")
    draw = Proposal(system.domain, middle=middle_of(system, system.domain, random.zeros(0))).draw(40_000, random)
    distances = (draw.points - centre).norm(dim=1, p=2 if "[0, 2]" not in domain else math.inf) / radius
    by_volume, by_distance = (float(measure.exp() @ (distances < 0.3).double()) for measure in draw.log_measures)
    assert by_distance == pytest.approx(0.3, abs=0.06)
    assert by_volume == pytest.approx(0.3 ** len(system.low), rel=0.2, abs=0)


@pytest.mark.parametrize("top", [0.5, 0.2, 1.0])
def test_the_search_reaches_a_top_that_no_sample_comes_near(top):
    region, random = Interior(Box([0] * 10, [1] * 10)), Random(0, torch.device("cpu"), torch.float64)

    def height(points, _normals):
        return 1 / (1 + 30 * (points - top).square().sum(1))

    draw = Proposal(region).draw(5000, random)
    assert height(draw.points, None).max() < 0.5
    assert highest(region, height, draw, random).height == pytest.approx(1, abs=0.02)

"""What is too large is refused up front: settings by the memory they need, and models by the language's limits."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import pdedsl
from pdedsl.engine.loss.sizes import Sizes
from pdedsl.engine.runtime import hardware
from pdedsl.engine.strategy import multi_start
from pdedsl.engine.strategy.training import Training

SQUARE = "domain x in [0, 1], y in [0, 1]\nunknown u\nequation laplace(u) = x\nboundary u = 0\n"
LINE = "domain x in [0, 1]\nunknown u\nboundary u = 0\n"


class Accepted(Exception):
    pass


def refusal_of(monkeypatch, settings):
    """None if the solve gets as far as its first look at the network."""

    def accept(*arguments):
        raise Accepted

    monkeypatch.setattr(Training, "_draw_validation", accept)
    with pytest.raises((Accepted, pdedsl.InputError)) as stop:
        pdedsl.solve(pdedsl.parse(SQUARE), device="cpu", **settings)
    return None if stop.type is Accepted else str(stop.value)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"width": 200}, "width"),
        ({"width": 200, "network": "mlp"}, "width"),
        ({"width": 200, "network": "sine", "points": 1000}, "width"),
        ({"points": 1_000_000}, "points"),
        ({"points": 1_000_000, "optimizer": "adam"}, "points"),
        ({"points": 1_000_000, "preset": "paper"}, "points"),
        ({"batch": 1_000_000, "optimizer": "adam"}, "points"),
    ],
    ids=str,
)
def test_the_size_that_a_refusal_suggests_is_the_largest_that_is_accepted(monkeypatch, settings, name):
    monkeypatch.setattr(hardware, "CPU", replace(hardware.CPU, memory=2e8))
    way = r"width (\d+)" if name == "width" else r"(\d+) points would fit"
    size = int(re.search(way, refusal_of(monkeypatch, settings))[1])
    assert refusal_of(monkeypatch, settings | {name: size}) is None
    assert "would need" in refusal_of(monkeypatch, settings | {name: size + 1})


def test_a_later_network_that_would_not_fit_is_not_tried(monkeypatch):
    monkeypatch.setattr(multi_start, "_ROUNDS", replace(multi_start._ROUNDS, stages=1))

    def weights_by_stage():
        solution = pdedsl.solve(pdedsl.parse(SQUARE), stages=2, depth=3, points=32, device="cpu")
        return [stage.weights for stage in solution.history]

    first, _, later = weights_by_stage()
    assert later > first
    monkeypatch.setattr(Sizes, "fits", lambda sizes, network: network.size <= first)
    assert weights_by_stage() == [first] * 3


# For each, a model that is past it, what the refusal says, and what the manual's table says.
LIMITS = [
    (LINE + "#" * 1_000_001, "1 MB", "1 MB"),
    (LINE + f"equation u_xx = {'(' * 50_000}x{')' * 50_000}", "100 levels", "| 100 |"),
    ("domain x in [0, 1]^(10^9)\nunknown u\nequation laplace(u) = 1", "limit of 1,000", "| 1,000 |"),
    (LINE + "equation diff(u, x, 10^9) = 1", "limit of 8", "| 8 |"),
    (LINE + "equation u_xx = sum(sum(x^i/j for i in 1..10^6) for j in 1..10^6)", "100,000 terms", "| 100,000 |"),
    ("domain x in [0, 1]^1000\nunknown u\nequation laplace(laplace(laplace(u))) = 1", "100,000 terms", "| 100,000 |"),
    (LINE + "equation u_xx = 9^9^9^9", "1e308", "1e308"),
]
CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
import pdedsl
for model in json.load(sys.stdin):
    used = sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
    resource.setrlimit(resource.RLIMIT_CPU, (int(used) + 10, resource.getrlimit(resource.RLIMIT_CPU)[1]))
    try:
        pdedsl.parse(model)
    except pdedsl.InputError as error:
        print(str(error).splitlines()[0], flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on the address space")
def test_each_limit_is_refused_within_4_gb_and_10_seconds_of_processor_time():
    models = json.dumps([model for model, _, _ in LIMITS])
    done = subprocess.run([sys.executable, "-c", CAPPED], input=models, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for refusal, (_, limit, _) in zip(done.stdout.splitlines(), LIMITS, strict=True):
        assert limit in refusal


def test_the_manual_lists_each_limit():
    manual = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    table = manual.partition("| Limit |")[2]
    assert [listed for _, _, listed in LIMITS if listed not in table] == []

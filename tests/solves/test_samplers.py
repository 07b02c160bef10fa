"""Each sampler with each optimiser, and the published algorithm."""

import functools
import math
from dataclasses import replace

import pytest
import torch
from scipy.stats import qmc

import pdedsl
from pdedsl.engine.ansatz.network import OUTPUT
from pdedsl.engine.runtime.random_numbers import Random
from pdedsl.engine.sampling.krnet import MARGIN
from pdedsl.engine.sampling.samplers import ReplacingSampler, systematic_sample
from pdedsl.engine.strategy import published
from pdedsl.settings import OPTIONS

SQUARE = "domain x in [-1, 1], y in [-1, 1]\nunknown u\n"
PEAK = SQUARE + "exact u = exp(-50*((x - 0.3)^2 + y^2))\nequation -laplace(u) = manufactured\nboundary u = exact\n"
SAMPLERS = OPTIONS["sampler"].choices
PAPER = {"preset": "paper", "width": 8, "depth": 2, "points": 300, "batch": 100, "epochs": 2, "stages": 3}


@functools.cache
def solved(text=PEAK, **chosen):
    return pdedsl.solve(pdedsl.parse(text), device="cpu", **chosen)


def by_gauss_newton(sampler):
    return solved(sampler=sampler, stages=3, width=6, points=512)


def near_the_peak(points):
    return float((points - torch.tensor([0.3, 0])).norm(dim=1).lt(0.3).double().mean())


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_each_solves_a_peak_by_gauss_newton(sampler):
    assert by_gauss_newton(sampler).errors["u"].relative_l2 < 1e-2


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.slow
def test_each_solves_a_peak_by_adam(sampler):
    solution = solved(
        PEAK.replace("50", "10"),
        sampler=sampler,
        optimizer="adam",
        width=10,
        depth=2,
        points=400,
        batch=200,
        epochs=200,
        stages=2,
    )
    assert solution.history[-1].steps >= 800
    assert solution.errors["u"].relative_l2 < 0.1


def test_they_put_their_points_as_they_say():
    first = {name: by_gauss_newton(name).stage_samples[1] for name in SAMPLERS}
    counts = {name: [stage.points for stage in by_gauss_newton(name).history[1:]] for name in SAMPLERS}
    assert max(near_the_peak(first[name]) for name in ("uniform", "sobol", "rar")) < 0.11  # the disc's share is 0.07
    assert near_the_peak(first["das-g"]) > 0.25
    assert near_the_peak(by_gauss_newton("das-r").samples) > 0.25
    assert counts["das-g"] == counts["rar"] == [512, 576, 640]
    assert counts["das-r"] == counts["uniform"] == counts["sobol"] == counts["rad"] == [512] * 3
    assert qmc.discrepancy((first["sobol"] + 1) / 2) < qmc.discrepancy((first["uniform"] + 1) / 2) / 10


def test_a_cold_start_has_no_flow_until_it_has_seen_a_residual(monkeypatch):
    ratios, pick = {}, ReplacingSampler.pick

    def noted(self, pool, count):
        if self.term.interior:
            ratios.setdefault(self.sizes.settings.sampler, []).append(float(pool.weights.max() / pool.weights.min()))
        return pick(self, pool, count)

    monkeypatch.setattr(ReplacingSampler, "pick", noted)
    for sampler in ("das-r", "das-cold"):
        solved.__wrapped__(sampler=sampler, stages=3, width=6, points=512)
    assert ratios["das-cold"][0] == pytest.approx(1)
    assert min(ratios["das-r"][0], ratios["das-cold"][-1]) > 2


def test_without_the_mixture_no_points_are_far_from_the_data():
    mixed, unmixed = (by_gauss_newton(name).stage_samples[1][:, 0] for name in ("das-r", "das-unmixed"))
    assert unmixed.lt(-0.5).sum() < 3
    assert mixed.lt(-0.5).sum() > 15


def test_rar_and_rad_follow_the_residual():
    """After so few steps the residual is still the source."""
    rar, rad = (solved(sampler=name, **PAPER).samples for name in ("rar", "rad"))
    assert near_the_peak(rar[:100]) < 0.2 < 0.6 < near_the_peak(rar[100:])
    assert 0.2 < near_the_peak(rad) < 0.7


def test_a_systematic_sample_has_the_size_asked_for_and_unbiased_weights():
    random = Random(0, torch.device("cpu"), torch.float64)
    appeal, values = random.uniform(300) ** 6, random.uniform(300)
    samples = [systematic_sample(appeal + 0.01, 100, random) for _ in range(400)]
    assert {len(chosen) for chosen, _ in samples} == {100}
    assert sum((values[chosen] / chance).sum() for chosen, chance in samples) / 400 == pytest.approx(
        float(values.sum()), rel=0.02
    )


def test_the_preset_is_a_plain_tanh_network_in_the_models_own_units():
    model = "domain x in [-1, 1]\nunknown u\nequation u_xx = 100\nboundary u = 7\n"
    solution = solved(model, preset="paper", epochs=1, stages=1, allow_failed=True)
    network, settings = solution.ansatz, solution.settings
    assert (settings.optimizer, settings.dtype) == ("adam", "float32")
    assert [tuple(layer.shape) for layer in network.layers.values()] == [(32, 2), *[(32, 33)] * 5, (1, 33)]
    assert (solution.history[1].steps, solution.history[1].points) == (4, 2000)
    point = torch.tensor([0.2])
    signal = (point - network.centre) / network.radius
    for name, layer in network.layers.items():
        signal = layer[:, :-1] @ signal + layer[:, -1]
        signal = signal if name == OUTPUT else signal.tanh()
    torch.testing.assert_close(solution(point), signal)


def test_published_sets_are_replaced_grown_or_kept():
    das_r, das_g, uniform = (solved(sampler=name, **PAPER).stage_samples[1:] for name in ("das-r", "das-g", "uniform"))
    assert [len(points) for points in das_r] == [300] * 3
    assert not das_r[1].equal(das_r[2])
    assert [len(points) for points in das_g] == [100, 200, 300]
    assert das_g[2][:200].equal(das_g[1])
    assert uniform[0].equal(uniform[2])


def test_the_published_flow_moves_to_the_residual_and_weights_undo_that(monkeypatch):
    picked, pick = [], published.PublishedReplacingSampler.pick

    def noted(self, pool, count):
        selection = pick(self, pool, count)
        picked.extend([selection] * self.term.interior)
        return selection

    monkeypatch.setattr(published, "_TUNING", replace(published._TUNING, rate=3e-3))
    monkeypatch.setattr(published.PublishedReplacingSampler, "pick", noted)
    solution = solved.__wrapped__(**PAPER | {"points": 2000, "batch": 500, "epochs": 15, "stages": 2})
    points, measure = picked[1].points.sites[:, 0], picked[1].measure
    assert solution.history[2].cross_entropy < -1
    assert near_the_peak(points) > 0.5
    assert measure[(points - torch.tensor([0.3, 0])).norm(dim=1) < 0.2].sum() == pytest.approx(math.pi * 0.01, rel=0.1)


def test_the_cutoff_falls_linearly_beyond_the_boundary():
    cube = torch.tensor([[0.5, 1.0], [0.5, 1 + MARGIN / 4], [-MARGIN / 2, 1 + MARGIN / 2], [0.5, 1 + 2 * MARGIN]])
    assert published.cutoff(cube.double()).tolist() == pytest.approx([1, 0.75, 0.25, 0], abs=1e-4)


def test_the_published_rule_stops_on_the_training_loss_from_the_second_stage_on():
    easy = SQUARE + "equation laplace(u) = 0\nboundary u = 0\n"
    loose, tight = (solved(easy, **PAPER | {"stages": 4}, tol=tol) for tol in (1, 1e-7))
    assert (len(loose.history), len(tight.history)) == (3, 5)


@pytest.mark.parametrize(("batch", "steps", "points"), [(None, 8, 2000), (3000, 1, 3000)])
def test_adam_splits_its_points_unless_the_batch_is_larger(batch, steps, points):
    last = solved(optimizer="adam", batch=batch, epochs=5, stages=1).history[-1]
    assert (last.steps, last.points) == (5 * steps, points)  # an epoch for each of the stage's five sets of points


def test_settings_of_adam_are_refused_without_it():
    with pytest.raises(pdedsl.InputError, match="settings of Adam"):
        solved(epochs=10)

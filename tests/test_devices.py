"""What can be checked about devices without a GPU."""

import pytest
import torch

import pdedsl
from pdedsl.devices import device_named


@pytest.mark.parametrize(
    ("model", "chosen"),
    [
        ("two_materials", {}),
        ("peak2d", {"sampler": "das-g", "dtype": "float32"}),
        ("fokker_planck", {"sampler": "sobol"}),
        ("infer_diffusivity", {"sampler": "rad", "optimizer": "adam", "epochs": 5}),
        ("heat_robin", {"preset": "paper", "epochs": 2, "points": 100}),
    ],
    ids=str,
)
def test_every_tensor_is_made_on_the_device_that_was_asked_for(model, chosen):
    problem = pdedsl.load(model)
    with torch.device("meta"):
        solution = pdedsl.solve(problem, device="cpu", stages=2, width=4, depth=2, **chosen)
    assert solution.network.blocks.vector.is_cpu


def test_cuda_is_refused_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(pdedsl.InputError, match="no CUDA device"):
        pdedsl.solve(pdedsl.load("beam_mm"), device="cuda")


def test_auto_passes_over_an_accelerator_without_double_precision(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert device_named("auto").type == "cpu"


def test_under_torchrun_each_rank_takes_its_own_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert device_named("auto") == torch.device("cuda", 3)

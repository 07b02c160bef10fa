"""What can be checked about devices without a GPU."""

import logging
from types import SimpleNamespace

import pytest
import torch

import pdedsl
from pdedsl.engine.runtime.devices import computing_on, device_named

# Compute capability and multiprocessors.
CARDS = {"P100": (6, 0, 56), "GTX 1650": (7, 5, 14), "RTX 4090": (8, 9, 128), "H100": (9, 0, 132), "5090": (12, 0, 170)}


@pytest.fixture
def machine(monkeypatch, caplog):
    """Pretends to have four cards of one kind, a torch built for some, and a number of cores."""
    caplog.set_level(logging.INFO, "pdedsl")

    def machine(name, builds="sm_75 sm_80 sm_86 sm_90", cores=8):
        card = SimpleNamespace(**dict(zip(("major", "minor", "multi_processor_count"), CARDS[name], strict=True)))
        answers = {"is_available": True, "device_count": 4, "current_device": 0, "get_arch_list": builds.split()}
        for function, answer in (answers | {"get_device_properties": card, "get_device_name": name}).items():
            monkeypatch.setattr(torch.cuda, function, lambda *arguments, answer=answer: answer)
        monkeypatch.setattr(torch, "get_num_threads", lambda: cores)

    return machine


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
        solution = pdedsl.solve(problem, device="cpu", stages=2, width=4, depth=2, **{"points": 64} | chosen)
    assert solution.ansatz.blocks.vector.is_cpu


@pytest.mark.parametrize("model", ["two_materials", "heat_robin"])
def test_patches_are_made_on_that_device_too(model):
    problem = pdedsl.load(model)
    with torch.device("meta"):
        solution = pdedsl.solve(problem, device="cpu", tol=1e-3)
    assert (solution.status, solution.ansatz.kind) == ("converged", "patches")
    assert all(tensor.is_cpu for tensor in solution.ansatz.tensors().values())


def test_cuda_is_refused_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(pdedsl.InputError, match="no CUDA device"):
        pdedsl.solve(pdedsl.load("beam_mm"), device="cuda")


def test_auto_passes_over_an_accelerator_without_double_precision(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert device_named("auto").type == "cpu"


@pytest.mark.parametrize(("rank", "index"), [("3", 3), ("5", 1), ("", 0), ("none", 0)])
def test_under_torchrun_each_rank_takes_its_own_card(machine, monkeypatch, rank, index):
    machine("H100")
    monkeypatch.setenv("LOCAL_RANK", rank)
    assert device_named("auto") == torch.device("cuda", index)


@pytest.mark.parametrize(
    ("card", "builds", "has_kernels"),
    [
        ("P100", "sm_75 sm_90 compute_90", False),
        ("RTX 4090", "sm_86", True),
        ("5090", "sm_80 sm_90", False),
        ("5090", "sm_90 compute_90", True),
        ("5090", "sm_90a compute_90a compute_100f sm_121", False),
        ("H100", "sm_90a", True),
        ("H100", "gfx90a gfx942", True),
    ],
)
def test_a_card_without_kernels_is_passed_over_or_refused(machine, caplog, card, builds, has_kernels):
    machine(card, builds)
    assert device_named("auto").type == ("cuda" if has_kernels else "cpu")
    if not has_kernels:
        assert f"no kernels for the {card}" in caplog.text
        with pytest.raises(pdedsl.InputError, match=f"no kernels for the {card}"):
            device_named("cuda")


@pytest.mark.parametrize(
    ("card", "cores", "name", "dtype", "told"),
    [
        ("GTX 1650", 8, "auto", "float64", "device cpu (the GTX 1650 is slower in float64; --device cuda takes it)"),
        ("GTX 1650", 8, "auto", "float32", "device cuda:0 (GTX 1650)"),
        ("GTX 1650", 8, "cuda", "float64", "device cuda:0 (GTX 1650)"),
        ("RTX 4090", 8, "auto", "float64", "device cuda:0 (RTX 4090)"),
        ("RTX 4090", 64, "auto", "float64", "device cpu (the RTX 4090 is slower in float64; --device cuda takes it)"),
        ("H100", 128, "auto", "float64", "device cuda:0 (H100)"),
        ("H100", 8, "cpu", "float64", "device cpu"),
    ],
)
def test_auto_takes_the_faster_device_and_says_which(machine, caplog, card, cores, name, dtype, told):
    machine(card, cores=cores)
    assert str(device_named(name, dtype)) == told.split()[1]
    assert caplog.messages == [told]


def test_a_solve_chooses_for_its_own_type_of_number(machine, caplog, monkeypatch):
    machine("GTX 1650")
    monkeypatch.setattr("pdedsl.solving.computing_on", lambda device, ranks: pytest.fail(str(device)))
    with pytest.raises(pytest.fail.Exception, match="cuda:0"):
        pdedsl.solve(pdedsl.load("beam_mm"), dtype="float32")


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (MemoryError(), pdedsl.InputError, "main memory"),
        (RuntimeError("std::bad_alloc"), pdedsl.InputError, "main memory"),
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"), pdedsl.InputError, "the GPU ran out"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), pdedsl.InputError, "the GPU ran out"),
        (RuntimeError("shapes differ"), RuntimeError, "shapes differ"),
    ],
)
def test_a_shortage_names_the_memory_that_ran_out(error, raised, message):
    with pytest.raises(raised, match=message), computing_on(torch.device("cpu")):
        raise error

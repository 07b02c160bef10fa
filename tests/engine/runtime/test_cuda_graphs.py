"""What CUDA graphs demand of the engine, checked on the CPU by a recorder that is as blind and as strict."""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import pdedsl
from pdedsl.engine.runtime import cuda_graphs, hardware

aten = torch.ops.aten
READS_BACK = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten._linalg_check_errors}


class Tape(TorchDispatchMode):
    """Notes each kernel with the very tensors that it reads and writes."""

    def __init__(self):
        super().__init__()
        self.kernels = []

    def __torch_dispatch__(self, kernel, types, arguments=(), keywords=None):
        assert kernel.overloadpacket not in READS_BACK, f"{kernel} would make the host wait"
        assert kernel.overloadpacket is not aten.lift_fresh or not arguments[0].ndim, "a copy from the host"
        assert kernel.overloadpacket is not aten.index or all(i is None or i.dtype != torch.bool for i in arguments[1])
        result = kernel(*arguments, **(keywords or {}))
        if not kernel.is_view:
            self.kernels.append((kernel, arguments, keywords or {}, result))
        return result

    def replay(self):
        for kernel, arguments, keywords, result in self.kernels:
            for old, new in zip(tree_leaves(result), tree_leaves(kernel(*arguments, **keywords)), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


def taped(function, arguments):
    function(*arguments)
    with Tape() as tape:
        result = function(*arguments)
    return tape.replay, result


@pytest.mark.parametrize(
    ("model", "chosen"),
    [
        ("two_materials", {"width": 4, "depth": 2}),
        ("periodic_strip", {"width": 4, "depth": 2, "sampler": "das-g"}),
        ("l_shape", {"optimizer": "adam", "epochs": 5, "points": 100, "batch": 40, "width": 4}),
        ("peak2d", {"preset": "paper", "epochs": 3, "points": 100, "batch": 40, "width": 4}),
    ],
    ids=str,
)
def test_replaying_gives_what_computing_does(model, chosen, monkeypatch):
    def weights():
        return pdedsl.solve(pdedsl.load(model), device="cpu", stages=2, tol=0, **chosen).ansatz.blocks.vector

    computed, recordings = weights(), []
    monkeypatch.setattr(hardware, "CPU", replace(hardware.CPU, replays=True))
    monkeypatch.setattr(cuda_graphs, "record", lambda *given: recordings.append(given) or taped(*given))
    assert weights().equal(computed)
    assert len(recordings) >= 2


def test_the_recorder_refuses_what_a_graph_would():
    with pytest.raises(AssertionError, match="host wait"):
        taped(lambda x: x * float(x.sum()), [torch.ones(2)])
    with pytest.raises(AssertionError, match="from the host"):
        taped(lambda x: x[[1, 0]], [torch.ones(2)])

"""The cores and memory that a solve counts on."""

from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
import torch

from pdedsl.engine.runtime import host
from pdedsl.engine.runtime.hardware import CPU, agreed_between, hardware_of

LIKE = torch.zeros(0)


@pytest.mark.parametrize(
    ("files", "memory", "cores"),
    [
        ({}, 64e9, 16),
        ({"memory.max": "max", "cpu.max": "max 100000"}, 64e9, 16),
        ({"memory.max": "2000000000", "cpu.max": "400000 100000"}, 2e9, 4),
        ({"memory/memory.limit_in_bytes": "9223372036854771712", "cpu/cpu.cfs_quota_us": "-1"}, 64e9, 16),
        ({"memory/memory.limit_in_bytes": "3000000000", "cpu/cpu.cfs_quota_us": "150000"}, 3e9, 1.5),
    ],
)
def test_a_containers_limits_are_honoured(files, memory, cores, tmp_path, monkeypatch):
    for name, text in (files | {"cpu/cpu.cfs_period_us": "100000"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(host, "_CGROUP", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64_000_004_096))
    monkeypatch.setattr(host.os, "sched_getaffinity", lambda process: range(16), raising=False)
    assert (host.main_memory.__wrapped__(), host.cores.__wrapped__()) == (memory, cores)


def test_only_threads_beyond_two_that_have_cores_change_the_sizes(monkeypatch):
    def counted_on(threads, cores):
        monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
        monkeypatch.setattr(host, "cores", lambda: cores)
        return hardware_of(LIKE)

    assert counted_on(1, 16) == counted_on(2, 16) == counted_on(16, 2) == CPU
    assert 1 == CPU.breadth < counted_on(8, 16).breadth < counted_on(16, 16).breadth


def test_ranks_count_on_the_weakest_and_share_a_machines_memory():
    large, small = replace(CPU, matrix_speed=4, memory=10e9), replace(CPU, matrix_speed=2, memory=8e9)
    with agreed_between(SimpleNamespace(gather=lambda own: [("a", large), ("a", large), ("b", small)])):
        assert hardware_of(LIKE) == replace(small, memory=5e9)
    assert hardware_of(LIKE) == CPU

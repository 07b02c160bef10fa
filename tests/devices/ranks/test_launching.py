"""Stray variables of a launcher, and the errors of an exchange, without a second process."""

import pytest
import torch

from pdedsl import InputError
from pdedsl.engine.runtime.ranks import ALONE, Ranks, launched_ranks

LAUNCH = {"WORLD_SIZE": "2", "RANK": "0", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1"}


def raising(error):
    def fail(*arguments):
        raise error

    return fail


@pytest.fixture
def launch(monkeypatch):
    monkeypatch.setattr(torch.distributed, "init_process_group", raising(RuntimeError("address already in use")))

    def launch(variables):
        for name in LAUNCH:
            monkeypatch.setenv(name, variables.get(name, ""))
        with launched_ranks() as ranks:
            return ranks

    return launch


@pytest.mark.parametrize("variables", [{"WORLD_SIZE": "8"}, {"WORLD_SIZE": "auto"}, {"WORLD_SIZE": "2", "RANK": "0"}])
def test_a_stray_world_size_is_named_and_passed_over(launch, caplog, variables):
    assert launch(variables) == ALONE
    assert "WORLD_SIZE is set without" in caplog.text


def test_an_empty_world_size_is_none(launch, caplog):
    assert (launch({}), caplog.text) == (ALONE, "")


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"RANK": "2"}, "below WORLD_SIZE"), ({"WORLD_SIZE": "two"}, "WORLD_SIZE=two"), ({}, "address already in use")],
)
def test_a_launch_that_cannot_be_joined_is_refused(launch, changes, message):
    with pytest.raises(InputError, match=f"{message}.*unset WORLD_SIZE"):
        launch(LAUNCH | changes)


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("Connection closed by peer [127.0.0.1]:4000", "another rank was lost"),
        ("NCCL error: remote process exited or there was a network error", "another rank was lost"),
        ("NCCL error: invalid usage\nDuplicate GPU detected", "failed .NCCL error: invalid usage Duplicate GPU"),
        ("Timed out waiting 1800000ms for recv", "failed .Timed out"),
        ("NCCL error: unhandled cuda error\nCuda failure 2 'out of memory'", "the GPU ran out of memory"),
    ],
)
def test_a_failed_exchange_gives_its_own_cause(monkeypatch, words, told):
    monkeypatch.setattr(torch.distributed, "all_reduce", raising(RuntimeError(words)))
    with pytest.raises((ConnectionError, InputError), match=told):
        Ranks(0, 2).sum(torch.zeros(1))

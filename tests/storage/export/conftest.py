import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
import torch

import pdedsl
from pdedsl.cli import main
from pdedsl.lowering import lower
from pdedsl.lowering.features import features_of
from pdedsl.testing import random_network

STORED = Path(__file__).parents[1] / "stored_runs/format2"


@pytest.fixture(scope="session")
def stored():
    """Opens a stored run by name."""
    return cache(lambda name: pdedsl.open_run(STORED / name, allow_failed=True))


@pytest.fixture(scope="session")
def untrained(stored):
    """From a model's text to a solution with random weights, which is all that moving values around needs."""

    def untrained(text, kind="quadratic"):
        problem = pdedsl.parse(text)
        system, samples = lower(problem).system, torch.zeros(1, len(problem.inputs))
        parts = {"features": features_of(problem), "ansatz": random_network(system, kind=kind), "samples": samples}
        return replace(stored("projection"), problem=problem, errors={}, **parts)

    return untrained


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command on a stored run, in an empty folder, and returns its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(command, name, *arguments):
        monkeypatch.setattr(sys, "argv", ["pdedsl", command, str(STORED / name), *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run

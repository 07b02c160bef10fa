"""Two ranks on loopback, started by torchrun as a user would."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import pdedsl

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
TORCHRUN += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
LOOPBACK = os.environ | {"OMP_NUM_THREADS": "1"} | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def found(request, tmp_path_factory):
    target = tmp_path_factory.mktemp("ranks") / "results.pt"
    subprocess.run([*TORCHRUN, Path(__file__).with_name("worker.py"), target, request.param], env=LOOPBACK, check=True)
    return torch.load(target, map_location="cpu")


def test_a_shared_step_equals_that_of_one_process(found):
    for (before, after), (start, end) in zip(found["shared"][0]["steps"], found["alone"]["steps"], strict=True):
        assert before.equal(start)
        assert 0 < (after - end).norm() < 1e-9 * (end - start).norm()


def test_adam_and_the_published_flow_follow_the_same_path(found):
    for shared, alone in zip(found["shared"][0]["adam"], found["alone"]["adam"], strict=True):
        torch.testing.assert_close(shared, alone, rtol=0, atol=1e-8)


def test_a_solve_is_as_accurate_and_every_rank_ends_with_the_same_network(found):
    (weights, error, estimate), (others, *_) = (rank["peak"] for rank in found["shared"])
    assert weights.equal(others)
    assert error < min(1e-5, 10 * found["alone"]["peak"][1])
    assert error / 4 < estimate < 4 * error


def test_ranks_that_disagree_on_the_job_are_refused(found):
    assert all("same model, settings" in rank["refusal"] for rank in found["shared"])


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the ranks through /proc")
@pytest.mark.slow
def test_a_killed_rank_ends_the_job_and_the_run_resumes(tmp_path):
    solve = [*TORCHRUN, "-m", "pdedsl", "solve", "heat_robin", "--device", "cpu", "--out", tmp_path / "run", "--json"]
    with subprocess.Popen([*solve, "--width", "6"], env=LOOPBACK, stderr=subprocess.PIPE, text=True) as job:
        next(line for line in job.stderr if line.startswith("stage   1"))
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(int(ranks[1]), signal.SIGKILL)
        told = job.communicate(timeout=120)[1]
    assert job.returncode
    assert "another rank was lost" in told
    assert not (tmp_path / "run/run.json").exists()

    resumed = subprocess.run(
        [*solve, "--resume", "--stages", "4"], env=LOOPBACK, capture_output=True, text=True, check=True
    )
    assert json.loads(resumed.stdout)["status"] == "budget"
    assert "stage   1" not in resumed.stderr
    assert [stage.index for stage in pdedsl.open_run(tmp_path / "run").history][:5] == [0, 1, 2, 3, 4]

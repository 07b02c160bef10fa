"""The examples of docs/results.md, run as written, but for the solve."""

import re
import shlex
from pathlib import Path

import torch

PAGE = Path(__file__).parents[3] / "docs/results.md"


def test_the_examples_work(run, untrained):
    (_, solve), *blocks = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    bump = untrained("domain x in [-1, 1]^3\nunknown u\nequation laplace(u) = 1\nboundary u = 0\n")
    bump.save(solve.split()[-1])
    for language, text in blocks:
        if language == "csv":
            Path("probes.csv").write_text(text)
        elif language == "python":
            with torch.random.fork_rng():
                exec(text, {})
        else:
            for _, command, folder, *arguments in map(shlex.split, text.splitlines()):
                assert run(command, Path(folder).resolve(), *arguments)[0] == 0, arguments

"""The processes that share a job. Each runs the same code on the same random numbers, and takes a share of the points."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor


@dataclass(frozen=True)
class Ranks:
    """This process is number `index` of `count`. Every rank must call each collective method, in the same order."""

    index: int = 0
    count: int = 1

    @staticmethod
    def of_process_group() -> "Ranks":
        return Ranks(distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        return self.index == 0

    def share(self, length: int) -> slice:
        """This rank's part of that many things. It may be empty."""
        return slice(length * self.index // self.count, length * (self.index + 1) // self.count)

    def sum(self, tensor: Tensor) -> Tensor:
        """In place."""
        if self.count > 1:
            distributed.all_reduce(tensor)
        return tensor

    def leading(self, tensor: Tensor) -> Tensor:
        """The first rank's, in place, so that rounding that differs between machines cannot drive the ranks apart."""
        if self.count > 1:
            distributed.broadcast(tensor, 0)
        return tensor

    def gather(self, value: Any) -> list[Any]:
        """Each rank's value, in order."""
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values


ALONE = Ranks()


@contextmanager
def launched_ranks() -> Iterator[Ranks]:
    """Joins the other processes that torchrun started, if any."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield ALONE
        return
    distributed.init_process_group("gloo")
    try:
        yield Ranks.of_process_group()
    finally:
        distributed.destroy_process_group()

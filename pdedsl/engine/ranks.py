"""The processes that share a job. Each runs the same code on the same random numbers, with its share of the points."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from pdedsl.errors import InputError

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Ranks:
    """This process is number `index` of `count`. Every rank must call each collective method, in the same order."""

    index: int = 0
    count: int = 1

    @staticmethod
    def of_process_group() -> "Ranks":
        if not distributed.is_initialized():
            raise InputError("a distributed solve needs torch.distributed.init_process_group to be called first")
        if "cpu:" not in distributed.get_backend_config():
            raise InputError('the process group must also serve the CPU; give it the backend "cpu:gloo,cuda:nccl"')
        return Ranks(distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        return self.index == 0

    def share(self, length: int) -> slice:
        """This rank's part of that many things. It may be empty."""
        return slice(length * self.index // self.count, length * (self.index + 1) // self.count)

    def sum(self, tensor: Tensor) -> Tensor:
        """In place."""
        self._exchange(distributed.all_reduce, tensor)
        return tensor

    def any(self, flags: list[bool]) -> list[bool]:
        return flags if self.count == 1 else self.sum(torch.tensor(flags, device="cpu").int()).bool().tolist()

    def leading(self, tensor: Tensor) -> Tensor:
        """The first rank's, so that rounding that differs between machines cannot drive the ranks apart."""
        if self.count > 1:
            tensor = tensor.clone(memory_format=torch.contiguous_format)
        self._exchange(distributed.broadcast, tensor, 0)
        return tensor

    def gather(self, value: Any) -> list[Any]:
        """Each rank's value, in order."""
        values = [value] * self.count
        self._exchange(distributed.all_gather_object, values, value)
        return values

    def led(self, action: Callable[[], _Result]) -> _Result:
        """Done by the first rank alone. Every rank gets its result, or its refusal."""
        result, refusal = None, None
        try:
            result = action() if self.leads else None
        except (InputError, OSError) as error:
            refusal = error
        result, refusal = self.gather((result, refusal))[0]
        if refusal:
            raise refusal
        return result

    def _exchange(self, collective: Callable[..., Any], *arguments: Any) -> None:
        if self.count == 1:
            return
        try:
            collective(*arguments)
        except RuntimeError as error:
            raise ConnectionError(errno.ECONNRESET, "another rank was lost; --resume continues the run") from error


ALONE = Ranks()


def local_card() -> int:
    """The CUDA device of this process. Under torchrun, ranks on one machine take its cards in turn."""
    rank = os.environ.get("LOCAL_RANK")
    return torch.cuda.current_device() if rank is None else int(rank) % torch.cuda.device_count()


@contextmanager
def launched_ranks() -> Iterator[Ranks]:
    """Joins the other processes that torchrun started, if any."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield ALONE
        return
    # NCCL refuses two ranks on one card.
    a_card_each = torch.cuda.device_count() >= int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if a_card_each and distributed.is_nccl_available() else "gloo")
    try:
        yield Ranks.of_process_group()
    finally:
        distributed.destroy_process_group()

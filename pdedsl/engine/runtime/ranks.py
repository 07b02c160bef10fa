"""The processes that share a job. Each runs the same code on the same random numbers, with its share of the points."""

import errno
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from pdedsl.errors import InputError
from pdedsl.support.shortage import shortage_reported

_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)

_LAUNCH = ("WORLD_SIZE", "RANK", "MASTER_ADDR", "MASTER_PORT")
_SIGNS_OF_LOSS = re.compile(r"(closed|reset) by (remote )?peer|Broken pipe|remote process exited")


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
            with shortage_reported():
                collective(*arguments)
        except RuntimeError as error:
            is_lost = _SIGNS_OF_LOSS.search(str(error))
            cause = "another rank was lost" if is_lost else f"an exchange between the ranks failed ({_words_of(error)})"
            raise ConnectionError(errno.ECONNRESET, f"{cause}; --resume continues the run") from error


ALONE = Ranks()


def local_card() -> int:
    """The CUDA device of this process. Under torchrun, ranks on one machine take its cards in turn."""
    rank = _number_in("LOCAL_RANK")
    return torch.cuda.current_device() if rank is None else rank % torch.cuda.device_count()


@contextmanager
def launched_ranks() -> Iterator[Ranks]:
    """Joins the other processes that torchrun started, if any."""
    if not _is_launched():
        yield ALONE
        return
    _join()
    try:
        yield Ranks.of_process_group()
    finally:
        distributed.destroy_process_group()


def _is_launched() -> bool:
    """A cluster's shell or container may set WORLD_SIZE for programs that no launcher started."""
    if os.environ.get("WORLD_SIZE", "") in ("", "0", "1"):
        return False
    if missing := [name for name in _LAUNCH if not os.environ.get(name)]:
        _log.warning("WORLD_SIZE is set without %s, so this process works alone", ", ".join(missing))
    return not missing


def _join() -> None:
    launch = ", ".join(f"{name}={os.environ[name]}" for name in _LAUNCH)
    advice = "unset WORLD_SIZE to work alone"
    index, count = _number_in("RANK"), _number_in("WORLD_SIZE")
    if index is None or count is None or index >= count:
        raise InputError(f"RANK must be a whole number below WORLD_SIZE, but there is {launch}; {advice}")
    if not distributed.is_torchelastic_launched():  # nothing shows that the others will ever come
        _log.info("waiting for the other ranks of %s; %s", launch, advice)
    # NCCL refuses two ranks on one card.
    a_card_each = torch.cuda.device_count() >= (_number_in("LOCAL_WORLD_SIZE") or 1)
    backend = "cpu:gloo,cuda:nccl" if a_card_each and distributed.is_nccl_available() else "gloo"
    try:
        distributed.init_process_group(backend)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"cannot join the other ranks of {launch} ({_words_of(error)}); {advice}") from error


def _number_in(variable: str) -> int | None:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isdecimal() else None


def _words_of(error: Exception) -> str:
    """On one line, and without the C++ stack that torch may append."""
    return " ".join(str(error).partition("Exception raised from")[0].split())

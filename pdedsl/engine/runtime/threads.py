"""Small operations lose by threads, and many times over when another program has one of the cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_spared: ContextVar[int] = ContextVar("spared", default=0)


@contextmanager
def sparing_threads() -> Iterator[None]:
    """Within it, torch has one thread but where `all_threads` or `side_by_side` asks for more."""
    token = _spared.set(count := torch.get_num_threads())
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(count)
        _spared.reset(token)


@contextmanager
def all_threads(is_worth_it: bool) -> Iterator[None]:
    if is_raised := is_worth_it and _spared.get() > 1:
        torch.set_num_threads(_spared.get())
    try:
        yield
    finally:
        if is_raised:
            torch.set_num_threads(1)


def side_by_side(function: Callable[[_Item], _Result], items: Iterable[_Item], is_worth_it: bool) -> list[_Result]:
    """A batch of small factorisations runs on one core, so several batches are given a thread each."""
    if not is_worth_it or _spared.get() < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(_spared.get()) as pool:
        return list(pool.map(function, items))

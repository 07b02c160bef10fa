"""Chooses the device of a solve, and sets torch up for it without leaving a trace."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from pdedsl.engine.ranks import local_card
from pdedsl.errors import InputError


def device_named(name: str) -> torch.device:
    """`auto` takes no other accelerator than CUDA, since every CUDA card has float64 and Apple's do not."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("the device is set to cuda, but torch finds no CUDA device; use cpu or auto")
    return torch.device("cuda", local_card()) if name != "cpu" and torch.cuda.is_available() else torch.device("cpu")


def description(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


@contextmanager
def computing_on(device: torch.device) -> Iterator[None]:
    with ExitStack() as stack, torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            # TF32 keeps three digits.
            products = torch.backends.cuda.matmul
            stack.callback(setattr, products, "fp32_precision", products.fp32_precision)
            products.fp32_precision = "ieee"
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"the {description(device)} ran out of memory; free some, or lower the width or the points"
            ) from error

"""Chooses the device of a solve, and sets torch up for it without leaving a trace."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from pdedsl.engine.runtime.hardware import agreed_between, has_kernels_for, outruns_cpu
from pdedsl.engine.runtime.ranks import ALONE, Ranks, local_card
from pdedsl.errors import InputError
from pdedsl.support.shortage import shortage_reported

_log = logging.getLogger(__name__)


def device_named(name: str, dtype: str = "float64") -> torch.device:
    """`auto` takes no other accelerator than CUDA, since every CUDA card has float64 and Apple's do not."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("the device is set to cuda, but torch finds no CUDA device; use cpu or auto")
    if name == "cpu" or not torch.cuda.is_available():
        return _announced(torch.device("cpu"))
    card = torch.device("cuda", local_card())
    if not has_kernels_for(card):
        lack = f"torch {torch.__version__} has no kernels for the {description(card)}"
        if name == "cuda":
            raise InputError(f"the device is set to cuda, but {lack}; install a build that has, or use cpu or auto")
        return _announced(torch.device("cpu"), lack)
    if name == "auto" and not outruns_cpu(card, getattr(torch, dtype)):
        return _announced(torch.device("cpu"), f"the {description(card)} is slower in {dtype}; --device cuda takes it")
    return _announced(card, description(card))


def _announced(device: torch.device, remark: str = "") -> torch.device:
    _log.info("device %s%s", device, remark and f" ({remark})")
    return device


def description(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


@contextmanager
def computing_on(device: torch.device, ranks: Ranks = ALONE) -> Iterator[None]:
    with ExitStack() as stack, torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
        stack.enter_context(agreed_between(ranks))
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            # TF32 keeps three digits.
            products = torch.backends.cuda.matmul
            stack.callback(setattr, products, "fp32_precision", products.fp32_precision)
            products.fp32_precision = "ieee"
        with shortage_reported("free some, or solve anew with a lower width or fewer points"):
            yield

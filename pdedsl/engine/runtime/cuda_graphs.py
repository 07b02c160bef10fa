"""CUDA graphs. A pass through a small network is hundreds of tiny kernels, which take longer to launch than to run."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from pdedsl.engine.runtime.hardware import hardware_of


class Replayed:
    """A function that is recorded at its first call and replayed afterwards, on devices that can.

    It must not read a value back or copy one from the host. A tensor that it holds must only be changed in place.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._held: list[Tensor] = []

    def __call__(self, *arguments: Tensor) -> Tensor:
        if not hardware_of(arguments[0]).replays:
            return self._function(*arguments)
        if [held.shape for held in self._held] == [argument.shape for argument in arguments]:
            for held, argument in zip(self._held, arguments, strict=True):
                held.copy_(argument)
        else:
            copies = [argument.clone() for argument in arguments]
            self._replay, self._result = record(self._function, copies)
            self._held = copies
        self._replay()
        return self._result.clone()


def record(function: Callable[..., Tensor], arguments: Sequence[Tensor]) -> tuple[Callable[[], None], Tensor]:
    """The replay, and the tensor that it fills. `torch.cuda.graph` would empty the allocator's cache every time."""
    device = arguments[0].device
    # What discarded graphs held is not reused by later ones, and cannot be reclaimed while one is being recorded.
    if torch.cuda.memory_reserved(device) > hardware_of(arguments[0]).memory / 2:
        torch.cuda.empty_cache()
    graph, stream = torch.cuda.CUDAGraph(), _recording_stream(device)
    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(stream):
        function(*arguments)  # libraries load their kernels and workspaces at first use, which cannot be recorded
        graph.capture_begin(capture_error_mode="relaxed")
        try:
            result = function(*arguments)
        finally:
            graph.capture_end()
    torch.cuda.current_stream(device).wait_stream(stream)
    return graph.replay, result


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)

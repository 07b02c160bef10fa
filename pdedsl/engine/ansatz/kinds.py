"""From a stored description back to the trial function."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.ansatz.protocol import Ansatz


def restored_ansatz(architecture: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Ansatz:
    return Network.restored(architecture, tensors)

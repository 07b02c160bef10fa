"""Records to JSON and tensors, and back. Types come from the annotations here, and never from what is stored."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import torch
from cattrs import Converter
from torch import Tensor

from pdedsl.engine.runtime.ranks import Ranks

_Record = TypeVar("_Record")

_CONVERTER = Converter(detailed_validation=False)
_CONVERTER.register_structure_hook(Tensor, lambda tensor, _: tensor.detach())
_CONVERTER.register_structure_hook(torch.Size, lambda lengths, _: torch.Size(lengths))


class Stored(NamedTuple):
    text: str  # JSON, with {"$tensor": name} in the place of each tensor
    tensors: Mapping[str, Tensor]  # on the CPU


def stored(record: object) -> Stored:
    tensors: dict[str, Tensor] = {}

    def put(tensor: Tensor) -> dict[str, str]:
        tensors[name := str(len(tensors))] = tensor.to("cpu", copy=True).contiguous()
        return {"$tensor": name}

    return Stored(json.dumps(_CONVERTER.unstructure(record), default=put), tensors)


def restored(kind: type[_Record], source: Stored, device: torch.device) -> _Record:
    def get(entries: dict[str, Any]) -> Any:
        is_tensor = entries.keys() == {"$tensor"} and entries["$tensor"] in source.tensors
        return source.tensors[entries["$tensor"]].to(device, copy=True) if is_tensor else entries

    return _CONVERTER.structure(json.loads(source.text, object_hook=get), kind)


def as_the_leader_has(record: _Record, ranks: Ranks, device: torch.device) -> _Record:
    return restored(type(record), ranks.led(lambda: stored(record)), device) if ranks.count > 1 else record

"""From what format 2 stored to the plain data of format 3."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

import safetensors.torch
from torch import Tensor

from pdedsl.problem import Problem
from pdedsl.storage.features import as_data
from pdedsl.storage.format2.features import features_of

FORMAT = 2


def upgraded(record: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
    """Format 2 did not store the network's features, but derived them from the model."""
    return {**record, "format": 3, "features": as_data(features_of(problem), problem)}


def rescued(
    metadata: Mapping[str, str], tensors: dict[str, Tensor], problem: Problem
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """From the checkpoint of a killed run, the record and the weights of its best network, without a summary."""
    if hashlib.sha256(metadata["record"].encode() + safetensors.torch.save(tensors)).hexdigest() != metadata["sha256"]:
        raise ValueError("it has changed since it was written")
    stored = json.loads(metadata["record"], object_hook=lambda each: tensors.get(each.get("$tensor", ""), each))
    bests = (entrant["best"] for entrant in stored["state"]["entrants"])
    best = min(bests, key=lambda each: math.inf if math.isnan(residual := each["judgement"]["residual"]) else residual)
    network = best["network"]
    shapes = network["blocks"]["shapes"]
    parts = network["blocks"]["vector"].split([math.prod(shape) for shape in shapes.values()])
    weights = {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}
    weights |= {name: network[name] for name in ("centre", "radius", "offset", "scale", "forms")}
    weights |= {"samples": best["samples"]} | {f"samples{i}": each for i, each in enumerate(stored["stage_samples"])}
    record = {name: stored[name] for name in ("model_sha256", "overrides", "settings", "history")}
    record["architecture"] = {"layers": list(shapes)} | {name: network[name] for name in ("first_activation", "skips")}
    return upgraded(record, problem), weights

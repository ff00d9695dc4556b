"""Tell whether a component is the one that made a run folder's results.

The hash covers what can be seen of a component: its plug-in file and its tensors. The probe, a few
numbers that summarise its answers to fixed inputs, covers what cannot: a module that the file
imports, a global, a constant read from somewhere else.
"""

import hashlib
import json
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..files import sha256
from .specs import Component


def _tensors(root: Any, apart_from: Any) -> Iterator[Tensor]:
    """Yield the tensors and arrays that `root` holds, however deeply, in a repeatable order."""
    pending, seen = [root], {id(apart_from)}
    while pending:
        item = pending.pop()
        if id(item) in seen or isinstance(item, ModuleType | type):
            continue
        seen.add(id(item))
        if isinstance(item, Tensor):
            yield item.detach().to_dense()
        elif isinstance(item, np.ndarray):
            yield torch.tensor(list(item.shape))
            yield torch.from_numpy(np.frombuffer(bytearray(b"" if item.dtype.hasobject else item.tobytes()), np.uint8))
        elif isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, list | tuple):
            pending += item
        elif isinstance(item, MethodType):
            pending.append(item.__self__)
        elif not isinstance(item, FunctionType):
            pending += getattr(item, "__dict__", {}).values()


def content_hash(component: Component[Any], apart_from: Any = None) -> str:
    """Hash the plug-in file and the tensors, or the component's own `fingerprint` string in their place."""
    declared = getattr(component.object, "fingerprint", None)
    if isinstance(declared, str):
        return hashlib.sha256(declared.encode()).hexdigest()
    digest = hashlib.sha256(component.source.read_bytes() if component.source else b"")
    for tensor in _tensors(component.object, apart_from):
        digest.update(f"{tensor.dtype}{tuple(tensor.shape)}".encode())
        digest.update(
            tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().tobytes() if tensor.numel() else b""
        )
    return digest.hexdigest()


def summarise(answers: Any) -> list[float]:
    """Project an array of any size on eight fixed waves."""
    values = np.nan_to_num(torch.as_tensor(answers).cpu().double().numpy().ravel(), posinf=0, neginf=0)
    values = values[:: len(values) // 2**16 | 1]
    return (np.cos(np.outer(np.arange(1, 9), np.arange(1, len(values) + 1) ** 1.5)) @ values).tolist()


def identity_record(component: Component[Any], answers: Any, digest: str) -> dict[str, Any]:
    """What `run.json` says of a component."""
    record: dict[str, Any] = {
        "name": component.name,
        "spec": component.spec,
        "hash": digest,
        "probe": summarise(answers),
    }
    if component.source:  # Two factories of one file have one hash.
        record["factory"] = component.name
    if files := getattr(component.object, "weight_files", ()):
        record["weight_files"] = {file.place: sha256(file.fetch()) for file in files}
    optional = {
        "resize": "resize_description",
        "distance": "distance_name",
        "taught_by": "taught_by",
        "provenance": "provenance",
    }
    for key, member in optional.items():
        if value := getattr(component.object, member, None):
            record[key] = json.loads(json.dumps(value, default=str))
    return record

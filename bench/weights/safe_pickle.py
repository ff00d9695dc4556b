"""Read plain pickles of arrays, such as NVIDIA's networks, without running or importing anything that they name."""

import io
import pickle
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

RECORDS = ("dnnlib.", "torch.nn.modules.", "torch.Tensor")
"""Objects whose class starts so are read as dicts of their attributes."""


class Record(dict[str, Any]):
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state)


class _Dtype:
    """NumPy's own `__setstate__` trusts its argument, so only the name and the byte order are taken."""

    def __init__(self, name: str, *_: Any) -> None:
        self.dtype = np.dtype(name)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: Any) -> None:
        self.array = np.zeros(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, data = state
        self.array = _from_buffer(data, dtype, shape, "F" if fortran else "C")


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any, axes: Any = None) -> np.ndarray:
    flat = np.frombuffer(data, dtype.dtype)
    return flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "builtins.set": set,
    "_codecs.encode": lambda text, _: text.encode("latin-1"),  # Bytes in protocol 2.
    "collections.OrderedDict": OrderedDict,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, data: _from_buffer(data, dtype, (), "C").item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "torch.storage._load_from_bytes": lambda data: torch.load(io.BytesIO(data), "cpu", weights_only=True),
    "torch._utils._rebuild_tensor_v2": lambda *parts: torch._utils._rebuild_tensor(*parts[:4]),
    "torch._tensor._rebuild_from_type_v2": lambda rebuild, _, arguments, __: rebuild(*arguments),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    # NVIDIA's version executes the source text that comes with the state.
    "torch_utils.persistence._reconstruct_persistent_obj": lambda meta: Record(meta["state"]),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        full = f"{module}.{name}".replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
        if full.startswith(RECORDS):
            return type(name, (Record,), {})
        if full not in FUNCTIONS:
            raise pickle.UnpicklingError(f"Unsupported global: {full}")
        return lambda *arguments: FUNCTIONS[full](*arguments)  # A wrapper, since a pickle can set attributes.


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.array if isinstance(value, _Array) else value


def load(path: Path) -> Any:
    """Return dicts, lists, arrays, tensors and plain values."""
    with path.open("rb") as file:
        return _plain(_Unpickler(file).load())

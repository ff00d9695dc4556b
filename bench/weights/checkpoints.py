"""Open other people's weight files. No code in a file is ever run, and no tensor is passed over unnoticed."""

import pickle
import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ..errors import InputError, describe
from . import safe_pickle

State = dict[str, Tensor]

_REBUILD_ARRAY, _REBUILD_NUMBER = np.zeros(1).__reduce__()[0], np.float64(0).__reduce__()[0]
HARMLESS: list[Any] = [
    Namespace,  # Training scripts store their arguments.
    *(np.ndarray, np.dtype, _REBUILD_ARRAY, _REBUILD_NUMBER),
    *((_REBUILD_ARRAY, "numpy.core.multiarray._reconstruct"), (_REBUILD_NUMBER, "numpy.core.multiarray.scalar")),
    *(type(np.dtype(code)) for code in "efdil"),
]


def _is_torch_file(path: Path) -> bool:
    """Hopenet's `.pkl` comes from `torch.save`, NVIDIA's from `pickle.dump`. torch starts with a zip or a number."""
    with path.open("rb") as file:
        start = file.read(32)
    return start.startswith(b"PK") or torch.serialization.MAGIC_NUMBER.to_bytes(10, "little") in start


def load(path: Path) -> Any:
    """Read a file of `torch.save`, `pickle.dump` or safetensors onto the CPU."""
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        if not _is_torch_file(path):
            return safe_pickle.load(path)
        with torch.serialization.safe_globals(HARMLESS):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # What a damaged file raises depends on where the damage is.
        named = re.search(r"(?i)unsupported global:? (?:global )?(\S+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and named:
            raise InputError(
                f"{path} holds Python objects ({named[1]}) that only running its code could load. "
                "Save its tensors alone, with torch.save."
            ) from error
        if "Unsupported operand" in str(error) and _is_torch_file(path):
            raise InputError(
                f"{path} was saved with a pickle_protocol that torch cannot read safely. "
                "Save it again with torch.save's default."
            ) from error
        raise InputError(
            f"Cannot read {path}: it is truncated or damaged, or is a web page in place of the file "
            f"({describe(error).partition('. ')[0]}). Copy or download it again."
        ) from error


def unwrap(stored: Any, *wrappers: str) -> Any:
    """Go down through whichever of the keys `wrappers` are there, and drop the prefix that DataParallel adds."""
    for key in wrappers:
        if isinstance(stored, Mapping) and isinstance(stored.get(key), Mapping):
            stored = stored[key]
    if isinstance(stored, Mapping):
        return {str(key).removeprefix("module."): value for key, value in stored.items()}
    return stored


@contextmanager
def reading_as(what: str, path: Path) -> Iterator[None]:
    """Turn a missing, surplus or misshapen tensor into a message that names the file."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, RuntimeError, ValueError, TypeError, AttributeError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:400]
        raise InputError(
            f"{path} is not a whole checkpoint of {what}: {reason}. Check that it is the right file."
        ) from error


def fill(network: nn.Module, what: str, path: Path) -> None:
    """Load a network whose keys are those of the file, strictly, and freeze it."""
    with reading_as(what, path):
        # A plain dict has no version, so torch accepts it without `num_batches_tracked`.
        network.load_state_dict(unwrap(load(path), "state_dict"))
    network.eval().requires_grad_(False)


class Tensors:
    """A state dict from which a network takes its tensors one by one. `finish` refuses any that are left."""

    def __init__(self, state: Mapping[str, Tensor]) -> None:
        self.left = dict(state)

    def __contains__(self, key: str) -> bool:
        return key in self.left

    def take(self, key: str) -> Tensor:
        value = self.left.pop(key).detach().float()
        if not value.isfinite().all():
            raise ValueError(f"{key} holds NaN or infinite values")
        return value

    def count(self, pattern: str) -> int:
        """The number of keys that match a regular expression."""
        return sum(bool(re.fullmatch(pattern, key)) for key in self.left)

    def finish(self, unused: str = "") -> None:
        if surplus := [key for key in self.left if not re.fullmatch(unused, key)]:
            raise ValueError(f"it has {len(surplus)} unexpected tensor(s), such as '{surplus[0]}'")

"""The processes that `torchrun` starts for one command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from .errors import InputError, describe

T = TypeVar("T")


def find_device(name: str | None) -> torch.device:
    """The named device, or the best one. Under `torchrun`, `cuda` is this worker's own GPU."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.ones(1, device=device).cpu()
    except Exception as error:
        reason = describe(error).partition(". ")[0]
        raise InputError(f"--device {name or 'cuda'} cannot be used ({reason}). Try --device cpu.") from error
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


@dataclass(frozen=True)
class Workers:
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Whether this worker is the one that prints and writes."""
        return self.rank == 0

    def share(self, value: T) -> T:
        """Return the leader's value."""
        box = [value]
        if self.count > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def mean(self, values: Tensor) -> Tensor:
        if self.count > 1:
            dist.all_reduce(values)
        return values / self.count


@contextmanager
def join_workers(device: torch.device) -> Iterator[Workers]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield Workers()
        return
    dist.init_process_group(dist.get_default_backend_for_device(device))
    try:
        yield Workers(dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()

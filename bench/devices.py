"""Choose a device, and set the process up to compute on it."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .errors import InputError, describe

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
KEPT_BYTES = 2**30


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel.

    A network frees and allocates its activations at every layer. By default each costs a page fault
    per 4 kB, which on a CPU can take longer than the convolutions.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, KEPT_BYTES)
        libc.mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)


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


@contextmanager
def full_precision() -> Iterator[None]:
    """No gradients, and no TF32: its rounding depends on the batch, and would pass for a commutativity error."""
    backends: tuple[Any, ...] = (torch.backends.cuda.matmul, torch.backends.cudnn)
    before = [backend.allow_tf32 for backend in backends]
    try:
        for backend in backends:
            backend.allow_tf32 = False
        with torch.no_grad():
            yield
    finally:
        for backend, allowed in zip(backends, before, strict=True):
            backend.allow_tf32 = allowed

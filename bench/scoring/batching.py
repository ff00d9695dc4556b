"""Take one worker's latents through the networks, in batches that fit its memory."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from .checked_calls import CheckedCalls, Output, Rows, to_host

T = TypeVar("T")

BATCH_SIZE = 16
LARGEST_BATCH = 256
MEMORY_SHARE = 0.6
BATCHES_PER_WAIT = 16
"""How many batches a GPU is given before the host waits for their results."""


def _out_of_memory(error: BaseException | None) -> bool:
    """torch raises a plain RuntimeError on a CPU and on Apple's GPUs."""
    if error is None:
        return False
    said = isinstance(error, RuntimeError) and any(
        words in str(error).lower() for words in ("out of memory", "can't allocate memory")
    )
    return said or isinstance(error, torch.OutOfMemoryError | MemoryError) or _out_of_memory(error.__cause__)


@dataclass
class Halving:
    """A batch size that is halved, for good, whenever memory runs out."""

    size: int

    def map(self, work: Callable[[slice], T], count: int) -> list[T]:
        results, done = [], 0
        while done < count:
            size = min(self.size, count - done)
            try:
                results.append(work(slice(done, done + size)))
                done += size
            except Exception as error:
                if size == 1 or not _out_of_memory(error):
                    raise
                self.size = size // 2
        return results


class Batches:
    def __init__(self, networks: CheckedCalls, size: int | None = None) -> None:
        """Without `size`, a CPU takes the generator's own, and a GPU as many images as fit."""
        self.networks, self.seconds = networks, 0.0
        self.batch = Halving(int(size or getattr(networks.generator.object, "batch_size", BATCH_SIZE)))
        self._unsized = size is None and networks.device.type == "cuda"

    @property
    def round_size(self) -> int:
        """How many images to make between two visits to the cache."""
        return self.batch.size * (1 if self.networks.device.type == "cpu" or self._unsized else BATCHES_PER_WAIT)

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds += time.perf_counter() - start

    @contextmanager
    def _sizing(self, count: int) -> Iterator[None]:
        """See what a first whole batch needs on a GPU, and take the largest power of two that fits."""
        device = self.networks.device
        torch.cuda.reset_peak_memory_stats(device)
        resting = torch.cuda.memory_allocated(device)
        yield
        each = max(torch.cuda.max_memory_allocated(device) - resting, 1) / min(count, self.batch.size)
        free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - resting
        fitting = min(max(int(MEMORY_SHARE * free / each), 1), LARGEST_BATCH)
        self.batch.size, self._unsized = 2 ** (fitting.bit_length() - 1), False

    def measure(self, latents: Tensor, outputs: Sequence[Output], precision: str = "float32") -> Rows:
        """Render each latent once, and read all `outputs` off it. The host waits for the device only at the end."""
        networks, side = self.networks, self.networks.side_for(outputs)

        def work(rows: slice) -> dict[Output, Tensor]:
            with nullcontext() if precision == "float32" else torch.autocast(networks.device.type, torch.bfloat16):
                images = networks.render(latents[rows], side)
                return networks.read_on_device(outputs, images.float() if images.dtype == torch.bfloat16 else images)

        sizing = self._unsized and len(latents) >= min(self.batch.size, 4)
        with self.timed(), self._sizing(len(latents)) if sizing else nullcontext():
            parts = self.batch.map(work, len(latents))
            return {output: to_host(output, torch.cat([part[output] for part in parts])) for output in outputs}

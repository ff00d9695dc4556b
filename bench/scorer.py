"""The one component that turns latents into scores. It alone knows about batches, caching and progress.

A request is a grid: chains of edits by latents. Every cell is independent of the others and is stored
under the content of its edited latent. So any part of a grid can be asked for again at no cost, and
the batches of one grid can be worked in any order.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .cache import ScoreCache
from .contracts import Editor
from .networks import DTYPES, SCORES, Networks, Output
from .specs import Component

EMBEDDING_COST = 3
"""Roughly the time of an image that is embedded, over one that is only scored. For the time left."""


class Edit(NamedTuple):
    direction: int
    amount: float


Chain = Sequence[Edit]
"""Edits applied one after another, each by its own call of `edit`. The empty chain edits nothing."""


@dataclass
class Scorer:
    networks: Networks
    cache: ScoreCache
    batch_size: int
    advance: Callable[[int], None]

    def measure(
        self, editor: Component[Editor], latents: Tensor, chains: Sequence[Chain], outputs: Sequence[Output]
    ) -> dict[Output, NDArray[np.floating]]:
        """Apply every chain to every latent, and read `outputs` off one render of each result.

        Args:
            editor: Makes the edits.
            latents: Shape (N, latent_dim).
            chains: C chains of equal length.
            outputs: What to read.

        Returns:
            For each output, shape (C, N, width).
        """
        indices = torch.tensor([[edit.direction for edit in chain] for chain in chains], dtype=torch.int64)
        amounts = torch.tensor([[edit.amount for edit in chain] for chain in chains], dtype=torch.float64)
        total = len(chains) * len(latents)
        results: dict[Output, NDArray[np.floating]] = {}
        for start in range(0, total, self.batch_size):
            cells = torch.arange(start, min(start + self.batch_size, total))
            chain, batch = cells // len(latents), latents[cells % len(latents)]
            for index, amount in zip(indices[chain].T, amounts[chain].T, strict=True):
                batch = self.networks.edit(editor, batch, index, amount)
            for output, rows in self._read(batch, outputs).items():
                if output not in results:
                    results[output] = np.empty((total, rows.shape[1]), rows.dtype)
                results[output][start : start + len(rows)] = rows
            self.advance(len(batch) * (1 if set(outputs) <= SCORES.keys() else EMBEDDING_COST))
        return {output: rows.reshape(len(chains), len(latents), -1) for output, rows in results.items()}

    def _read(self, latents: Tensor, outputs: Sequence[Output]) -> dict[Output, NDArray[np.floating]]:
        """Render only the latents of which something is still unknown, and each of them once."""
        keys = [hashlib.blake2b(row.tobytes(), digest_size=16).digest() for row in latents.cpu().double().numpy()]
        known = {output: self.cache.get(output, keys) for output in outputs}
        wanted = {key: row for row, key in enumerate(keys) if any(key not in values for values in known.values())}
        if wanted:
            images = self.networks.render(latents[list(wanted.values())])
            for output, values in known.items():
                if not wanted.keys() <= values.keys():
                    rows = zip(wanted, self.networks.read(output, images), strict=True)
                    fresh = {key: row.tobytes() for key, row in rows if key not in values}
                    self.cache.put(output, fresh)
                    values.update(fresh)
        return {
            output: np.stack([np.frombuffer(values[key], DTYPES[output]) for key in keys])
            for output, values in known.items()
        }

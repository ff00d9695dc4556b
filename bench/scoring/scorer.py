"""The one component that turns latents into scores. It alone knows about batches, caching, progress and workers.

A request is a list of cells, each a latent with a chain of edits. What is read off a cell's image is stored
under the content of its edited latent, so no latent is rendered twice, whichever method or command reaches it.
"""

import hashlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import lcm
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ..contracts import Editor
from ..loading.specs import Component
from ..metrics.edit_errors import UNIT_EDIT
from ..metrics.intervals import Array
from .batching import Halving
from .cache import ScoreCache
from .checked_calls import DTYPES, SCORES, CheckedCalls, Output, Rows
from .distributed import Renderers

EMBEDDING_COST = 2
"""Roughly the time of an image whose features are read, over one that is only scored. For the time left."""
EDITS = 128
"""Latents per call of `edit`. It is the same on every device, and so is the rounding of the edits."""
ROUNDING = 4
"""How many units in the last place an edit may be off."""
PICTURE_SIDE = 256


class Edit(NamedTuple):
    direction: int
    amount: float


def scaled(edit: Edit, strength: float) -> Edit:
    """Take the edit of t̃ = 0.1 to another t̃."""
    return edit._replace(amount=edit.amount * (strength / UNIT_EDIT))


Chain = Sequence[Edit]
"""Edits applied one after another, each by its own call of `edit`. The empty chain edits nothing."""


class Cells(NamedTuple):
    """M rows of a pool, and for each the L indices and amounts of its chain."""

    rows: Tensor
    indices: Tensor
    amounts: Tensor

    @classmethod
    def grid(cls, count: int, chains: Sequence[Chain]) -> "Cells":
        """Every chain, all of one length, on each of `count` latents, latent by latent."""
        indices = torch.tensor([[edit.direction for edit in chain] for chain in chains], dtype=torch.int64)
        amounts = torch.tensor([[edit.amount for edit in chain] for chain in chains], dtype=torch.float64)
        return cls(
            torch.arange(count).repeat_interleave(len(chains)), indices.repeat(count, 1), amounts.repeat(count, 1)
        )

    def part(self, rows: slice) -> "Cells":
        return Cells(*(column[rows] for column in self))


def _keys(latents: Tensor) -> list[bytes]:
    return [hashlib.blake2b(row.tobytes(), digest_size=16).digest() for row in latents.cpu().double().numpy()]


def _join_equal_pairs(edited: Tensor, scale: Tensor, edits: int) -> Tensor:
    """Where two neighbouring rows differ by no more than rounding, give both the first."""
    first, second = edited[0::2], edited[1::2]
    room = ROUNDING * edits * torch.finfo(edited.dtype).eps * (first.abs() + scale.to(edited))
    equal = ((first - second).abs() <= room).flatten(1).all(dim=1)
    return torch.stack([first, first.where(equal.reshape(-1, *[1] * (first.ndim - 1)), second)], dim=1).flatten(0, 1)


@dataclass
class Scorer:
    renderers: Renderers
    cache: ScoreCache
    advance: Callable[[int], None]
    precision: str = "float32"
    edits: Halving = field(default_factory=lambda: Halving(EDITS))

    @property
    def networks(self) -> CheckedCalls:
        return self.renderers.batches.networks

    def edited(self, editor: Component[Editor] | None, pool: Tensor, cells: Cells) -> Tensor:
        def work(rows: slice) -> Tensor:
            part = cells.part(rows)
            latents = pool[part.rows]
            for index, amount in zip(part.indices.T, part.amounts.T, strict=True):
                assert editor is not None
                latents = self.networks.edit(editor, latents, index, amount)
            return latents

        with self.renderers.batches.timed():
            parts = self.edits.map(work, len(cells.rows))
        if layers := max(part.shape[1] if part.ndim == 3 else 0 for part in parts):  # Only some edits may be by layer.
            parts = [part if part.ndim == 3 else part[:, None].expand(-1, layers, -1) for part in parts]
        return torch.cat(parts)

    def measure_cells(
        self,
        editor: Component[Editor] | None,
        pool: Tensor,
        cells: Cells,
        outputs: Sequence[Output],
        paired: bool = False,
    ) -> Rows:
        """Return (M, width) rows of each output, all read off one render of each cell.

        With `paired`, cells come in twos whose difference is the figure. They are then rendered in full
        precision, and as one image where their latents are equal but for rounding.
        """
        results: Rows = {}
        total, done, scale = len(cells.rows), 0, pool.abs().amax(dim=0)
        while done < total:
            unit = lcm(self.edits.size, 2)
            span = slice(done, done + -(-self.renderers.round_size // unit) * unit)
            latents = self.edited(editor, pool, cells.part(span))
            if paired and latents.dtype in (torch.float32, torch.float64):
                latents = _join_equal_pairs(latents, scale, cells.indices.shape[1])
            for output, rows in self._read(latents, outputs, "float32" if paired else self.precision).items():
                if output not in results:
                    results[output] = np.empty((total, rows.shape[1]), rows.dtype)
                results[output][span] = rows
            done += len(latents)
        return results

    def measure(
        self,
        editor: Component[Editor] | None,
        pool: Tensor,
        chains: Sequence[Chain],
        outputs: Sequence[Output],
        paired: bool = False,
    ) -> Rows:
        """Apply C chains of equal length to each of N latents. Return (C, N, width) rows of each output."""
        found = self.measure_cells(editor, pool, Cells.grid(len(pool), chains), outputs, paired)
        return {output: rows.reshape(len(pool), len(chains), -1).swapaxes(0, 1) for output, rows in found.items()}

    def _read(self, latents: Tensor, outputs: Sequence[Output], precision: str) -> Rows:
        """Render only the latents of which something is still unknown, and store each round as it comes."""
        keys = _keys(latents)
        names = {output: output if precision == "float32" else f"{output} in {precision}" for output in outputs}
        known = {output: self.cache.get(name, keys) for output, name in names.items()}
        wanted = [
            *{key: row for row, key in enumerate(keys) if not all(key in have for have in known.values())}.values()
        ]
        cost = EMBEDDING_COST if set(outputs) - {*SCORES, "identity"} else 1
        self.advance(cost * (len(keys) - len(wanted)))
        todo = latents[wanted]
        while wanted:
            size = self.renderers.round_size
            fresh, now = [keys[row] for row in wanted[:size]], todo[:size]
            wanted, todo = wanted[size:], todo[size:]
            missing = [output for output in outputs if not set(fresh) <= known[output].keys()]
            found = {
                output: {key: row.tobytes() for key, row in zip(fresh, rows, strict=True) if key not in known[output]}
                for output, rows in self.renderers.measure(now, missing, precision).items()
            }
            self.cache.put({names[output]: values for output, values in found.items()})
            for output, values in found.items():
                known[output].update(values)
            self.advance(cost * len(fresh))
        return {
            output: np.stack([np.frombuffer(values[key], DTYPES[output]) for key in keys])
            for output, values in known.items()
        }

    def coordinates(self, editor: Component[Any], pool: Tensor) -> Array:
        with self.renderers.batches.timed():
            parts = self.edits.map(lambda rows: self.networks.coordinates(editor, pool[rows]), len(pool))
        return torch.cat(parts).numpy()

    def pictures(self, editor: Component[Editor], latent: Tensor, chains: Sequence[Chain]) -> NDArray[np.uint8]:
        """Draw one (1, latent_dim) latent after each chain: (C, H, W, 3), of at most 256 px."""
        frames = []
        for chain in chains:
            edited = self.edited(editor, latent, Cells.grid(1, [chain]))
            (key,) = _keys(edited)
            if not (stored := self.cache.get("picture", [key]).get(key)):
                with self.renderers.batches.timed():
                    images = self.networks.render(edited, PICTURE_SIDE)
                np.save(file := io.BytesIO(), as_picture(images, PICTURE_SIDE))
                self.cache.put({"picture": {key: (stored := file.getvalue())}})
            frames.append(np.load(io.BytesIO(stored)))
            self.advance(1)
        return np.concatenate(frames)


def as_picture(images: Tensor, side: int | None = None) -> NDArray[np.uint8]:
    """From (B, C, H, W) in [-1, 1] to (B, H, W, 3) bytes, no larger than `side`. Other channels than RGB make grey."""
    images = images.float().cpu()
    if side and (longest := max(images.shape[2:])) > side:
        images = F.interpolate(images, [max(length * side // longest, 1) for length in images.shape[2:]], mode="area")
    images = images if images.shape[1] == 3 else images.mean(dim=1, keepdim=True).expand(-1, 3, -1, -1)
    return (images.nan_to_num() * 127.5 + 128).clamp(0, 255).byte().permute(0, 2, 3, 1).numpy()

"""Ask each component a few fixed questions before a run.

A component whose answer is random, or depends on the rest of its batch, would put its own noise into
the figures, so each probe repeats one question alone and refuses another answer. The answers also
tell a run folder whether the component has changed.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..contracts import Editor
from ..errors import EditorError, InputError
from ..loading.fingerprints import content_hash, identity_record
from ..loading.specs import Component
from .batching import BATCH_SIZE, Halving
from .checked_calls import CheckedCalls, Output

INDICES = 256
GREY_LEVEL = 2 / 255
TOLERANCE = 0.03
"""Of a step, a shift or an embedding. Room for half precision and adaptive solvers."""
REMEDY = "Fix any noise, treat each row by itself, and call eval() on layers with batch statistics or dropout."


def render(networks: CheckedCalls, latents: Tensor, batch_size: int) -> Tensor:
    images = torch.cat(Halving(batch_size).map(lambda rows: networks.render(latents[rows]), len(latents)))
    alone = networks.render(latents[-1:]).float()
    if (images[-1:] - alone).abs().mean() > GREY_LEVEL / 2 * alone.abs().mean().clamp_min(1):
        raise InputError(f"The generator '{networks.generator.spec}' made two different images of one latent. {REMEDY}")
    return images


def read(networks: CheckedCalls, output: Output, images: Tensor, batch_size: int) -> np.ndarray:
    """Return the images' embeddings, or their scores in steps."""
    reader = networks.readers[output]
    parts = Halving(batch_size).map(lambda rows: networks.read(output, images[rows]), len(images))
    rows = np.concatenate([*parts, networks.read(output, images[-1:])])
    if output == "scores":
        rows = rows / [reader.object.steps[name] for name in networks.attributes]
    size = 1 if output == "scores" else np.linalg.norm(np.nan_to_num(rows[-1]))
    if np.linalg.norm(np.nan_to_num(rows[-1] - rows[-2])) > TOLERANCE * size:
        raise InputError(f"'{reader.spec}' read different {output} off one image, in a batch and alone. {REMEDY}")
    return rows[:-1]


def _shifts(
    networks: CheckedCalls, editor: Component[Editor], pool: Tensor, indices: Sequence[int], batch_size: int
) -> Tensor:
    """Return the shifts of one edit along each index, with latents and amounts that vary within a batch."""
    rows = torch.arange(max(min(len(indices), INDICES), 4))
    latents, amounts = pool[rows % len(pool)], torch.tensor([1.5, -1.0, 0.5, -2.0])[rows % 4]
    index = torch.tensor([indices[row % len(indices)] for row in rows.tolist()])

    def shifts(batch: slice) -> Tensor:
        edited = networks.edit(editor, latents[batch], index[batch], amounts[batch]).cpu()
        return edited.reshape(len(edited), -1, pool.shape[1]) - latents[batch, None].cpu()

    try:
        together = [shift for part in Halving(batch_size).map(shifts, len(rows)) for shift in part]
        alone = [shifts(slice(row, row + 1))[0] for row in range(4)]
    except EditorError:
        return torch.zeros(1)  # The stage that meets the fault marks the method as failed.
    if any((a - b).norm() > TOLERANCE * b.norm() + 1e-3 for a, b in zip(together, alone, strict=False)):
        raise InputError(f"The method '{editor.spec}' edited one latent in two ways, in a batch and alone. {REMEDY}")
    return torch.stack([shift.mean(dim=0) for shift in together])


def editor_record(
    networks: CheckedCalls,
    editor: Component[Editor],
    pool: Tensor,
    given: Mapping[str, int],
    attributes: Sequence[str],
    batch_size: int = BATCH_SIZE,
) -> dict[str, Any]:
    """What `run.json` says of a method. Only the indices that it may come to use are probed."""
    count, digest = int(editor.object.num_directions), content_hash(editor, networks.generator.object)
    indices = range(count) if len(given) < len(attributes) else sorted(given.values())
    shifts = _shifts(networks, editor, pool, indices, batch_size)
    return identity_record(editor, shifts, digest) | {"num_directions": count, "index": given}

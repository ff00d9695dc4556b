"""Ask each component a few fixed questions before a run.

A component whose answer is random, or depends on the rest of its batch, would put its own noise into
the figures, so each probe repeats one question alone and refuses another answer. The answers also
tell a run folder whether the component has changed.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .contracts import Editor
from .errors import EditorError, InputError
from .networks import Networks, Output
from .specs import Component

INDICES = 256
GREY_LEVEL = 2 / 255
TOLERANCE = 0.03
"""Of a step, a shift or an embedding. Room for half precision and adaptive solvers."""
REMEDY = "Fix any noise, treat each row by itself, and call eval() on layers with batch statistics or dropout."


def render(networks: Networks, latents: Tensor, batch_size: int) -> Tensor:
    images = torch.cat([networks.render(part) for part in latents.split(batch_size)])
    alone = networks.render(latents[-1:]).float()
    if (images[-1:] - alone).abs().mean() > GREY_LEVEL / 2 * alone.abs().mean().clamp_min(1):
        raise InputError(f"The generator '{networks.generator.spec}' made two different images of one latent. {REMEDY}")
    return images


def read(networks: Networks, output: Output, images: Tensor, batch_size: int) -> np.ndarray:
    """Return the images' embeddings, or their scores in steps."""
    reader = networks.readers[output]
    rows = np.concatenate([networks.read(output, part) for part in [*images.split(batch_size), images[-1:]]])
    if output == "scores":
        rows = rows / [reader.object.steps[name] for name in networks.attributes]
    size = 1 if output == "scores" else np.linalg.norm(np.nan_to_num(rows[-1]))
    if np.linalg.norm(np.nan_to_num(rows[-1] - rows[-2])) > TOLERANCE * size:
        raise InputError(f"'{reader.spec}' read different {output} off one image, in a batch and alone. {REMEDY}")
    return rows[:-1]


def edit(
    networks: Networks, editor: Component[Editor], pool: Tensor, indices: Sequence[int], batch_size: int
) -> Tensor:
    """Return the shifts of one edit along each index, with latents and amounts that vary within a batch."""
    rows = torch.arange(max(min(len(indices), INDICES), 4))
    latents, amounts = pool[rows % len(pool)], torch.tensor([1.5, -1.0, 0.5, -2.0])[rows % 4]
    index = torch.tensor([indices[row % len(indices)] for row in rows.tolist()])

    def shifts(batch: Tensor) -> Tensor:
        edited = networks.edit(editor, latents[batch], index[batch], amounts[batch]).cpu()
        return edited.reshape(len(batch), -1, pool.shape[1]) - latents[batch, None].cpu()

    try:
        together = [shift for batch in rows.split(batch_size) for shift in shifts(batch)]
        alone = [shifts(row)[0] for row in rows[:4].split(1)]
    except EditorError:
        return torch.zeros(1)  # The stage that meets the fault marks the method as failed.
    if any((a - b).norm() > TOLERANCE * b.norm() + 1e-3 for a, b in zip(together, alone, strict=False)):
        raise InputError(f"The method '{editor.spec}' edited one latent in two ways, in a batch and alone. {REMEDY}")
    return torch.stack([shift.mean(dim=0) for shift in together])

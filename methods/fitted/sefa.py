"""SeFa (Shen and Zhou, 2021): the directions that the generator's first weights amplify most."""

from typing import Any

import torch
import torch.nn.functional as F

from bench.errors import InputError

from ..editors.directions import Directions
from ..editors.layer_ranges import only_in, read_layers
from .options import DIRECTIONS, check_count
from .principal import with_positive_peaks


def sefa(generator: Any, *, directions: int = DIRECTIONS, layers: str | int | None = None) -> Directions:
    """Closed-form eigenvectors of the weights that read the latent (SeFa)."""
    check_count("directions", directions)
    if not hasattr(generator, "input_weights"):
        raise InputError(
            "sefa needs the weights through which a latent first passes, and this generator does not show them. "
            "Give it a method input_weights() that returns one (rows, latent_dim) matrix for each layer."
        )
    weights = [weight.detach().cpu().double() for weight in generator.input_weights()]
    count = getattr(generator, "num_layers", None)
    if len(weights) != (count or 1) or any(weight.shape[1:] != (generator.latent_dim,) for weight in weights):
        raise InputError(f"input_weights() must return {count or 1} matrices of shape (rows, {generator.latent_dim}).")
    chosen = range(len(weights)) if layers is None else read_layers(layers)
    mask = only_in(chosen, torch.ones(1, 1, 1), "sefa", count)
    rows = F.normalize(torch.cat([weights[layer] for layer in chosen]))
    values, vectors = torch.linalg.eigh(rows.T @ rows)
    axes = with_positive_peaks(vectors.T[values > 1e-10 * values[-1]].flip(0)[:directions])
    return Directions((axes[:, None] * mask).squeeze(1), fingerprint=f"sefa {len(axes)} of {chosen}")

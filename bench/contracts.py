"""What a generator, an editor and a set of predictors must offer.

The typing is structural: a plug-in inherits from nothing and need not import this package.
`docs/plugins.md` lists the optional members.
"""

from typing import Protocol

from torch import Tensor


class Generator(Protocol):
    latent_dim: int

    def sample(self, count: int, seed: int) -> Tensor:
        """Draw (count, latent_dim) latents in the editing space. The seed alone decides them."""

    def render(self, latents: Tensor) -> Tensor:
        """Make (B, C, H, W) images in about [-1, 1]. The same latent gives the same image."""


class Editor(Protocol):
    num_directions: int

    def edit(self, latents: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        """Move each latent along its `index` (B,), int64, by its `amount` (B,).

        On a generator with layers, latents may come and go as (B, layers, latent_dim).
        """


class Features(Protocol):
    def embed(self, images: Tensor) -> Tensor:
        """Describe each image by a vector, (B, E)."""


class Predictors(Protocol):
    steps: dict[str, float]
    """For each attribute, the change in its score that counts as one edit: 0.1, or 5 degrees."""

    def score(self, images: Tensor) -> dict[str, Tensor]:
        """Return (B,) scores for each attribute in `steps`, NaN where no face was found."""

    def embed(self, images: Tensor) -> Tensor:
        """Return (B, E) identity embeddings, to be compared by cosine."""

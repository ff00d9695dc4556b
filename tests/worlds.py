"""Small worlds whose figures are known in closed form. The tests use this file as a user's plug-in too.

An image is its latent, as one row of pixels. The scores are linear in it:

    age = 0.5 + 0.05 z0 + 0.01 z1      smile = 0.5 - 0.04 z1 + 0.02 z0      yaw = 4 z2 + z0 degrees

so index 0 is age (amount 2), index 1 is smile (amount -2.5) and index 2 is yaw (amount 1.25).
"""

import torch

DIM = 5
STEPS = {"age": 0.1, "smile": 0.1, "yaw": 5.0}


class Pixels:
    latent_dim = DIM

    def sample(self, count, seed):
        return torch.randn(count, DIM, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)

    def render(self, latents):
        return latents[:, None, None, :]


class Linear:
    steps = STEPS

    def score(self, images):
        z = images.flatten(1).T
        return {
            "age": 0.5 + 0.05 * z[0] + 0.01 * z[1],
            "smile": 0.5 - 0.04 * z[1] + 0.02 * z[0],
            "yaw": 4 * z[2] + z[0],
        }

    def embed(self, images):
        """A point on a circle: an edit turns it by 0.3 z0 + 0.2 z1 + 0.1 z2, wherever it starts."""
        z = images.flatten(1).T
        angle = 0.3 * z[0] + 0.2 * z[1] + 0.1 * z[2]
        return 7 * torch.stack([angle.cos(), angle.sin()], dim=1)


class Axes:
    num_directions = 4

    def __init__(self, generator=None):
        self.axes = torch.eye(DIM, dtype=torch.float64)

    def edit(self, latents, index, amount):
        return latents + amount[:, None] * self.axes[index]


class Shear(Axes):
    """Index 0 also moves z3, and index 2 moves z2 by 1 + 0.1 z3: the two do not commute."""

    def edit(self, latents, index, amount):
        edited = super().edit(latents, index, amount)
        edited[:, 3] += amount * (index == 0)
        edited[:, 2] += 0.1 * amount * latents[:, 3] * (index == 2)
        return edited


class Idle(Axes):
    def edit(self, latents, index, amount):
        return latents


class Raises(Axes):
    def edit(self, latents, index, amount):
        raise RuntimeError("no such layer")


class ReturnsNaN(Axes):
    def edit(self, latents, index, amount):
        return super().edit(latents, index, torch.where(amount > 2.5, torch.nan, amount))


def pixels():
    """The features factory: the image itself."""
    return lambda images: images.flatten(1)

"""A small generator whose factors are known curved functions of its latents. The tests use it as a plug-in too.

The picture shows two factors, as the brightness of its left and right halves. They are (z0, z1) turned
by an angle that z2 decides, and z2 is not shown. So a straight edit changes the picture in a way that
depends on a hidden value, while the curves that change one factor each do not.

The fixtures of stored editors were trained on `Twisted` and `Larger`, which must therefore not change.
"""

import torch

TWIST = 0.6


class Twisted:
    latent_dim = 3
    side = 4

    def sample(self, count, seed):
        return torch.randn(count, 3, generator=torch.Generator().manual_seed(seed)) * torch.tensor([1.5, 1.25, 1.0])

    def factors(self, z):
        cos, sin = (TWIST * z[:, 2]).cos(), (TWIST * z[:, 2]).sin()
        return torch.stack([cos * z[:, 0] + sin * z[:, 1], cos * z[:, 1] - sin * z[:, 0]], dim=1)

    def render(self, latents):
        halves = 0.2 * self.factors(latents)[:, None, None, :]
        return halves.repeat_interleave(self.side // 2, dim=3).expand(-1, 1, self.side, -1)


class Larger(Twisted):
    side = 32


class Mirrored(Twisted):
    """The same latents, with another meaning."""

    def factors(self, z):
        return -super().factors(z)


class Detached(Twisted):
    def render(self, latents):
        return super().render(latents.detach())


class Factors:
    steps = {"left": 0.1, "right": 0.1}

    def score(self, images):
        return {"left": images[:, 0, 0, 0], "right": images[:, 0, 0, -1]}

    def embed(self, images):
        return torch.cat([images.flatten(1), torch.ones(len(images), 1)], dim=1)

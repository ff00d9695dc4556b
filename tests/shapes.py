"""A generator of coloured shapes whose true directions are the axes of its latents. The tests use it as a plug-in.

    z1 turns the shape from red to blue, z3 from a circle to a square, and z4 the background from black to white.

z0 and z2 move the shape a little, which no phrase describes.
"""

import torch

SIDE = 64
TRUE_INDICES = {"blue": 1, "square": 3, "bright_background": 4}
PROMPTS = """
[blue]
less = "a red shape"
more = "a blue shape"

[square]
less = ["a circle", "a round disc"]
more = ["a square", "a square with sharp corners"]

[bright_background]
less = "a shape on a black background"
more = "a shape on a white background"
"""


class Shapes:
    latent_dim = 5
    sweep_range = 2.0

    def sample(self, count, seed):
        return torch.randn(count, 5, generator=torch.Generator().manual_seed(seed))

    def render(self, latents):
        across, hue, down, corners, light = latents.T[:, :, None, None, None]
        ramp = torch.linspace(-1, 1, SIDE)
        x, y = (ramp - 0.05 * across).abs(), (ramp[:, None] - 0.05 * down).abs()
        radius = torch.lerp((x**2 + y**2 + 1e-9).sqrt(), 1.1 * torch.maximum(x, y), (1.5 * corners).sigmoid())
        inside = (40 * (0.55 - radius)).sigmoid()
        blue = (1.5 * hue).sigmoid()
        colour = torch.cat([1 - blue, torch.full_like(blue, 0.1), blue], dim=1)
        return 2 * (inside * colour + (1 - inside) * (1.5 * light).sigmoid()) - 1


class Axes:
    num_directions = 5

    def __init__(self, generator=None):
        pass

    def edit(self, latents, index, amount):
        return latents + amount[:, None] * torch.eye(5)[index]

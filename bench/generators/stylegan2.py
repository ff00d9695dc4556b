"""StyleGAN2 from any of its checkpoints."""

from typing import Any

import torch
from torch import Tensor

from ..weights.checkpoints import Tensors
from .base import Styled
from .stylegan2_formats import Checkpoint
from .stylegan2_network import Synthesis, mapping_layers


class StyleGAN2(Styled):
    """The depth, widths and resolution are those of the checkpoint's tensors."""

    pixel_range = (-1.0, 1.0)

    def __init__(
        self,
        checkpoint: Checkpoint,
        model: str | None = None,
        *,
        space: str | int = "w",
        truncation: float | None = None,
    ) -> None:
        tensors = Tensors(checkpoint.state)
        super().__init__(mapping_layers(tensors, checkpoint.mapping_rate), space, truncation, model)
        self.latent_dim = checkpoint.state["conv1.conv.modulation.weight"].shape[1]
        self.synthesis = Synthesis(tensors, checkpoint.clamp)
        tensors.finish()
        if (inputs := checkpoint.state["style.1.weight"].shape[1]) != self.latent_dim:
            raise ValueError(f"its mapping takes {inputs} values, so it needs a class label or has a z unlike its w")
        self.num_layers = len(self.synthesis.layers) + 1
        self.resolution = 2 ** (self.num_layers // 2 + 1)
        self.batch_size = 4 if self.resolution > 256 else 16

    def style_weights(self) -> list[Tensor]:
        """The last w feeds only the last RGB layer."""
        parts: list[Any] = [*self.synthesis.layers, self.synthesis.to_images[-1]]
        return [part.style.weight for part in parts]

    def render(self, latents: Tensor) -> Tensor:
        ws = self.per_layer(latents)
        # At 1024 px a layer holds 130 MB an image, and a CPU gains nothing from holding several.
        parts = ws.split(1) if ws.is_cpu and self.resolution > 256 else [ws]
        return torch.cat([self.synthesis(part) for part in parts])

"""The frozen networks from the model hub that the compact predictors and the extractor stand on."""

import re
from collections.abc import Callable
from itertools import pairwise

import timm
import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from bench.errors import InputError, describe
from bench.weights import HubFile

RESNET = HubFile(
    "model.safetensors", "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612", "timm/resnet18.a1_in1k"
)
DINOV2 = HubFile(
    "model.safetensors", "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1", "facebook/dinov2-small"
)
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

State = dict[str, Tensor]

DINOV2_NAMES = {
    r"embeddings\.cls_token": "cls_token",
    r"embeddings\.position_embeddings": "pos_embed",
    r"embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"encoder\.layer\.": "blocks.",
    r"attention\.output\.dense": "attn.proj",
    r"attention\.attention\.query": "attn.qkv",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    r"^layernorm": "norm",
}


def as_rgb(images: Tensor) -> Tensor:
    if images.shape[1] not in (1, 3):
        raise InputError(
            f"The images have {images.shape[1]} channels, and these networks read RGB or grey. Render those."
        )
    return images.float().expand(-1, 3, -1, -1)


def resize(images: Tensor, side: int) -> Tensor:
    """Bring (B, C, H, W) images to (B, 3, side, side) in [-1, 1]: by box average if that is exact, else bicubically."""
    images = as_rgb(images)
    height, width = images.shape[2:]
    if height % side or width % side:
        images = F.interpolate(images, (side, side), mode="bicubic", antialias=True)
    elif (height, width) != (side, side):
        images = F.avg_pool2d(images, (height // side, width // side))
    return images.clamp(-1, 1)


def normalise(images: Tensor) -> Tensor:
    """From [-1, 1] to ImageNet's statistics."""
    mean, deviation = (images.new_tensor(values)[:, None, None] for values in (MEAN, DEVIATION))
    return (((images + 1) / 2 - mean) / deviation).contiguous(memory_format=torch.channels_last)


def _load(network: nn.Module, file: HubFile, rename: Callable[[State], State] = dict) -> nn.Module:
    path = file.fetch()
    try:
        network.load_state_dict(rename(load_file(path)))
    except (SafetensorError, RuntimeError, KeyError) as error:
        raise InputError(
            f"{path} is not a whole copy of {file.repository} ({describe(error)[:200]}). "
            f"Copy it again from {file.source}, or delete it."
        ) from error
    return network.eval().requires_grad_(False)


def _as_timm(state: State) -> State:
    """Rename the tensors of transformers' DINOv2, and join each block's query, key and value."""
    renamed = {}
    for name, value in state.items():
        if re.search(r"mask_token|\.key\.|\.value\.", name):
            continue
        if ".query." in name:
            value = torch.cat([state[name.replace("query", part)] for part in ("query", "key", "value")])
        for pattern, replacement in DINOV2_NAMES.items():
            name = re.sub(pattern, replacement, name)
        renamed[name] = value
    return renamed


class _Pointwise(nn.Module):
    """A linear layer run as a 1 x 1 convolution, for which torch's CPU kernels are up to twice as fast."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, tokens: Tensor) -> Tensor:
        return F.conv2d(tokens[:, :, None].permute(0, 3, 1, 2), self.weight[:, :, None, None], self.bias)[..., 0].mT


def dinov2() -> nn.Module:
    """DINOv2 ViT-S/14, for sides that are multiples of 14. It returns (B, 1 + patches, 384), class token first."""
    network = timm.create_model("vit_small_patch14_dinov2", dynamic_img_size=True, global_pool="", weight_init="skip")
    for name, layer in list(_load(network, DINOV2, _as_timm).named_modules()):
        if isinstance(layer, nn.Linear):
            network.set_submodule(name, _Pointwise(layer))
    return network


class ResNetTrunk(nn.Module):
    """ResNet-18 up to its third stage. At 128 px it returns (B, 128, 16, 16) and (B, 256, 8, 8)."""

    def __init__(self) -> None:
        super().__init__()
        network = _load(timm.create_model("resnet18"), RESNET)
        for (name, layer), (next_name, norm) in pairwise(list(network.named_modules())):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                network.set_submodule(name, nn.utils.fuse_conv_bn_eval(layer, norm))
                network.set_submodule(next_name, nn.Identity())
        whole = dict(network.named_children())
        self.early = nn.Sequential(*(whole[name] for name in ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2")))
        self.late = whole["layer3"]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        early = self.early(normalise(images))
        return early, self.late(early)

"""Bring the StyleGAN2 checkpoints of other code bases to rosinality's names and conventions."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..weights.checkpoints import State, unwrap
from .unsupported import UnsupportedError

BINOMIAL = [1.0, 3.0, 3.0, 1.0]
TENSORFLOW_DEFAULTS = {
    "architecture": "skip",
    "nonlinearity": "lrelu",
    "mapping_nonlinearity": "lrelu",
    "normalize_latents": True,
    "use_noise": True,
}


@dataclass
class Checkpoint:
    """A StyleGAN2's tensors under rosinality's names, and the settings that tensors do not show.

    Attributes:
        clamp: The bound on the activations, which NVIDIA's ADA networks have.
        mapping_rate: The learning-rate multiplier of the mapping network.
        records_clamp: Is false for a format that leaves open whether there is a clamp.
    """

    state: State
    clamp: float | None = None
    mapping_rate: float = 0.01
    records_clamp: bool = True


def _level(side: str) -> int:
    """Count the doublings from 4 px to this side."""
    return int(math.log2(int(side))) - 2


def _rename(role: str, number: int, part: str, value: Tensor) -> tuple[str, Tensor]:
    """Name a `part` of convolution `number`, or of the image layer at level `number`. Parts have NVIDIA's names."""
    first, rest = ("conv1", "convs") if role == "conv" else ("to_rgb1", "to_rgbs")
    layer = f"{rest}.{number - 1}" if number else first
    if part == "noise_const":
        return f"noises.noise_{number}", value.reshape(1, 1, *value.shape[-2:])
    names = {
        "weight": "conv.weight",
        "affine.weight": "conv.modulation.weight",
        "affine.bias": "conv.modulation.bias",
        "bias": "activate.bias" if role == "conv" else "bias",
        "noise_strength": "noise.weight",
    }
    return f"{layer}.{names.get(part, part)}", value[None] if part == "weight" else value


def _with_filters(state: State, taps: Any) -> State:
    """Add the resampling filter, of which rosinality's format has a copy in every layer that enlarges."""
    kernel = torch.as_tensor(taps, dtype=torch.float32)
    kernel = torch.outer(kernel, kernel) if kernel.ndim == 1 else kernel
    if kernel.shape != (4, 4):
        raise UnsupportedError(f"a StyleGAN2 whose resampling filter has {len(kernel)} taps and not 4")
    levels = range(sum(bool(re.fullmatch(r"to_rgbs\.\d+\.bias", key)) for key in state))
    names = [name for n in levels for name in (f"convs.{2 * n}.conv.blur.kernel", f"to_rgbs.{n}.upsample.kernel")]
    return state | dict.fromkeys(names, 4 * kernel / kernel.sum())


def _from_nvidia(state: Mapping[str, Tensor]) -> State:
    """Convert the names of stylegan2-ada-pytorch. Unknown ones pass through, to be refused by the network."""
    renamed, taps = {}, BINOMIAL
    for key, value in state.items():
        if key.endswith("resample_filter"):
            taps = value.tolist()
        elif match := re.fullmatch(r"mapping\.fc(\d+)\.(\w+)", key):
            renamed[f"style.{int(match[1]) + 1}.{match[2]}"] = value
        elif key == "synthesis.b4.const":
            renamed["input.input"] = value[None]
        elif match := re.fullmatch(r"synthesis\.b(\d+)\.conv([01])\.(.+)", key):
            renamed.update([_rename("conv", 2 * _level(match[1]) - 1 + int(match[2]), match[3], value)])
        elif match := re.fullmatch(r"synthesis\.b(\d+)\.torgb\.(.+)", key):
            renamed.update([_rename("image", _level(match[1]), match[2], value)])
        elif key != "mapping.w_avg":
            renamed[key] = value
    return _with_filters(renamed, taps)


def _as_in_tensorflow(role: str, number: int, part: str, value: Tensor) -> tuple[str, Tensor]:
    """TensorFlow's networks, and genforce's after them, flip the upsampling kernels and add 1 to a style."""
    if part == "weight" and role == "conv" and number % 2:
        value = value.flip(2, 3)
    return _rename(role, number, part, value + 1 if part == "affine.bias" else value)


def _from_genforce(state: Mapping[str, Tensor]) -> State:
    """Convert the names and conventions of genforce."""
    renamed = {}
    for key, value in state.items():
        if key.endswith(("filter.kernel", "upsample.kernel", "w_avg")):
            continue
        if match := re.fullmatch(r"mapping\.dense(\d+)\.(\w+)", key):
            key = f"style.{int(match[1]) + 1}.{match[2]}"
        elif match := re.fullmatch(r"synthesis\.(layer|output)(\d+)\.(.+)", key):
            part = "noise_const" if match[3] == "noise" else match[3].replace("style.", "affine.")
            key, value = _as_in_tensorflow("conv" if match[1] == "layer" else "image", int(match[2]), part, value)
        renamed["input.input" if key == "synthesis.early_layer.const" else key] = value
    return _with_filters(renamed, BINOMIAL)


def _variables(network: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    yield from ((prefix + name, torch.from_numpy(np.array(value))) for name, value in network["variables"])
    for name, part in network.get("components", {}).items():
        yield from _variables(part, f"{prefix}{name}/")


def _from_tensorflow(network: Mapping[str, Any]) -> Checkpoint:
    """Convert a network that NVIDIA's TensorFlow code pickled."""
    settings = network.get("static_kwargs", {})
    renamed = {}
    for name, default in TENSORFLOW_DEFAULTS.items():
        if settings.get(name, default) != default:
            raise UnsupportedError(f"a StyleGAN2 whose {name} is {settings[name]!r} and not {default!r}")
    for key, value in _variables(network):
        if key.endswith("weight"):
            value = value.permute(3, 2, 0, 1) if value.ndim == 4 else value.T
        if match := re.fullmatch(r"mapping/Dense(\d+)/(\w+)", key):
            key = f"style.{int(match[1]) + 1}.{match[2]}"
        elif match := re.fullmatch(r"synthesis/noise(\d+)", key):
            key = f"noises.noise_{match[1]}"
        elif match := re.fullmatch(r"synthesis/(\d+)x\d+/(Conv|Conv0_up|Conv1|ToRGB)/(\w+)", key):
            level, part = _level(match[1]), match[3].replace("mod_", "affine.")
            if match[2] == "ToRGB":
                key, value = _as_in_tensorflow("image", level, part, value)
            else:
                number = 2 * level - 1 if match[2] == "Conv0_up" else 2 * level
                key, value = _as_in_tensorflow("conv", number, part, value)
        if key not in {"lod", "dlatent_avg"}:
            renamed["input.input" if key == "synthesis/4x4/Const/const" else key] = value
    state = _with_filters(renamed, settings.get("resample_kernel", BINOMIAL))
    return Checkpoint(state, settings.get("conv_clamp"), settings.get("mapping_lrmul", 0.01))


def _modules(module: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Mapping[str, Any]]]:
    yield prefix, module
    for name, child in module.get("_modules", {}).items():
        yield from _modules(child, f"{prefix}{name}.")


def _from_persistent(network: Mapping[str, Any]) -> Checkpoint:
    """Convert a module that NVIDIA's PyTorch code pickled whole. Its attributes hold the settings."""
    modules = dict(_modules(network))
    state = {
        prefix + name: value
        for prefix, module in modules.items()
        for name, value in (module.get("_parameters", {}) | module.get("_buffers", {})).items()
        if value is not None
    }
    if others := {module.get("activation", "linear") for module in modules.values()} - {"linear", "lrelu"}:
        raise UnsupportedError(f"a StyleGAN2 whose activation is {others.pop()!r} and not 'lrelu'")
    clamp = modules["synthesis.b4.conv1."].get("conv_clamp")
    return Checkpoint(_from_nvidia(state), clamp, modules["mapping.fc0."].get("bias_gain", 0.01))


def recognise(stored: Any) -> Checkpoint | None:
    """Return the averaged generator of a loaded file, or None if it is no StyleGAN2."""
    if isinstance(stored, list) and stored and isinstance(stored[-1], Mapping):  # TensorFlow's is (G, D, Gs).
        stored = stored[-1]
    state = unwrap(stored, "models", "G_ema", "g_ema", "generator_smooth", "generator", "state_dict", "g")
    if not isinstance(state, Mapping):
        return None
    if "variables" in state:
        return _from_tensorflow(state)
    if "_modules" in state:
        return _from_persistent(state)
    if "synthesis.b4.const" in state:
        return Checkpoint(_from_nvidia(state), records_clamp=False)
    if "synthesis.early_layer.const" in state:
        return Checkpoint(_from_genforce(state))
    if "decoder.input.input" in state:  # pSp and e4e keep an encoder beside it.
        state = {key.removeprefix("decoder."): value for key, value in state.items() if key.startswith("decoder.")}
    return Checkpoint(dict(state)) if "input.input" in state else None

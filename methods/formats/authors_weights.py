"""Editors from the state dicts of the authors' own code: DeCurvEd, WarpedGANSpace and GANLatentDiscovery."""

import math
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from ..editors.base import Trainable
from .trained import assemble

FLOW_PREFIX = "chain.0.odefunc.diffeq.layers."
FLOW_KEYS = {
    "_layer.weight": "linear.weight",
    "_layer.bias": "linear.bias",
    "_hyper_gate.weight": "gate_slope",
    "_hyper_gate.bias": "gate_bias",
    "_hyper_bias.weight": "drift",
}
"""DeCurvEd's name for each tensor of a layer of the flow, and ours."""


def curvilinear(state: Mapping[str, Tensor], directions: int | None = None) -> Trainable:
    """Build DeCurvEd's editor. `directions` is the number of indices that were trained, if not all were."""
    tensors = {}
    for key, value in state.items():
        if not key.endswith("_num_evals"):
            number, _, name = key.removeprefix(FLOW_PREFIX).partition(".")
            tensors[f"flow.layers.{number}.{FLOW_KEYS[name]}"] = value.flatten() if "_hyper" in name else value
    depth = len(tensors) // len(FLOW_KEYS)
    *widths, dim = (len(tensors[f"flow.layers.{number}.drift"]) for number in range(depth))
    layout = {"dim": dim, "num_directions": directions or dim, "widths": widths}
    return assemble("curvilinear", layout, tensors | {"directions": torch.eye(directions or dim, dim)})


def warped(state: Mapping[str, Tensor], learn_gammas: bool, gamma: float | None = None) -> Trainable:
    """Build WarpedGANSpace's editor. Gammas that were not learned are `gamma`, or 1 / dim, whatever is stored."""
    count, poles = state["ALPHAS"].shape
    centres = state["SUPPORT_SETS"].reshape(count, poles, -1)
    fixed = torch.full((count,), math.log(gamma or 1 / centres.shape[2]))
    log_gammas = state["LOGGAMMA"].flatten() if learn_gammas else fixed
    layout = {"dim": centres.shape[2], "num_directions": count, "dipoles": poles // 2}
    return assemble("warped", layout, {"centres": centres, "alphas": state["ALPHAS"], "log_gammas": log_gammas})


def linear(state: Mapping[str, Tensor], linear_type: str, dim: int | None = None) -> Trainable:
    """Build GANLatentDiscovery's editor. Its shifts are padded with zeros, or cut, to `dim`."""
    if linear_type == "orthogonal":
        half = state["log_mat_half"].double()
        tensors = {"directions": torch.matrix_exp(half - half.T).T}
    else:
        tensors = {"directions": state["linear.weight"].T, "bias": state["linear.bias"]}
    count, length = tensors["directions"].shape
    dim = dim or length
    if linear_type == "projective" and length > dim:
        # The authors scale such a shift before they cut it, which we cannot. Its full length gets the editor refused.
        dim = length
    tensors = {name: F.pad(value, (0, dim - length)) for name, value in tensors.items()}
    return assemble("linear", {"dim": dim, "num_directions": count, "linear_type": linear_type}, tensors)

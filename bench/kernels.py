"""Convolutions and dense layers with what follows them, as one oneDNN call where no gradient is needed.

On a CPU torch otherwise sends dense layers, and 1 x 1 convolutions on one thread, to a BLAS that can be half as fast.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def _fused_type(x: Tensor) -> torch.dtype | None:
    """The type in which oneDNN would compute on `x`, or None if it cannot."""
    if torch.is_grad_enabled() or torch.compiler.is_compiling() or not (x.is_cpu and x.numel()):
        return None
    if x.dtype not in (torch.float32, torch.bfloat16) or not torch.backends.mkldnn.is_available():
        return None
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
    usable = dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype if usable else None


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int = 1,
    slope: float | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    """Convolve, padded by half the kernel, and then apply a leaky ReLU of `slope`, or add `residual` and apply a ReLU.

    A weight with one input channel is depthwise.
    """
    padding, groups = weight.shape[-1] // 2, x.shape[1] // weight.shape[1]
    if (dtype := _fused_type(x)) is None:
        x = F.conv2d(x, weight, bias, stride, padding, groups=groups)
        return (x + residual).relu_() if residual is not None else x if slope is None else F.leaky_relu_(x, slope)
    x = x.to(dtype).contiguous(memory_format=torch.channels_last)
    layer = weight.to(dtype), None if bias is None else bias.to(dtype), [padding] * 2, [stride] * 2, [1, 1], groups
    fused = torch.ops.mkldnn._convolution_pointwise
    if residual is not None:
        return fused.binary(x, residual.to(dtype), *layer, "add", 1.0, "relu", [], "")
    return fused(x, *layer, *(("none", []) if slope is None else ("leaky_relu", [slope])), "")


def dense(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if (dtype := _fused_type(x)) is None:
        return F.linear(x, weight, bias)
    layer = weight.to(dtype), None if bias is None else bias.to(dtype)
    return torch.ops.mkldnn._linear_pointwise(x.to(dtype), *layer, "none", [], "")


class Convolution(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__(inputs, outputs, kernel, padding=kernel // 2)

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, self.bias)


class Dense(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return dense(x, self.weight, self.bias)

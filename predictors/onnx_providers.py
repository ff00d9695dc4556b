"""Choose where ONNX Runtime computes, from the device that torch was given."""

from typing import Any

import torch

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def providers_for(device: torch.device) -> dict[str, dict[str, Any]]:
    """Return the options of each execution provider to use, the preferred one first.

    Only a CUDA device has a provider of its own. Core ML is never chosen, since it may compute in half precision.
    """
    import onnxruntime

    if device.type != "cuda" or CUDA not in onnxruntime.get_available_providers():
        return {CPU: {}}
    number = torch.cuda.current_device() if device.index is None else device.index
    return {CUDA: {"device_id": number, "use_tf32": 0}, CPU: {}}

"""Read the weights of a network saved as OpenVINO IR v10, without OpenVINO."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from torch import Tensor


def read_constants(xml: Path, weights: Path) -> list[tuple[str, Tensor]]:
    """Return the name and value of every float32 `Const` layer, in the order of the graph."""
    blob = weights.read_bytes()
    constants = []
    for layer in ElementTree.parse(xml).iterfind("layers/layer[@type='Const']"):
        for data in layer.iterfind("data[@element_type='f32']"):
            shape = [int(size) for size in data.attrib["shape"].split(",") if size]
            values = np.frombuffer(blob, "<f4", int(data.attrib["size"]) // 4, int(data.attrib["offset"]))
            constants.append((layer.attrib["name"], torch.tensor(values).reshape(shape)))
    return constants

"""Confine directions to a range of a generator's layers."""

import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bench.errors import InputError


def read_range(text: Any) -> range:
    match = re.fullmatch(r"(\d{1,4})(?:\s*[-\N{EN DASH}]\s*(\d{1,4}))?", str(text))
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise InputError(f"The option layers is '{text}'. Write the first and the last, from 0: layers=0-7.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def only_in(chosen: range, directions: Tensor, what: Path | str, layers: int | None) -> Tensor:
    if not chosen or chosen.start < 0 or chosen.stop > (layers or 1):
        has = f"has layers 0 to {layers - 1}" if layers else "declares no num_layers"
        raise InputError(
            f"{what} is to edit layers {chosen.start} to {chosen.stop - 1}, but this generator {has}. "
            "Give another range with :layers=FIRST-LAST, or use the generator that it was made for."
        )
    if len(chosen) == (layers or 1):
        return directions
    return directions * torch.tensor([layer in chosen for layer in range(layers or 1)])[:, None]

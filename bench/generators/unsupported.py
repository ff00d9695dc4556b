"""Name the architecture of a sound checkpoint that we cannot load, so that nobody takes it for a damaged one."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

SIGNS = {
    "an EG3D generator": r"backbone\.synthesis\.",
    "a StyleGAN-XL generator": r"(?s)synthesis\.L\d+_\d+_\d+.*mapping\.embed_proj|mapping\.embed_proj.*synthesis\.L\d",
    "a StyleGAN3 generator": r"synthesis\.(L\d+_\d+_\d+|input\.(freqs|affine))",
    "a StyleGAN1 generator": r"/StyleMod/|\.style_mod\.|\.apply_noise\.|\.adain1\.",
    "a class-conditional StyleGAN2": r"mapping\.(embed(ding)?\.weight|label_weight)|Label(Concat|Embed)/",
    "a StyleGAN2 of the resnet architecture": r"synthesis\.b\d+\.skip\.",
    "a BigGAN-deep generator": r"blocks\.0\.0\.conv4\.weight|generator\.gen_z\.",
}
"""For each architecture, a pattern of the names that its tensors have in the common code bases. The first wins."""
CONTAINERS = ("_modules", "_parameters", "_buffers", "components")
"""Keys that a pickled module puts between the parts of a tensor's name."""


class UnsupportedError(Exception):
    """The checkpoint is sound, and holds a network that we do not implement. The message says what it holds."""


def _names(stored: Any, prefix: str = "") -> Iterator[str]:
    """Yield the dotted path of everything in a loaded file, with TensorFlow's variables under their own names."""
    if isinstance(stored, Mapping):
        for key, value in stored.items():
            yield from _names(value, prefix if key in CONTAINERS else f"{prefix}{key}.")
    elif isinstance(stored, list | tuple):
        for item in stored:
            yield from _names(item, prefix)
    elif isinstance(stored, str):
        yield stored if prefix.endswith("variables.") else prefix
    else:
        yield prefix


def other_architecture(stored: Any) -> str | None:
    """Say what a loaded file holds, if it is a network that we know and do not implement."""
    names = "\n".join(_names(stored))
    return next((architecture for architecture, sign in SIGNS.items() if re.search(sign, names)), None)

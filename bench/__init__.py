"""A benchmark for editors of a generator's latent space.

    frames = bench.run(method=["ganspace", "ours=directions.npy"], gan="stylegan2-draft", out="run")

The names below are imported on first use, so that `bench --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import EditorError, InputError

if TYPE_CHECKING:
    from .contracts import Editor, Features, Generator, Predictors
    from .runner import run
    from .specs import load_editor, load_features, load_generator, load_predictors
    from .trainers import train

__all__ = [
    "Editor",
    "EditorError",
    "Features",
    "Generator",
    "InputError",
    "Predictors",
    "load_editor",
    "load_features",
    "load_generator",
    "load_predictors",
    "run",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bench' has no attribute '{name}'")
    module = {"run": "runner", "train": "trainers"}.get(name, "specs" if name.startswith("load_") else "contracts")
    return getattr(import_module(f".{module}", __name__), name)

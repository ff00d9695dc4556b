"""`bench.train`: find the method's trainer, and hand it the options."""

from pathlib import Path
from typing import Any

from .errors import unknown
from .options import TrainOptions
from .specs import registered


def train(**options: Any) -> Path:
    """Train an editor as `bench train` does, with the same options. Return its folder, which is a method spec."""
    chosen, trainers = TrainOptions(**options), registered("trainer")
    if chosen.method not in trainers:
        raise unknown("method to train", chosen.method, trainers)
    trainers[chosen.method].load()(chosen)
    return chosen.folder

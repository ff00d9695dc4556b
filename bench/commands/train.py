"""`bench.train`: find the method's trainer, and hand it the options."""

from pathlib import Path
from typing import Any

from ..errors import unknown
from ..loading.spec_options import split_options
from ..loading.specs import registered
from ..options import TrainOptions


def train(**options: Any) -> Path:
    """Train an editor as `bench train` does, with the same options. Return its folder, which is a method spec."""
    chosen, trainers = TrainOptions(**options), registered("trainer")
    if (name := split_options(chosen.method)[0]) not in trainers:
        raise unknown("method to train", name, trainers)
    trainers[name].load()(chosen)
    return chosen.folder

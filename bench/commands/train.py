"""`bench train`: find the method's trainer, and hand it the options."""

from pathlib import Path

from ..errors import unknown
from ..loading.spec_options import split_options
from ..loading.specs import registered
from ..options import TrainOptions, keywords_of


@keywords_of(TrainOptions)
def train(options: TrainOptions) -> Path:
    """Train an editor as `bench train` does, with the same options. Return its folder, which is a method spec."""
    name, trainers = split_options(options.method)[0], registered("trainer")
    if name not in trainers:
        raise unknown("method to train", name, trainers)
    trainers[name].load()(options)
    return options.folder

"""The seeded pools of latents. Every method sees the same ones."""

import zlib
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..loading.components import LoadedEditor, LoadedGenerator
from ..scoring.self_checks import PROBED_LATENTS, checked_sample
from .settings import Settings

NUMBERED = ("search", "normalization", "tests", "fid", "fid reference", "dci", "pictures")
"""The pools whose seeds are the first in the run's sequence. Any other pool's seed comes from its name."""


def pool_seed(seed: int, name: str) -> int:
    """Give each pool of a run a seed of its own, below 2³¹. Fits and trainings use the seeds above that."""
    if name in NUMBERED:
        return int(np.random.SeedSequence(seed).generate_state(len(NUMBERED))[NUMBERED.index(name)] >> 1)
    return int(np.random.SeedSequence([seed, zlib.crc32(name.encode())]).generate_state(1)[0] >> 1)


class Draw(NamedTuple):
    """The arguments of one call of a generator's `sample`, or with a bound on z, of its `sample_truncated`."""

    size: int
    seed: int
    bound: float | None = None


PROBE = Draw(PROBED_LATENTS, pool_seed(0, "search"))
"""The latents on which components are probed. They are the same for every `--seed`."""


def draw_for(generator: LoadedGenerator, editor: LoadedEditor, draw: Draw) -> Tensor:
    """Draw latents, and tell an editor that asks for it the z behind them, if the generator can say."""
    traits = generator.traits
    if traits.truncation or not traits.sample_truncated:
        draw = draw._replace(bound=None)  # A generator that has its own truncation, or cannot truncate, draws as usual.
    latents = checked_sample(generator, *draw)
    if editor.traits.meet and traits.sample_noise:
        noise = traits.sample_noise(*draw) if draw.bound else traits.sample_noise(draw.size, draw.seed)
        editor.entered()
        editor.traits.meet(latents, noise)
    return latents


class Pools:
    """The latents of one method's run. Each pool is drawn when it is first used."""

    def __init__(self, generator: LoadedGenerator, editor: LoadedEditor, settings: Settings) -> None:
        self.generator, self.editor, self.settings = generator, editor, settings

    def draw(self, name: str, size: int, bound: float | None = None) -> Tensor:
        """Draw a pool. Pools of different names have no latent in common."""
        return draw_for(self.generator, self.editor, Draw(size, pool_seed(self.settings.seed, name), bound))

    @cached_property
    def search(self) -> Tensor:
        bound = self.editor.traits.search_truncation or self.settings.search_truncation
        return self.draw("search", self.settings.search_samples, bound)

    @cached_property
    def normalization(self) -> Tensor:
        return self.draw("normalization", self.settings.normalization_samples)

    @cached_property
    def tests(self) -> Tensor:
        return self.draw("tests", self.settings.samples)

    @property
    def shared(self) -> int:
        """How many of the first test latents also start the edited side of the distances."""
        return min(self.settings.raised, self.settings.fid_samples)

    @cached_property
    def fid(self) -> Tensor:
        own = self.draw("fid", self.settings.fid_samples)
        return torch.cat([self.tests[: self.shared], own[self.shared :]])

"""The seeded pools of latents. Every method sees the same ones."""

import zlib
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..loading.components import LoadedEditor, LoadedGenerator
from ..scoring.self_checks import PROBED_LATENTS, checked_sample, checked_styles
from .settings import Settings

NUMBERED = ("search", "normalization", "tests", "fid", "fid reference", "dci", "pictures")
"""The pools whose seeds are the first in the run's sequence. Any other pool's seed comes from its name."""


STYLE_LATENTS = 1000
WIDEST_SPREAD = 25
"""The paper's sweep suits latents that lie up to this far from their mean. A normal z of 512 coordinates has 22.6."""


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
    return in_space_of(generator, editor, latents)


def in_space_of(generator: LoadedGenerator, editor: LoadedEditor, latents: Tensor) -> Tensor:
    """Give an editor of style channels the styles of the same faces that the others get."""
    return checked_styles(generator, latents) if editor.traits.edits_in == "s" else latents


class Pools:
    """The latents of one method's run. Each pool is drawn when it is first used."""

    def __init__(
        self, generator: LoadedGenerator, editor: LoadedEditor, settings: Settings, own: Tensor | None = None
    ) -> None:
        """`own` holds the user's test latents, if there are any."""
        self.generator, self.editor, self.settings = generator, editor, settings
        self.own = None if own is None else in_space_of(generator, editor, own)
        self.is_in_styles = editor.traits.edits_in == "s"

    @cached_property
    def scale(self) -> Tensor:
        """What counts as a length of 1: each style channel's standard deviation, or 1 unless latents spread widely."""
        latents = checked_sample(self.generator, STYLE_LATENTS if self.is_in_styles else PROBE.size, PROBE.seed)
        deviations = in_space_of(self.generator, self.editor, latents).flatten(1).cpu().float().std(dim=0)
        if self.is_in_styles:
            return deviations.clamp_min(1e-6 * float(deviations.max()))
        return (deviations.norm() / WIDEST_SPREAD).clamp_min(1)

    def draw(self, name: str, size: int, bound: float | None = None) -> Tensor:
        """Draw a pool. Pools of different names have no latent in common."""
        return draw_for(self.generator, self.editor, Draw(size, pool_seed(self.settings.seed, name), bound))

    @cached_property
    def search(self) -> Tensor:
        bound = self.editor.traits.search_truncation or self.settings.search_truncation
        return self.draw("search", self.settings.search_samples, bound)

    @cached_property
    def normalization(self) -> Tensor:
        size = self.settings.normalization_samples
        return self.draw("normalization", size) if self.own is None else self.own[:size]

    @property
    def normalizes_on_tests(self) -> bool:
        """Whether the test latents start with those of the normalisation, so that both use the same images."""
        return self.settings.is_raced or self.own is not None

    @cached_property
    def tests(self) -> Tensor:
        size = self.settings.samples
        if self.own is not None:
            return self.own[:size]
        first = self.normalization[: size if self.normalizes_on_tests else 0]
        return torch.cat([first, self.draw("tests", size)[len(first) :]])

    @property
    def shared(self) -> int:
        """How many of the first test latents also start the edited side of the distances."""
        return min(self.settings.raised, self.settings.fid_samples)

    @cached_property
    def fid(self) -> Tensor:
        size = self.settings.fid_samples
        if self.own is not None:
            return self.own[:size]
        return torch.cat([self.tests[: self.shared], self.draw("fid", size)[self.shared :]])

    def pictured(self, size: int) -> Tensor:
        """Return the latents to draw pictures of."""
        return self.draw("pictures", size) if self.own is None else self.own[torch.arange(size) % len(self.own)]

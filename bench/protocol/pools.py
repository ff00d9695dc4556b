"""The seeded pools of latents. Every method sees the same ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..contracts import Generator
from ..errors import InputError
from .settings import SEARCH_LATENTS, Settings, search_of

PICTURED = 2


@dataclass(frozen=True)
class Pools:
    shared: int
    """How many of the first latents of `tests` and `fid` are the same."""
    search: Tensor
    normalization: Tensor
    tests: Tensor
    fid: Tensor
    fid_reference: Tensor
    dci: Tensor
    pictures: Tensor


def _draw(generator: Generator, count: int, seed: int) -> Tensor:
    latents = generator.sample(count, seed)
    if not isinstance(latents, Tensor) or latents.shape != (count, generator.latent_dim):
        raise InputError(
            f"The generator's sample({count}, seed) returned a {type(latents).__name__} of shape "
            f"{tuple(np.shape(latents))}. It must return a tensor of shape {(count, generator.latent_dim)}."
        )
    return latents.detach()


def check_sampling(generator: Generator, seed: int, other_seed: int) -> None:
    first, again, other = (_draw(generator, SEARCH_LATENTS, each) for each in (seed, seed, other_seed))
    if not torch.allclose(first, again, atol=1e-4) or torch.equal(first, other):
        raise InputError(
            "The generator's sample(count, seed) must give the same latents for one seed and others for another, "
            "and it does not. Draw them with generator=torch.Generator().manual_seed(seed)."
        )


def pool_seeds(seed: int) -> list[int]:
    return (np.random.SeedSequence(seed).generate_state(7) >> 1).tolist()


def _bound(generator: Any, truncation: float | None) -> float | None:
    """A generator that has a truncation of its own, or cannot truncate, draws as usual."""
    return truncation if hasattr(generator, "sample_truncated") and not getattr(generator, "truncation", None) else None


def _counts(settings: Settings) -> list[int]:
    """Of each pool, in the order of their seeds."""
    dci = settings.dci_samples if "dci" in settings.tests else 1
    return [
        settings.search_samples,
        settings.normalization_samples,
        settings.samples,
        *[settings.fid_samples] * 2,
        dci,
        PICTURED,
    ]


def draw_search_pool(generator: Any, count: int, seed: int, truncation: float | None) -> Tensor:
    if bound := _bound(generator, truncation):
        return generator.sample_truncated(count, pool_seeds(seed)[0], bound).detach()
    return _draw(generator, count, pool_seeds(seed)[0])


def draw_pools(generator: Generator, settings: Settings) -> Pools:
    """Draw each pool with a seed of its own. The edited side of the distances starts with the test latents."""
    seeds = pool_seeds(settings.seed)
    check_sampling(generator, *seeds[:2])
    search = draw_search_pool(generator, settings.search_samples, settings.seed, settings.search_truncation)
    normalization, tests, fid, *others = (
        _draw(generator, count, seed) for count, seed in zip(_counts(settings)[1:], seeds[1:], strict=True)
    )
    shared = min(settings.raised, settings.fid_samples) if settings.fid_pool == "shared" else 0
    return Pools(shared, search, normalization, tests, torch.cat([tests[:shared], fid[shared:]]), *others)


def introduce(editor: Any, generator: Any, count: int, seed: int, bound: float | None = None) -> None:
    """Tell an editor that asks for it the z behind a draw of latents, if the generator can say."""
    if hasattr(editor, "meet") and hasattr(generator, "sample_noise"):
        arguments = (count, seed, bound) if bound else (count, seed)
        latents = (generator.sample_truncated if bound else generator.sample)(*arguments)
        editor.meet(latents, generator.sample_noise(*arguments))


def introduce_pools(editor: Any, generator: Any, settings: Settings) -> None:
    for number, (count, seed) in enumerate(zip(_counts(settings), pool_seeds(settings.seed), strict=True)):
        introduce(editor, generator, count, seed, None if number else _bound(generator, settings.search_truncation))


def search_pool_of(stored: Mapping[str, Any], generator: Any, editor: Any) -> Tensor:
    """Draw a stored run's search pool again, and introduce it to the editor."""
    count, seed = stored["search_samples"], stored["seed"]
    truncation = search_of(generator, stored["protocol"])[1]
    introduce(editor, generator, count, pool_seeds(seed)[0], _bound(generator, truncation))
    return draw_search_pool(generator, count, seed, truncation)

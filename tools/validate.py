"""Measure the figures of docs/faces.md: draft against mobile, and the compact predictors against dlib.

    python -m tools.validate [METHOD ...]

Each of 600 seeded faces is edited once. The methods take turns, with a random index and an amount
uniform on [-5, 5]. dlib always reads the mobile image, averaged down to 256 px.
"""

import sys
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from scipy import stats
from torch import Tensor

import bench
from bench.devices import keep_freed_memory
from bench.metrics.edit_errors import identity_error
from bench_predictors.compact import Compact

from .dlib_reference import read_with_dlib
from .faces import from_bytes, to_bytes
from .fit_draft import psnr

SEED = 20_000
FACES = 600
REACH = 5


def edited_pairs(generator: bench.Generator, methods: Sequence[str], count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Return (2 * count, 512) latents, the unedited ones first, and the (count,) amounts."""
    random = torch.Generator().manual_seed(seed + 1)
    plain = generator.sample(count, seed)
    edited, amounts = plain.clone(), REACH * (2 * torch.rand(count, generator=random) - 1)
    for turn, method in enumerate(methods):
        editor, rows = bench.load_editor(method, generator), torch.arange(turn, count, len(methods))
        index = torch.randint(editor.num_directions, rows.shape, generator=random)
        edited[rows] = editor.edit(plain[rows], index, amounts[rows])
    return torch.cat([plain, edited]), amounts


def agreement(first: ArrayLike, second: ArrayLike, ranks: bool = False) -> str:
    """Give Pearson's or Spearman's correlation over the pairs without a NaN, with a 95% bootstrap interval."""
    pairs = np.column_stack([first, second])
    a, b = pairs[np.isfinite(pairs).all(axis=1)].T
    if ranks:
        a, b = stats.rankdata(a), stats.rankdata(b)
    result = stats.pearsonr(a, b)
    low, high = result.confidence_interval(method=stats.BootstrapMethod(n_resamples=2000, method="percentile", rng=0))
    return f"{result.statistic:.2f} ({low:.2f} to {high:.2f}, n = {len(a)})"


def change(values: np.ndarray) -> np.ndarray:
    """Subtract the values of the unedited faces, which come first, from those of the edited ones."""
    before, after = np.split(values, 2)
    return after - before


def print_roughness(generator: bench.Generator, predictors: bench.Predictors, count: int = 30) -> None:
    """Print how far a score lies from its neighbours' midpoint, on sweeps in steps of 0.15 towards other faces."""
    starts, ends = generator.sample(2 * count, SEED + 2).chunk(2)
    paths = starts[:, None] + torch.linspace(0, 3, 21)[:, None] * F.normalize(ends - starts)[:, None]
    sweeps = [predictors.score(generator.render(path)) for path in paths]
    for name, step in predictors.steps.items():
        scores = torch.stack([sweep[name] for sweep in sweeps])
        gaps = 100 * scores.diff(n=2).abs() / 2 / step
        print(f"{name}: roughness {gaps.mean():.1f}% of a step on average, {gaps.max():.0f}% at most")


def main() -> None:
    keep_freed_memory()
    methods = sys.argv[1:] or ["ganspace:directions=10", "random:directions=10"]
    mobile, draft = bench.load_generator("stylegan2-mobile"), bench.load_generator("stylegan2-draft")
    compact = Compact()
    # Leaving out the doubtful faces would flatter the scores, so the presence head refuses none here.
    compact.presence.threshold.fill_(-torch.inf)
    print_roughness(draft, compact)
    latents, amounts = edited_pairs(mobile, methods, FACES, SEED)
    full = torch.cat([to_bytes(F.avg_pool2d(mobile.render(latent), 4)) for latent in latents.split(1)])
    images = {
        "mobile": F.avg_pool2d(from_bytes(full), 2),
        "draft": torch.cat([draft.render(x) for x in latents.split(8)]),
    }
    for part, decibels in zip(["unedited", "edited"], psnr(images["draft"], images["mobile"]).chunk(2), strict=True):
        print(f"PSNR of draft, {part}: mean {decibels.mean():.1f} dB, lowest {decibels.min():.1f} dB")

    theirs = read_with_dlib(full)
    descriptors = theirs["identity"] - np.nanmean(theirs["identity"][:FACES], axis=0)
    their_errors = identity_error(*np.split(descriptors, 2))
    print("identity against dlib, from the amount alone:", agreement(amounts.abs(), their_errors, ranks=True))
    scores, errors = {}, {}
    for name, batch in images.items():
        parts = [compact.score(part) for part in batch.split(16)]
        scores[name] = {
            attribute: torch.cat([part[attribute] for part in parts]).numpy() for attribute in compact.steps
        }
        embeddings = torch.cat([compact.embed(part) for part in batch.split(16)]).numpy()
        errors[name] = identity_error(*np.split(embeddings, 2))
        print(f"{name}: no face found in {np.isnan(scores[name]['age']).sum()} of {len(batch)} images")
        for attribute in ("age", "gender"):
            ours = scores[name][attribute]
            print(f"{name} {attribute} against dlib:", agreement(ours[:FACES], theirs[attribute][:FACES]), end="")
            print("; changes:", agreement(change(ours), change(theirs[attribute])))
        print(f"{name} identity against dlib:", agreement(errors[name], their_errors, ranks=True))
        our_strangers = identity_error(embeddings[: FACES - 1], embeddings[1:FACES])
        their_strangers = identity_error(descriptors[: FACES - 1], descriptors[1:FACES])
        print("    between different people:", agreement(our_strangers, their_strangers, ranks=True))
        for turn, method in enumerate(methods):
            rows = slice(turn, None, len(methods))
            print(f"    {method}:", agreement(errors[name][rows], their_errors[rows], ranks=True))

    for attribute in compact.steps:
        a, b = scores["draft"][attribute], scores["mobile"][attribute]
        low, high = np.nanpercentile(a[:FACES], [5, 95])
        print(f"{attribute}, draft against mobile: {agreement(a[:FACES], b[:FACES])}", end="")
        print(f"; changes: {agreement(change(a), change(b))}; middle 90% from {low:.2f} to {high:.2f}")
    print("identity, draft against mobile:", agreement(errors["draft"], errors["mobile"], ranks=True))


if __name__ == "__main__":
    main()

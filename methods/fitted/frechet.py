"""The Fréchet basis (Choi et al., 2023): one global basis as the mean of the local ones."""

import sys
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

import bench
from bench.contracts import Generator
from bench.errors import InputError

from ..editors.directions import Directions
from .cache import Fit, fit_file, remembered
from .jacobians import draw_noise, jacobian, local_basis, mapping_of
from .means import ITERATIONS, basis_mean, subspace_mean
from .options import check_count, check_number, check_seed
from .principal import with_positive_peaks
from .pseudorank import ALPHA, THETA, pseudorank

SAMPLES, MOST_SAMPLES = 1000, 10_000
PILOT = 100
"""Latents whose local dimensions are averaged."""


def _directions_of(spec: str, generator: Generator) -> Tensor:
    """Read a method's directions off its edits, which must be the same at every latent."""
    editor, latents = bench.load_editor(spec, generator), generator.sample(2, 0).cpu()
    index, amount = torch.arange(editor.num_directions), torch.ones(editor.num_directions, dtype=latents.dtype)
    with torch.no_grad():
        edited = [editor.edit(latent.repeat(len(index), 1), index, amount) for latent in latents]
    if edited[0].ndim != 2 or not torch.allclose(edited[0] - latents[0], edited[1] - latents[1], atol=1e-3):
        raise InputError(
            f"frechet can refine only directions that are the same at every latent and layer, not '{spec}'."
        )
    return (edited[0] - latents[0]).double()


def _span(directions: Tensor) -> Tensor:
    _, values, frame = torch.linalg.svd(directions, full_matrices=False)
    if values[-1] < 1e-5 * values[0]:
        raise InputError(f"The first {len(directions)} directions to refine are not independent. Ask for fewer.")
    return frame


def _fit(mapping: nn.Module, noise: Tensor, size: int | None, given: Tensor | None, settings: dict[str, Any]) -> Fit:
    points = iter(track(noise, "Local bases", console=Console(stderr=True), transient=True))
    pilot = [local_basis(jacobian(mapping, z)) for _, z in zip(range(PILOT), points, strict=False)]
    variances, longer = (
        np.stack([basis.variances.double() for basis in pilot]),
        max(noise.shape[1], len(pilot[0].vectors)),
    )
    ranks = pseudorank(variances, longer, settings["theta"], settings["alpha"])
    if not (size := size or round(ranks.mean())):
        raise InputError(
            "No singular value of the mapping's Jacobian stands out from the rest, so it has no local dimension. "
            "Give one, as in frechet:directions=20."
        )
    size = min(size, variances.shape[1], sys.maxsize if given is None else len(given))
    later = [local_basis(jacobian(mapping, z)).vectors[:size].clone() for z in points]
    frames = torch.stack([*(basis.vectors[:size] for basis in pilot), *later])

    facts: dict[str, Any] = {"local_dimension": {"mean": float(ranks.mean()), "deviation": float(ranks.std())}}
    if given is None:
        mean = subspace_mean(frames, settings["iterations"])
        subspace, facts["subspace"] = mean.point, mean.report()
    else:
        subspace = _span(given[:size])
    mean = basis_mean(subspace, frames, settings["iterations"])
    return with_positive_peaks(mean.point), facts | {"basis": mean.report()}


def frechet(
    generator: Generator,
    *,
    directions: int | None = None,
    samples: int = SAMPLES,
    theta: float = THETA,
    alpha: float = ALPHA,
    iterations: int = ITERATIONS,
    refine: str | None = None,
    seed: int = 0,
) -> Directions:
    """The Fréchet mean of the mapping network's local bases (Fréchet Basis)."""
    check_count("directions", 1 if directions is None else directions)
    check_count("samples", samples, 2, MOST_SAMPLES)
    check_count("iterations", iterations, 0)
    check_number("theta", theta, 1e-6, 0.5)
    check_number("alpha", alpha, 1e-6, 0.5)
    check_seed(seed)
    mapping, noise = mapping_of(generator, "frechet"), draw_noise(generator, samples, seed)
    given = None if refine is None else _directions_of(str(refine), generator)
    settings = {"samples": samples, "theta": theta, "alpha": alpha, "iterations": iterations, "seed": seed}
    name = f"frechet {directions} {settings}"
    with torch.no_grad():
        evidence = [noise, mapping(noise), *mapping.state_dict().values(), *([] if given is None else [given])]
    basis, facts = remembered(fit_file(name, evidence), lambda: _fit(mapping, noise, directions, given, settings))
    for step in ("subspace", "basis"):
        if step in facts and not facts[step]["converged"]:
            print(
                f"frechet: the mean {step} had not converged after {facts[step]['iterations']} steps.", file=sys.stderr
            )
    return Directions(basis, fingerprint=name, provenance=settings | facts | ({"refines": refine} if refine else {}))

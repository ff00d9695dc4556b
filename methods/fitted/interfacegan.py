"""InterFaceGAN (Shen et al., 2020): for each attribute, the normal of a linear SVM. The one supervised method."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from bench.devices import full_precision
from bench.errors import InputError
from bench.loading import specs
from bench.loading.fingerprints import content_hash
from bench.loading.specs import Component, Device
from bench.metrics.intervals import Array
from bench.progress import Progress
from bench.scoring.batching import Batches
from bench.scoring.cache import open_cache
from bench.scoring.checked_calls import CheckedCalls
from bench.scoring.distributed import Renderers
from bench.scoring.scorer import Scorer

from ..editors.directions import Directions
from .cache import Fit, fit_file, remembered
from .options import check_count, check_number, check_seed
from .principal import fitting_seed

SAMPLES, EXTREMES = 4000, 0.25
LEAST_PER_CLASS = 5


def boundary(latents: Array, scores: Array, extremes: float) -> tuple[Array, float] | None:
    """Part the latents with the highest scores from those with the lowest. Return the normal and its accuracy."""
    from sklearn.svm import SVC

    latents, scores = latents[np.isfinite(scores)], scores[np.isfinite(scores)]
    if not len(scores):
        return None
    low, high = np.quantile(scores, [extremes, 1 - extremes])
    if low == high:  # Most scores are equal, as for a rare attribute, and so the others are the second class.
        above, below = (scores > high, scores <= high) if (scores > high).any() else (scores >= low, scores < low)
    else:
        above, below = scores >= high, scores <= low
    if min(above.sum(), below.sum()) < LEAST_PER_CLASS:
        return None
    # One scale for all coordinates makes the SVM's penalty mean the same in any latent space.
    rows = (latents[above | below] - latents.mean(axis=0)) / np.sqrt(latents.var(axis=0).sum())
    machine = SVC(kernel="linear", C=10.0, class_weight="balanced").fit(rows, above[above | below])
    return machine.coef_[0], float(machine.score(rows, above[above | below]))


def _scores(networks: CheckedCalls, latents: Tensor, path: Path) -> Array:
    """The scores wait in the cache until the fit is done, so that a stopped fit goes on."""
    progress = Progress(len(latents))
    progress.start("interfacegan: scoring latents", len(latents))
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")), progress.bar:
        with open_cache(path) as cache:
            found = Scorer(Renderers(Batches(networks)), cache, progress.advance).measure(
                None, latents, [[]], ["scores"]
            )
        with suppress(OSError):
            path.unlink()
    return np.asarray(found["scores"][0], float)


def _fit(networks: CheckedCalls, latents: Tensor, extremes: float, path: Path) -> Fit:
    scores = dict(zip(networks.attributes, _scores(networks, latents, path).T, strict=True))
    rows = latents.cpu().double().numpy()
    found = {
        name: made
        for name in networks.readers["scores"].object.steps
        if (made := boundary(rows, scores[name], extremes))
    }
    if not found:
        raise InputError(f"interfacegan has nothing to learn: no score varies over its {len(latents)} latents.")
    normals, accuracies = zip(*found.values(), strict=True)
    return torch.tensor(np.stack(normals)), {"training_accuracy": dict(zip(found, accuracies, strict=True))}


def interfacegan(
    generator: Any,
    *,
    predictors: Any = None,
    samples: int = SAMPLES,
    extremes: float = EXTREMES,
    seed: int = 0,
    device: Device = "cpu",
) -> Directions:
    """A linear SVM for each attribute, taught by the predictors (InterFaceGAN; supervised)."""
    check_count("samples", samples, 20, 20_000)
    check_number("extremes", extremes, 0.001, 0.5)
    check_seed(seed)
    if predictors is None and (predictors := getattr(generator, "default_predictors", None)) is None:
        raise InputError(
            "interfacegan learns from predictors, and this generator has no default ones. "
            "Give --predictors, or write interfacegan:predictors=NAME."
        )
    if not isinstance(predictors, Component):
        recipe = predictors if isinstance(predictors, specs.FoundSpec) else specs.find("predictors", predictors)
        predictors = recipe.build(device=device)
        if hasattr(predictors.object, "adapt_to"):
            predictors.entered().adapt_to(generator)
    maker = Component(generator, "generator", type(generator).__name__)
    networks = CheckedCalls(maker, {"scores": predictors}, torch.device(device))
    name = f"interfacegan {samples} {extremes} {seed}"
    with full_precision():
        latents = generator.sample(samples, fitting_seed(seed))
        some = [torch.tensor(networks.read("scores", networks.render(latent))) for latent in latents[:4].split(1)]
        hashes = content_hash(maker), content_hash(predictors, generator)
        path = fit_file(f"{name} {hashes} {networks.attributes}", [latents, *some])
        normals, facts = remembered(path, lambda: _fit(networks, latents, extremes, path.with_suffix(".sqlite")))
    facts = {"samples": samples, "extremes": extremes, "seed": seed, "predictors_hash": hashes[1], **facts}
    return Directions(normals, list(facts["training_accuracy"]), name, facts, taught_by=predictors.name)


interfacegan.takes = ("predictors", "device")  # type: ignore[attr-defined]

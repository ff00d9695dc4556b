"""Stages 3 to 6: what an edit of t̃ = 0.1 breaks. An attribute that never reached its step has no edit to test."""

import numpy as np
from torch import Tensor

from .. import metrics
from ..distances import Gaussian, frechet_distance, kernel_distance
from ..metrics import Array
from ..scorer import Edit
from .trial import Trial


def _complete(trial: Trial) -> bool:
    """An average over the reachable attributes alone would reward a method for missing the hard ones."""
    return len(trial.edits) == len(trial.settings.steps)


def _parts(trial: Trial, edit: Edit) -> list[tuple[Tensor, Edit]]:
    """Pair the test latents with their edit. The authors' code edits the second half the opposite way."""
    if not trial.settings.official:
        return [(trial.pools.tests, edit)]
    return list(zip(trial.pools.tests.chunk(2), [edit, edit._replace(amount=-edit.amount)], strict=False))


def _amounts(parts: list[tuple[Tensor, Edit]]) -> Array:
    return np.concatenate([np.full(len(latents), edit.amount) for latents, edit in parts])


def commutativity(trial: Trial) -> None:
    settings = trial.settings
    for group in settings.groups:
        if not set(group) <= trial.edits.keys():
            continue
        chain, title = [trial.edits[name] for name in group], "+".join(group)
        scores = trial.scores(trial.pools.tests, [chain, chain[::-1]], jpeg=True)
        for name in group:
            forward, reverse = scores[name]
            errors = metrics.commutativity_error(forward, reverse, settings.steps[name])
            trial.record("commutativity", "error", metrics.mean(errors, settings.seed), group=title, attribute=name)
            trial.keep("commutativity", title, "forward", name, forward)
            trial.keep("commutativity", title, "reverse", name, reverse)


def side_effects(trial: Trial) -> None:
    steps, seed = trial.settings.steps, trial.settings.seed
    before = trial.scores(trial.pools.tests, [[]])
    others, targets = [], []
    for target, edit in trial.edits.items():
        parts = _parts(trial, edit)
        scored = [trial.scores(latents, [[signed]]) for latents, signed in parts]
        after = {name: np.hstack([part[name] for part in scored]) for name in steps}
        changes = {name: (after[name][0] - before[name][0]) / step for name, step in steps.items()}
        for name in steps:
            error = metrics.side_effect_error(changes[name], changes[target], seed)
            trial.record("side_effects", "error", error, target=target, attribute=name)
            trial.keep("side-effects", target, "before", name, before[name][0])
            trial.keep("side-effects", target, "after", name, after[name][0], _amounts(parts))
            if name != target:
                others.append(changes[name])
                targets.append(changes[target])
    if others and _complete(trial):
        average = metrics.side_effect_error(np.column_stack(others), np.column_stack(targets), seed)
        trial.record("averages", "error", average, stage="side-effects")


def identity(trial: Trial) -> None:
    # The side effects are measured on these very images, so score them while they exist.
    before = trial.embeddings(trial.pools.tests, [], "identity", "scores")
    errors = []
    for target, edit in trial.edits.items():
        parts = _parts(trial, edit)
        after = np.vstack([trial.embeddings(latents, [signed], "identity", "scores") for latents, signed in parts])
        errors.append(metrics.identity_error(before, after))
        trial.record("identity", "error", metrics.mean(errors[-1], trial.settings.seed), target=target)
        trial.keep("identity", target, "error", "identity", errors[-1], _amounts(parts))
    if _complete(trial):
        trial.record("averages", "error", metrics.mean(np.column_stack(errors), trial.settings.seed), stage="identity")


def distances(trial: Trial) -> None:
    seed = trial.settings.seed
    fitted: Gaussian | np.ndarray
    if given := trial.reference:
        count, fitted = given.count, given.gaussian
        members = np.zeros((0, 1)) if given.features is None else given.features  # Without them there is no KID.
    else:
        members = trial.embeddings(trial.pools.fid_reference, [], "features")
        count, fitted = np.isfinite(members).all(axis=1).sum(), members
    unedited = trial.embeddings(trial.pools.fid, [], "features")
    for target, edit in trial.edits.items():
        edited = trial.embeddings(trial.pools.fid, [edit], "features")
        # The distance depends on the number of images, so the floor takes the same latents.
        same = unedited[np.isfinite(edited).all(axis=1)]
        kid = kernel_distance(edited, members, seed)
        trial.record(
            "fid",
            "fid",
            frechet_distance(edited, fitted, seed),
            target=target,
            strength=metrics.UNIT_EDIT,
            extractor=trial.scorer.networks.readers["features"].name,
            floor=frechet_distance(same, fitted, seed).value,
            n_reference=count,
            kid=kid.value,
            kid_low=kid.low,
            kid_high=kid.high,
            kid_floor=kernel_distance(same, members, seed).value,
        )

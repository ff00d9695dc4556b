"""The tests: what an edit of t̃ = 0.1 breaks. An attribute that never reached its step has no edit to test."""

import numpy as np
from numpy.typing import NDArray

from .. import metrics
from ..dci import dci
from ..distances import Gaussian, frechet_distance, kernel_distance
from ..metrics import NO_FIGURE, Array
from ..networks import Output
from ..results import DCI
from ..scorer import Edit, scaled
from .trial import Trial

NEEDS: dict[str, Output] = {"side-effects": "scores", "identity": "identity", "fid": "features"}


def _complete(trial: Trial) -> bool:
    """An average over the reachable attributes alone would reward a method for missing the hard ones."""
    return len(trial.edits) == len(trial.settings.steps)


def _amounts(trial: Trial, edit: Edit) -> Array:
    """Of each test latent. The authors' code edits the second half the opposite way."""
    return np.where(np.arange(len(trial.pools.tests)) < trial.settings.raised, edit.amount, -edit.amount)


def _tested(trial: Trial, edit: Edit | None, output: Output) -> NDArray[np.floating]:
    """Read `output` off its pool after the edit, and off the same images whatever later tests will want of them."""
    pools, raised = trial.pools, trial.settings.raised
    later = [needed for stage, needed in NEEDS.items() if stage in trial.pending]
    chain, opposite = ([edit], [edit._replace(amount=-edit.amount)]) if edit else ([], [])
    parts = [(pools.tests[: pools.shared], chain, later)]
    if output == "features":
        parts.append((pools.fid[pools.shared :], chain, []))
    else:
        later = [needed for needed in later if needed != "features"]
        parts += [(pools.tests[pools.shared : raised], chain, later), (pools.tests[raised:], opposite, later)]
    return np.vstack([trial.read(latents, edits, output, *also) for latents, edits, also in parts if len(latents)])


def commutativity(trial: Trial) -> None:
    settings = trial.settings
    for group in settings.groups:
        if not set(group) <= trial.edits.keys():
            continue
        chain, title = [trial.edits[name] for name in group], "+".join(group)
        scores = trial.scores(trial.pools.tests, [chain, chain[::-1]], jpeg=True, paired=True)
        for name in group:
            forward, reverse = scores[name]
            errors = metrics.commutativity_error(forward, reverse, settings.steps[name])
            trial.record("commutativity", "error", metrics.mean(errors, settings.seed), group=title, attribute=name)
            trial.keep("commutativity", title, "forward", name, forward)
            trial.keep("commutativity", title, "reverse", name, reverse)


def side_effects(trial: Trial) -> None:
    steps, seed = trial.settings.steps, trial.settings.seed
    before = trial.by_attribute(_tested(trial, None, "scores"))
    others, targets = [], []
    for target, edit in trial.edits.items():
        after = trial.by_attribute(_tested(trial, edit, "scores"))
        changes = {name: (after[name] - before[name]) / step for name, step in steps.items()}
        for name in steps:
            error = metrics.side_effect_error(changes[name], changes[target], seed)
            trial.record("side_effects", "error", error, target=target, attribute=name)
            trial.keep("side-effects", target, "before", name, before[name])
            trial.keep("side-effects", target, "after", name, after[name], _amounts(trial, edit))
            if name != target:
                others.append(changes[name])
                targets.append(changes[target])
    if others and _complete(trial):
        average = metrics.side_effect_error(np.column_stack(others), np.column_stack(targets), seed)
        trial.record("averages", "error", average, stage="side-effects")


def identity(trial: Trial) -> None:
    before, errors = _tested(trial, None, "identity"), []
    for target, edit in trial.edits.items():
        errors.append(metrics.identity_error(before, _tested(trial, edit, "identity")))
        trial.record("identity", "error", metrics.mean(errors[-1], trial.settings.seed), target=target)
        trial.keep("identity", target, "error", "identity", errors[-1], _amounts(trial, edit))
    if _complete(trial):
        trial.record("averages", "error", metrics.mean(np.column_stack(errors), trial.settings.seed), stage="identity")


def distances(trial: Trial) -> None:
    seed = trial.settings.seed
    fitted: Gaussian | np.ndarray
    if given := trial.reference:
        count, fitted = given.count, given.gaussian
        members = np.zeros((0, 1)) if given.features is None else given.features  # Without them there is no KID.
    else:
        members = trial.read(trial.pools.fid_reference, [], "features")
        count, fitted = np.isfinite(members).all(axis=1).sum(), members
    unedited = _tested(trial, None, "features")
    floors: dict[bytes, dict[str, float]] = {}
    for target, edit in trial.edits.items():
        for strength in trial.settings.strengths:
            edited = (
                _tested(trial, edit, "features")
                if strength == metrics.UNIT_EDIT
                else trial.read(trial.pools.fid, [scaled(edit, strength)], "features")
            )
            # The distance depends on the number of images, so the floor takes the same latents.
            usable = np.isfinite(edited).all(axis=1)
            if (key := usable.tobytes()) not in floors:
                floors[key] = {
                    "floor": frechet_distance(unedited[usable], fitted, seed).value,
                    "kid_floor": kernel_distance(unedited[usable], members, seed).value,
                }
            kid = kernel_distance(edited, members, seed)
            trial.record(
                "fid",
                "fid",
                frechet_distance(edited, fitted, seed),
                target=target,
                strength=strength,
                extractor=trial.scorer.networks.readers["features"].name,
                n_reference=count,
                kid=kid.value,
                kid_low=kid.low,
                kid_high=kid.high,
                **floors[key],
            )


def disentanglement(trial: Trial) -> None:
    """DCI of the editor's coordinates against the scores of unedited images."""
    if not hasattr(trial.editor.object, "coordinates"):
        trial.record("dci", "disentanglement", NO_FIGURE, status="not applicable")
        return
    codes, scores = trial.scorer.coordinates(trial.editor, trial.pools.dci), trial.scores(trial.pools.dci, [[]])
    found = dci(codes, np.vstack(list(scores.values())).T, trial.settings.seed)
    columns = {
        name + suffix: value
        for name in DCI
        for suffix, value in zip(("", "_low", "_high"), getattr(found, name), strict=False)
    }
    used = [name for name, counts in zip(scores, found.used, strict=True) if counts]
    status = "ok" if used else "too few scores that vary"
    trial.record(
        "dci",
        "informativeness",
        found.informativeness,
        status=status,
        coordinates=codes.shape[1],
        attributes="+".join(used),
        **columns,
    )
    for name, (column,) in scores.items():
        trial.keep("dci", name, "before", name, column)

"""The tests: what an edit of t̃ = 0.1 breaks. An attribute that never reached its step has no edit to test."""

import numpy as np
from numpy.typing import NDArray

from ..metrics import edit_errors, intervals
from ..metrics.dci import dci
from ..metrics.distances import Gaussian, frechet_distance, kernel_distance
from ..metrics.intervals import NO_FIGURE, Array
from ..runs.read import DCI
from ..scoring.checked_calls import Output
from ..scoring.scorer import Edit, scaled
from .method_run import MethodRun

NEEDS: dict[str, Output] = {"side-effects": "scores", "identity": "identity", "fid": "features"}


def _complete(run: MethodRun) -> bool:
    """An average over the reachable attributes alone would reward a method for missing the hard ones."""
    return len(run.edits) == len(run.settings.steps)


def _amounts(run: MethodRun, edit: Edit) -> Array:
    """Of each test latent. The authors' code edits the second half the opposite way."""
    return np.where(np.arange(len(run.pools.tests)) < run.settings.raised, edit.amount, -edit.amount)


def _tested(run: MethodRun, edit: Edit | None, output: Output) -> NDArray[np.floating]:
    """Read `output` off its pool after the edit, and off the same images whatever later tests will want of them."""
    pools, raised = run.pools, run.settings.raised
    later = [needed for stage, needed in NEEDS.items() if stage in run.pending]
    chain, opposite = ([edit], [edit._replace(amount=-edit.amount)]) if edit else ([], [])
    parts = [(pools.tests[: pools.shared], chain, later)]
    if output == "features":
        parts.append((pools.fid[pools.shared :], chain, []))
    else:
        later = [needed for needed in later if needed != "features"]
        parts += [(pools.tests[pools.shared : raised], chain, later), (pools.tests[raised:], opposite, later)]
    return np.vstack([run.read(latents, edits, output, *also) for latents, edits, also in parts if len(latents)])


def commutativity(run: MethodRun) -> None:
    settings = run.settings
    for group in settings.groups:
        if not set(group) <= run.edits.keys():
            continue
        chain, title = [run.edits[name] for name in group], "+".join(group)
        scores = run.scores(run.pools.tests, [chain, chain[::-1]], jpeg=True, paired=True)
        for name in group:
            forward, reverse = scores[name]
            errors = edit_errors.commutativity_error(forward, reverse, settings.steps[name])
            run.record("commutativity", "error", intervals.mean(errors, settings.seed), group=title, attribute=name)
            run.keep("commutativity", title, "forward", name, forward)
            run.keep("commutativity", title, "reverse", name, reverse)


def side_effects(run: MethodRun) -> None:
    steps, seed = run.settings.steps, run.settings.seed
    before = run.by_attribute(_tested(run, None, "scores"))
    others, targets = [], []
    for target, edit in run.edits.items():
        after = run.by_attribute(_tested(run, edit, "scores"))
        changes = {name: (after[name] - before[name]) / step for name, step in steps.items()}
        for name in steps:
            error = edit_errors.side_effect_error(changes[name], changes[target], seed)
            run.record("side_effects", "error", error, target=target, attribute=name)
            run.keep("side-effects", target, "before", name, before[name])
            run.keep("side-effects", target, "after", name, after[name], _amounts(run, edit))
            if name != target:
                others.append(changes[name])
                targets.append(changes[target])
    if others and _complete(run):
        average = edit_errors.side_effect_error(np.column_stack(others), np.column_stack(targets), seed)
        run.record("averages", "error", average, stage="side-effects")


def identity(run: MethodRun) -> None:
    before, errors = _tested(run, None, "identity"), []
    for target, edit in run.edits.items():
        errors.append(edit_errors.identity_error(before, _tested(run, edit, "identity")))
        run.record("identity", "error", intervals.mean(errors[-1], run.settings.seed), target=target)
        run.keep("identity", target, "error", "identity", errors[-1], _amounts(run, edit))
    if _complete(run):
        run.record("averages", "error", intervals.mean(np.column_stack(errors), run.settings.seed), stage="identity")


def distances(run: MethodRun) -> None:
    seed = run.settings.seed
    fitted: Gaussian | np.ndarray
    if given := run.reference:
        count, fitted = given.count, given.gaussian
        members = np.zeros((0, 1)) if given.features is None else given.features  # Without them there is no KID.
    else:
        members = run.read(run.pools.fid_reference, [], "features")
        count, fitted = np.isfinite(members).all(axis=1).sum(), members
    unedited = _tested(run, None, "features")
    floors: dict[bytes, dict[str, float]] = {}
    for target, edit in run.edits.items():
        for strength in run.settings.strengths:
            edited = (
                _tested(run, edit, "features")
                if strength == edit_errors.UNIT_EDIT
                else run.read(run.pools.fid, [scaled(edit, strength)], "features")
            )
            # The distance depends on the number of images, so the floor takes the same latents.
            usable = np.isfinite(edited).all(axis=1)
            if (key := usable.tobytes()) not in floors:
                floors[key] = {
                    "floor": frechet_distance(unedited[usable], fitted, seed).value,
                    "kid_floor": kernel_distance(unedited[usable], members, seed).value,
                }
            kid = kernel_distance(edited, members, seed)
            run.record(
                "fid",
                "fid",
                frechet_distance(edited, fitted, seed),
                target=target,
                strength=strength,
                extractor=run.scorer.networks.readers["features"].name,
                n_reference=count,
                kid=kid.value,
                kid_low=kid.low,
                kid_high=kid.high,
                **floors[key],
            )


def disentanglement(run: MethodRun) -> None:
    """DCI of the editor's coordinates against the scores of unedited images."""
    if not hasattr(run.editor.object, "coordinates"):
        run.record("dci", "disentanglement", NO_FIGURE, status="not applicable")
        return
    codes, scores = run.scorer.coordinates(run.editor, run.pools.dci), run.scores(run.pools.dci, [[]])
    found = dci(codes, np.vstack(list(scores.values())).T, run.settings.seed)
    columns = {
        name + suffix: value
        for name in DCI
        for suffix, value in zip(("", "_low", "_high"), getattr(found, name), strict=False)
    }
    used = [name for name, counts in zip(scores, found.used, strict=True) if counts]
    status = "ok" if used else "too few scores that vary"
    run.record(
        "dci",
        "informativeness",
        found.informativeness,
        status=status,
        coordinates=codes.shape[1],
        attributes="+".join(used),
        **columns,
    )
    for name, (column,) in scores.items():
        run.keep("dci", name, "before", name, column)

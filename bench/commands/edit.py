"""`bench edit`: a picture of one edit, or of a sequence."""

import math
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..devices import find_device, full_precision
from ..errors import InputError, unknown
from ..loading import specs
from ..loading.fingerprints import content_hash
from ..loading.specs import Component, FoundSpec, Kind
from ..options import check_range, read_strength, split_list
from ..protocol.pools import introduce, pool_seeds, search_pool_of
from ..reporting.report import sheets, style
from ..runs.read import Results, read_results, same_component
from ..scoring import self_checks
from ..scoring.checked_calls import CheckedCalls
from ..scoring.scorer import Edit, as_picture, scaled

MOST_IMAGES = 400
SIDE = 512
FRAMES_OF_ONE_EDIT = 4


@dataclass(frozen=True, kw_only=True)
class EditOptions:
    """See `bench edit --help`."""

    run: Path | None
    edits: Sequence[str]
    method: str | None
    gan: str | None
    predictors: str | None
    out: Path
    faces: int
    frames: int | None
    seed: int
    device: str | None


def _requests(given: Sequence[str]) -> list[tuple[str, str]]:
    pairs = [text.rpartition("=") for item in given for text in split_list(item)]
    if not pairs or not all(name.strip() for name, _, _ in pairs):
        raise InputError(
            "Write each --edit as ATTRIBUTE=STRENGTH, such as age=0.2, or as INDEX=AMOUNT, such as 3=-1.5."
        )
    return [(name.strip(), amount.strip()) for name, _, amount in pairs]


def _from_record(kind: Kind, option: str, spec: str, prefix: str = "") -> FoundSpec:
    """A run folder may be someone else's, so it does not get to name code to run."""
    recipe = specs.find(kind, spec)
    if recipe.source:
        raise InputError(f"The run's {kind} is Python code. To run it, add: {option} {shlex.quote(prefix + spec)}")
    return recipe


def _method_of(run: Results, given: str | None) -> tuple[str, FoundSpec]:
    methods = run.record["methods"]
    if given is None and len(methods) != 1:
        raise InputError(f"Choose one of the run's methods with --method: {', '.join(methods)}.")
    if given is None or given in methods:
        label = given or next(iter(methods))
        return label, _from_record("method", "--method", methods[label]["spec"], f"{label}=")
    named, spec = specs.split_label(given)
    with suppress(InputError):
        if (label := named or specs.find("method", spec).name) not in methods:
            label = next((label for label, method in methods.items() if method["spec"] == spec), label)
        if label in methods:
            return label, specs.find("method", spec)
    raise unknown("method of the run:", given, methods, "Or write LABEL=SPEC, with a SPEC that exists.")


def _edit(name: str, amount: str, directions: int, run: Results | None, label: str) -> tuple[Edit, str, float]:
    """Return the edit, and the name and number for its caption."""
    rows = run.frames["normalization"].to_dict("records") if run else []
    own = {row["attribute"]: row for row in rows if row["method"] == label}
    if name in own:
        if own[name]["status"] != "ok":
            raise InputError(
                f"'{label}' has no edit of {name}: it is {own[name]['status']}. Give an index in its place."
            )
        strength = read_strength(f"--edit {name}", amount)
        return scaled(Edit(int(own[name]["index"]), own[name]["amount"]), strength), name, strength
    if not name.isdecimal():
        if own:
            raise unknown("attribute", name, own, "Or give an index.")
        raise InputError(f"To edit '{name}' by name, give a run folder that has identified it. Or write INDEX=AMOUNT.")
    check_range("The index in --edit", int(name), 0, directions - 1)
    with suppress(ValueError):
        if math.isfinite(float(amount)):
            return Edit(int(name), float(amount)), f"index {name}", float(amount)
    raise InputError(f"--edit {name}={amount} has no number for its amount.")


def _load(options: EditOptions, run: Results | None, device: torch.device) -> tuple[CheckedCalls, Component[Any], str]:
    if run is None:
        if not (options.gan and options.method):
            raise InputError("Give a run folder, or else both --gan and --method.")
        gan, method = specs.find("generator", options.gan), specs.find("method", specs.split_label(options.method)[1])
        generator = gan.build(device=device)
        editor = method.build(generator.entered(), device=device, predictors=options.predictors)
        return CheckedCalls(generator, {}, device), editor, editor.name

    (label, method), components = _method_of(run, options.method), run.record["components"]
    stored, teacher = run.record["methods"][label], options.predictors
    gan = (
        specs.find("generator", options.gan)
        if options.gan
        else _from_record("generator", "--gan", components["generator"]["spec"])
    )
    if "predictors" in getattr(method.registered_factory, "takes", ()) and not teacher:
        teacher = _from_record("predictors", "--predictors", components["predictors"]["spec"]).spec
    generator = gan.build(device=device)
    if not options.gan and content_hash(generator) != components["generator"]["hash"]:
        raise InputError(f"The generator '{gan.spec}' has changed since the run. To use it anyway, name it with --gan.")
    networks = CheckedCalls(generator, {}, device, run.record["settings"]["protocol"] == "official")
    editor = method.build(generator.entered(), device=device, predictors=teacher)
    pool = search_pool_of(run.record["settings"], generator.entered(), editor.entered())
    if not same_component(
        stored, self_checks.editor_record(networks, editor, pool, stored["index"], run.record["settings"]["attributes"])
    ):
        raise InputError(
            f"'{editor.spec}' on '{gan.spec}' is not the editor that the run measured as '{label}', so the run's "
            "indices do not hold for it. Run it again."
        )
    return networks, editor, label


def draw_edits(options: EditOptions) -> None:
    """Draw a row for each latent: the original, then each edit on top of those before it."""
    requests, out = _requests(options.edits), options.out.expanduser()
    frames = (FRAMES_OF_ONE_EDIT if len(requests) == 1 else 1) if options.frames is None else options.frames
    style.check_format(out)
    check_range("--frames", frames, 1, MOST_IMAGES)
    check_range("--seed", options.seed, 0, 2**63 - 1)
    check_range("--faces", options.faces, 1, max(MOST_IMAGES // (1 + frames * len(requests)), 1))
    check_range("The number of columns", frames * len(requests), 1, MOST_IMAGES // 4)
    run = read_results(options.run.expanduser(), samples=False) if options.run else None
    with full_precision():
        networks, editor, label = _load(options, run, find_device(options.device))
        edits = [_edit(*request, editor.object.num_directions, run, label) for request in requests]
        generator, seed = networks.generator.entered(), pool_seeds(options.seed)[-1]
        introduce(editor.object, generator, options.faces, seed)
        stages, captions = [generator.sample(options.faces, seed)], ["original"]
        for (index, amount), name, number in edits:
            start = stages[-1]
            for share in np.arange(1, frames + 1) / frames:
                arguments = (torch.full((options.faces,), value) for value in (index, float(share * amount)))
                stages.append(networks.edit(editor, start, *arguments))
                captions.append(f"{name}\n{share * number:+.3g}")
        rows = [
            np.concatenate([as_picture(networks.render(stage[row : row + 1], SIDE), SIDE) for stage in stages])
            for row in range(options.faces)
        ]
    with style.styled():
        style.save(
            sheets.draw([sheets.Strip("", captions, row) for row in rows], max(rows[0].shape[1] / 160, sheets.INCHES)),
            out,
        )

"""`bench.run`: take every method through the protocol, and store what comes out."""

import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from .allocator import keep_freed_memory
from .cache import ScoreCache, open_cache
from .errors import EditorError
from .networks import full_precision
from .options import Options
from .preparation import Setup, prepare
from .progress import Progress
from .protocol.stages import STAGES, plan
from .protocol.trial import Trial
from .results import FORMAT_VERSION, Results
from .run_folder import CACHE, TABLES, RunFolder, open_folder
from .scorer import Edit, Scorer
from .tables import write_tables

LIBRARIES = ("latent-edit-bench", "torch", "numpy", "scipy", "pandas")


def _new_record(setup: Setup) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}},
        "device": str(setup.networks.device),
        "batch_size": setup.batch_size,
        "settings": setup.settings.binding(),
        "components": setup.components,
        "methods": {label: method.record for label, method in setup.methods.items()},
    }


def _stored_edits(folder: RunFolder, label: str) -> dict[str, Edit]:
    rows = folder.results.frames["normalization"]
    rows = rows[(rows["method"] == label) & (rows["status"] == "ok")]
    return {row["attribute"]: Edit(int(row["index"]), row["amount"]) for row in rows.to_dict("records")}


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        seconds[stage] = seconds.get(stage, 0.0) + time.perf_counter() - start


def _run_method(
    trial: Trial, stages: Mapping[str, int], method: Mapping[str, Any], folder: RunFolder, progress: Progress
) -> bool:
    """Run and store the stages. Return whether the editor got through them."""
    pending = dict(stages)
    try:
        for stage in stages:
            progress.start(f"{trial.label}: {stage}", pending.pop(stage))
            if trial.edits or stage not in trial.settings.tests:
                with _timed(folder.record["seconds"], stage):
                    STAGES[stage](trial)
    except EditorError as error:
        progress.drop(sum(pending.values()))
        progress.say(f"{trial.label} failed: {error}")
        rows = {"attribute": list(trial.settings.steps), "method": trial.label, "status": "failed", "n": 0}
        marks = {"normalization": pd.DataFrame(rows)} if "normalization" in stages else {}
        folder.commit(trial.label, method, list(marks), marks, str(error))
        return False
    folder.commit(trial.label, method, list(stages), trial.frames())
    return True


def _run_methods(setup: Setup, folder: RunFolder, cache: ScoreCache) -> list[str]:
    plans, failed = {}, []
    for label, method in setup.methods.items():
        stages = plan(setup.settings, method.record["num_directions"], method.given)
        if missing := {stage: work for stage, work in stages.items() if stage not in folder.finished(label)}:
            plans[label] = missing
    progress = Progress(sum(sum(stages.values()) for stages in plans.values()))
    scorer = Scorer(setup.networks, cache, setup.batch_size, progress.advance)
    with progress.bar:
        for label, stages in plans.items():
            method = setup.methods[label]
            trial = Trial(label, method.editor, method.given, setup.settings, method.pools, scorer, setup.reference)
            trial.edits = _stored_edits(folder, label)
            if not _run_method(trial, stages, method.record, folder, progress):
                failed.append(label)
    return failed


def execute(options: Options) -> tuple[Results, list[str]]:
    """Run the protocol. Return the whole run folder, and the labels of this command's methods that failed."""
    keep_freed_memory()
    with full_precision():
        setup = prepare(options)
        with open_folder(Path(options.out).expanduser(), _new_record(setup)) as folder:
            try:
                with open_cache(folder.path / CACHE) as cache:
                    failed = _run_methods(setup, folder, cache)
            finally:
                folder.record["images_rendered"] += setup.networks.images_rendered
                folder.save_record()
            write_tables({folder.path.name: folder.results}, folder.path / TABLES)
    return folder.results, failed


def run(**options: Any) -> dict[str, pd.DataFrame]:
    """Do what `bench run` does. Each option of the command is a keyword: `fid_samples` for `--fid-samples`.

        frames = bench.run(method=["ganspace", "ours=age.npy"], gan="stylegan2-draft", attributes=["age", "yaw"])

    A list may be a Python list or the command's text. A spec may be the object itself, and `method`
    may be a dict from labels to specs. `tests=[]` stops after the normalisation, as `bench identify` does.

    Returns:
        Every CSV file of the run folder, by its stem: `frames["side_effects"]`. An editor that failed
        raises nothing here; it has the status `failed` in `frames["normalization"]`.

    Raises:
        InputError: Where the command exits 2.
    """
    results, _ = execute(Options(**options))
    return results.frames

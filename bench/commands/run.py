"""`bench.run`: take every method through the protocol, and store what comes out."""

import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

import pandas as pd
import torch

from ..devices import find_device, full_precision, keep_freed_memory
from ..errors import EditorError
from ..options import Options
from ..progress import Progress
from ..protocol.identification.stage import match
from ..protocol.method_run import MethodRun
from ..protocol.stages import STAGES, WITHOUT_EDITS, plan
from ..reporting.tables import write_tables
from ..runs.read import FORMAT_VERSION, Results
from ..runs.write import CACHE, TABLES, RunFolder, open_folder
from ..scoring import distributed
from ..scoring.batching import Batches, Halving
from ..scoring.cache import ScoreCache, open_cache
from ..scoring.scorer import EDITS, Edit, Scorer
from ..workers import Workers, join_workers
from .prepare import Setup, load_networks, prepare

LIBRARIES = ("latent-edit-bench", "torch", "numpy", "scipy", "pandas")


def _new_record(setup: Setup) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}},
        "device": str(setup.batches.networks.device),
        "batch_size": setup.batches.batch.size,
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


def _stored_indices(folder: RunFolder, label: str) -> dict[str, int]:
    rows = folder.results.frames["identification"].dropna(subset="index")
    return {row["attribute"]: int(row["index"]) for row in rows[rows["method"] == label].to_dict("records")}


def _run_method(
    run: MethodRun,
    model: MethodRun | None,
    stages: Mapping[str, int],
    method: Mapping[str, Any],
    folder: RunFolder,
    progress: Progress,
) -> bool:
    """Run and store the stages. Return whether the editor got through them. `model` is the method to match."""
    pending = dict(stages)
    run.pending, run.edits = list(stages), _stored_edits(folder, run.label)
    try:
        if model and "identification" in stages:
            if "identification" not in folder.finished(model.label):
                raise EditorError(f"'{model.label}', which it is to match, failed")
            match(run, model, _stored_indices(folder, model.label))
        for stage in stages:
            progress.start(f"{run.label}: {stage}", pending.pop(stage))
            if run.edits or stage in WITHOUT_EDITS:
                with _timed(folder.record["seconds"], stage):
                    STAGES[stage](run)
    except EditorError as error:
        progress.drop(sum(pending.values()))
        progress.say(f"{run.label} failed: {error}")
        rows = {"attribute": list(run.settings.steps), "method": run.label, "status": "failed", "n": 0}
        marks = (
            {"normalization": pd.DataFrame(rows)}
            if "normalization" in stages and not folder.finished(run.label)
            else {}
        )
        folder.commit(run.label, method, list(marks), marks, str(error))
        return False
    folder.commit(run.label, method, list(stages), run.frames(), pictures=run.pictures)
    return True


def _run_methods(
    options: Options, setup: Setup, team: distributed.Renderers, folder: RunFolder, cache: ScoreCache
) -> list[str]:
    plans, failed = {}, []
    for label, method in setup.methods.items():
        stages = plan(setup.settings, method.record["num_directions"], method.given)
        if missing := {stage: work for stage, work in stages.items() if stage not in folder.finished(label)}:
            plans[label] = missing
    progress = Progress(sum(sum(stages.values()) for stages in plans.values()))

    def trial_of(label: str) -> MethodRun:
        method, edits = setup.methods[label], Halving(int(options.batch_size or EDITS))
        scorer = Scorer(team, cache, progress.advance, setup.settings.precision, edits)
        return MethodRun(label, method.editor, method.given, setup.settings, method.pools, scorer, setup.reference)

    with progress.bar:
        for label, stages in plans.items():
            record = setup.methods[label].record
            model = trial_of(record["match"]) if "match" in record else None
            if not _run_method(trial_of(label), model, stages, record, folder, progress):
                failed.append(label)
    return failed


def _lead(options: Options, device: torch.device, workers: Workers) -> tuple[Results, list[str]]:
    setup = prepare(options, device)
    team = distributed.Renderers(setup.batches, workers)
    team.muster(setup.components)
    with open_folder(options.folder, _new_record(setup)) as folder:
        try:
            with open_cache(folder.path / CACHE) as cache:
                failed = _run_methods(options, setup, team, folder, cache)
        finally:
            record = folder.record
            record["images_rendered"] += sum(team.rendered)
            record["seconds_in_networks"] = record.get("seconds_in_networks", 0.0) + setup.batches.seconds
            record.update(images_by_worker=team.rendered, batch_size=setup.batches.batch.size)
            folder.save_record()
        write_tables({folder.path.name: folder.results}, folder.path / TABLES)
        if len(setup.settings.strengths) > 1:
            from ..reporting.report.page import write_distance_plot

            write_distance_plot(folder.path, folder.results)
    return folder.results, failed


def execute(options: Options) -> tuple[Results, list[str]]:
    """Run the protocol. Return the whole run folder, and the labels of this command's methods that failed."""
    keep_freed_memory()
    device = find_device(options.device)
    workers = join_workers(device)

    def load() -> tuple[Batches, distributed.Components, torch.Tensor]:
        bench = load_networks(options, device, {})
        return bench.batches, bench.components, bench.pools.search

    with full_precision():
        if not workers.leads:
            return distributed.serve(workers, load)
        try:
            outcome = _lead(options, device, workers)
        except Exception as error:
            with suppress(RuntimeError):  # The error may be that they are gone.
                distributed.dismiss(workers, distributed.sendable(error))
            raise
        distributed.dismiss(workers, outcome)
        return outcome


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

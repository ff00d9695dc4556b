"""The folder of a training run: its checkpoint, log and plot. Runs of different settings never mix."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor

from bench.errors import InputError, describe
from bench.files import whole_file
from bench.runs.read import same_component

from ..formats.trained import CHECKPOINT, FORMAT_VERSION, LOG, RECORD, WEIGHTS, check_version, read_record
from .objective import MEASURES

PLOT = "loss.png"
PLOTTED_POINTS = 100


def _differences(stored: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    was, now = ({"method": record["method"], **record["recipe"]} for record in (stored, new))
    # Another method or recipe changes many settings at once, and is the one to name.
    names = [key for key in ("method", "name") if was[key] != now[key]] or [key for key in now if key != "steps"]
    found = [
        f"{'recipe' if key == 'name' else key.replace('_', ' ')} was {was[key]} and is now {now[key]}"
        for key in names
        if was[key] != now[key]
    ]
    if not same_component(stored["generator"], new["generator"]):
        before, after = stored["generator"]["spec"], new["generator"]["spec"]
        found.append(
            f"the weights or code of the generator '{after}' have changed"
            if before == after
            else f"the generator was '{before}' and is now '{after}'"
        )
    return found


def stored_recipe(folder: Path) -> str | None:
    """The name of the recipe that a run in the folder goes on with. `read_checkpoint` reports any damage."""
    with suppress(Exception):
        return torch.load(folder / CHECKPOINT, map_location="cpu", weights_only=True, mmap=True)["record"]["recipe"][
            "name"
        ]
    return None


def read_checkpoint(folder: Path, new: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the checkpoint from which the run that `new` describes goes on, or None in a fresh folder."""
    path, remedy = folder / CHECKPOINT, "Choose another --out. Nothing was changed."
    if not path.exists():
        if (folder / RECORD).exists():
            raise InputError(
                f"{folder} holds a trained {read_record(folder)['method']} editor, but no {CHECKPOINT} to go on from. "
                + remedy
            )
        if taken := [name for name in (WEIGHTS, LOG, PLOT, "run.json") if (folder / name).exists()]:
            raise InputError(f"{folder} is not a folder of `bench train`, and holds {', '.join(taken)}. {remedy}")
        return None
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        check_version(checkpoint, path)
    except InputError:
        raise
    except Exception as error:
        reason = describe(error).partition(". ")[0]
        raise InputError(f"{path} is damaged, or is not a checkpoint of `bench train` ({reason}). {remedy}") from error
    if found := _differences(checkpoint["record"], new):
        raise InputError(
            f"{folder} holds a training run of other settings: {'; '.join(found)}. "
            "Choose another --out, or repeat the stored settings. Nothing was changed."
        )
    if (done := checkpoint["learner"]["steps"]) > new["recipe"]["steps"]:
        raise InputError(f"{folder} has been trained for {done} steps, so --steps cannot be fewer. {remedy}")
    return checkpoint


def _log(history: Tensor) -> pd.DataFrame:
    index = pd.RangeIndex(1, len(history) + 1, name="step")
    return pd.DataFrame(history.numpy(), index=index, columns=list(MEASURES))


def write_checkpoint(folder: Path, checkpoint: Mapping[str, Any]) -> None:
    """The log is made from the checkpoint's history, so the two always tell of the same steps."""
    with whole_file(folder / CHECKPOINT) as scratch, scratch.open("wb") as file:
        torch.save({"format_version": FORMAT_VERSION, **checkpoint}, file)
    with whole_file(folder / LOG) as scratch:
        _log(checkpoint["history"]).to_csv(scratch)


def write_plot(folder: Path, history: Tensor) -> None:
    log = _log(history).reset_index()
    window = max(len(log) // PLOTTED_POINTS, 1)
    means = log.groupby(log.index // window).mean()
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    losses, accuracy = figure.subplots(1, 2)
    for name in MEASURES[:-1]:
        losses.plot(means["step"], means[name], label=name)
    accuracy.plot(means["step"], 100 * means["accuracy"], color="black")
    losses.legend(frameon=False)
    losses.set(xlabel="step", ylabel="loss" if window == 1 else f"loss, mean of {window} steps")
    accuracy.set(xlabel="step", ylabel="indices recognised (%)", ylim=(0, 100))
    with whole_file(folder / PLOT) as scratch:
        figure.savefig(scratch, format="png", dpi=110)

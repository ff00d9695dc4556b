"""A trained editor's folder: `editor.safetensors`, and `editor.json`, which is written last and describes it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save
from torch import Tensor

from bench import latent_space
from bench.contracts import Generator
from bench.errors import InputError, NotTrainedError, describe
from bench.files import sha256, whole_file, write_text

from .base import Trainable
from .curvilinear import Curvilinear
from .linear import Linear
from .subspace import InSubspace
from .warped import Warped

FORMAT_VERSION = 1
RECORD, WEIGHTS, CHECKPOINT, LOG = "editor.json", "editor.safetensors", "checkpoint.pt", "log.csv"
EDITORS: dict[str, type[Trainable]] = {"curvilinear": Curvilinear, "warped": Warped, "linear": Linear}


def assemble(kind: str, layout: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Trainable:
    editor = EDITORS[kind](**layout)
    if "axes" in tensors:
        editor = InSubspace(editor, tensors["mean"], tensors["axes"])
    editor.load_state_dict(tensors)
    return editor.requires_grad_(False).eval()


def write(folder: Path, editor: Trainable, record: Mapping[str, Any], landmarks: Mapping[str, Tensor]) -> None:
    """`record` holds `method` and `generator`, and whatever else tells how the editor was made."""
    parts = {"editor": editor.state_dict(), "landmarks": landmarks}
    tensors = {f"{part}.{key}": value.contiguous() for part, values in parts.items() for key, value in values.items()}
    with whole_file(folder / WEIGHTS) as scratch:
        scratch.write_bytes(save(tensors))
    whole = {"format_version": FORMAT_VERSION, **record, "layout": editor.layout(), "sha256": sha256(folder / WEIGHTS)}
    write_text(folder / RECORD, json.dumps(whole, indent=2) + "\n")


def check_version(record: Mapping[str, Any], path: Path) -> None:
    if record["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {record['format_version']}, and this release reads version {FORMAT_VERSION}. "
            "Upgrade latent-edit-bench."
        )


def read_record(folder: Path) -> dict[str, Any]:
    """Return `editor.json`, having checked that the weights are those that it describes."""
    remedy = "Copy the folder again, or repeat the `bench train` command that made it."
    try:
        record = json.loads((folder / RECORD).read_bytes())
        check_version(record, folder / RECORD)
        if sha256(folder / WEIGHTS) != record["sha256"]:
            raise InputError(f"{folder / WEIGHTS} is not the file that {RECORD} describes: its hash differs. {remedy}")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} holds no whole editor ({describe(error)}). {remedy}") from error
    return record


def load(folder: Path, generator: Generator, name: str | None = None) -> Trainable:
    record, tensors = read_record(folder), load_file(folder / WEIGHTS)

    def part(prefix: str) -> dict[str, Tensor]:
        return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

    if reason := latent_space.difference(generator, record["generator"], part("landmarks.")):
        raise NotTrainedError(
            f"The editor '{name or folder}' was trained on '{record['generator']['spec']}', and this generator has "
            f"another latent space: {reason}",
            record["method"],
        )
    return assemble(record["method"], record["layout"], part("editor."))


def _refuse_if_overtaken(folder: Path) -> None:
    steps, logged = read_record(folder)["recipe"]["steps"], len((folder / LOG).read_bytes().split()) - 1
    if logged > steps:
        raise InputError(
            f"The training in {folder} has gone on to step {logged} and not finished, and its editor is still that of "
            f"step {steps}. Repeat its `bench train` command, or give {folder / RECORD} for the earlier editor."
        )


def read(path: Path, generator: Generator) -> Trainable | None:
    """Read the output of `bench train`, given as its folder or as one of the editor's two files."""
    folder = path.parent if path.name in {RECORD, WEIGHTS} else path
    if (folder / RECORD).exists():
        if path == folder and (folder / CHECKPOINT).exists() and (folder / LOG).exists():
            _refuse_if_overtaken(folder)
        return load(folder, generator)
    if (folder / CHECKPOINT).exists() and (folder / LOG).exists():
        raise InputError(
            f"The training in {folder} has not finished, so it holds no editor yet. Repeat its `bench train` command; "
            "to stop where it is, give --steps the last step in log.csv."
        )
    if (folder / WEIGHTS).exists():
        raise InputError(f"{folder} has {WEIGHTS} but no {RECORD}. Copy both files from the trained folder.")
    return None

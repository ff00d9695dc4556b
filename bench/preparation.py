"""Load and check everything that a run needs, before any long work and before anything is written."""

import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import specs
from .contracts import Editor, Generator
from .errors import EditorError, InputError, describe
from .fingerprints import content_hash, identity_record
from .networks import Networks, Output
from .options import Options
from .protocol.pools import Pools, draw_pools
from .protocol.settings import Settings, given_indices, resolve
from .specs import Component, Recipe

BATCH_SIZE = 16
MAX_DIRECTIONS = 100_000
PROBED_INDICES = 256
RENDER_TOLERANCE = 0.004
"""Half a grey level, on average."""


@dataclass(frozen=True)
class Method:
    editor: Component[Editor]
    given: dict[str, int]
    record: dict[str, Any]


@dataclass(frozen=True)
class Setup:
    settings: Settings
    pools: Pools
    networks: Networks
    batch_size: int
    components: dict[str, dict[str, Any]]
    methods: dict[str, Method]


def _device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.ones(1, device=device).cpu()
    except Exception as error:
        reason = describe(error).partition(". ")[0]
        raise InputError(f"--device {name} cannot be used ({reason}). Try --device cpu.") from error
    return device


def _find_methods(given: Any) -> dict[str, Recipe]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        items = given if isinstance(given, list | tuple) else [given]
        pairs = [specs.split_label(item) if isinstance(item, str) else (None, item) for item in items]
    if not pairs:
        raise InputError("No method was given. Name at least one with --method; `bench list` shows the built-in ones.")
    recipes: dict[str, Recipe] = {}
    for given_label, spec in pairs:
        recipe = specs.find("method", spec)
        label = recipe.name if given_label is None else str(given_label)
        if not label.strip() or any(unicodedata.category(letter) in {"Cc", "Cs"} for letter in label):
            raise InputError(f"The label {label!r} is empty or holds a control character. Write --method LABEL=SPEC.")
        if label in recipes:
            raise InputError(
                f"Two methods have the label '{label}': {recipes[label].spec} and {recipe.spec}. "
                "Give each its own with --method LABEL=SPEC."
            )
        recipes[label] = recipe
    return recipes


@contextmanager
def _first_call(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what} raised {describe(error)}. Fix that and run again.") from error


def _probe_generator(networks: Networks, latents: Tensor, batch_size: int) -> Tensor:
    with _first_call(f"render of '{networks.generator.spec}'"):
        images = torch.cat([networks.render(part) for part in latents.split(batch_size)])
        alone = networks.render(latents[:1])
    if (images[:1] - alone).float().abs().mean() > RENDER_TOLERANCE * alone.float().abs().mean().clamp_min(1):
        raise InputError(
            f"The generator '{networks.generator.spec}' made two different images of one latent, which would count "
            "as errors of the editors. Fix its noise, and let no layer use batch statistics or dropout."
        )
    return images


def _probe_editor(networks: Networks, editor: Component[Editor], latent: Tensor, indices: Tensor, size: int) -> Tensor:
    shifts = []
    try:
        for index in indices.split(size):
            amount = 1.5 - 2.5 * (index % 2)
            edited = networks.edit(editor, latent.expand(len(index), -1), index, amount)
            shifts.append((edited.cpu() - latent.cpu()).flatten())
    except EditorError:
        return torch.zeros(1)  # The stage that meets the fault reports it.
    return torch.cat(shifts)


def _readers(
    options: Options, settings: Settings, generator: Generator, predictors: Component[Any], device: torch.device
) -> dict[Output, Component[Any]]:
    readers: dict[Output, Component[Any]] = {"scores": predictors}
    if "identity" in settings.tests:
        readers["identity"] = predictors
    if "fid" in settings.tests:
        spec = getattr(generator, "default_features", None) if options.features is None else options.features
        readers["features"] = predictors if spec is None else specs.find("features", spec).build(device=device)
    return readers


def prepare(options: Options) -> Setup:
    """Raise `InputError` for whatever is wrong with `options`, the cheapest checks first."""
    device = _device(options.device)
    gan = specs.find("generator", options.gan)
    recipes = _find_methods(options.method)
    if options.predictors is not None:
        specs.find("predictors", options.predictors)
    if options.features is not None:
        specs.find("features", options.features)

    generator = gan.build(device=device)
    spec = getattr(generator.object, "default_predictors", None) if options.predictors is None else options.predictors
    if spec is None:
        raise InputError(
            f"The generator '{gan.spec}' has no default predictors. Give --predictors: file.py:factory for your own, "
            f"or for faces one of {', '.join(specs.registered('predictors'))}."
        )
    predictors = specs.find("predictors", spec).build(device=device)
    settings = resolve(options, generator.object, predictors.object)
    networks = Networks(generator, _readers(options, settings, generator.object, predictors, device), device)
    batch_size = int(options.batch_size or getattr(generator.object, "batch_size", BATCH_SIZE))

    # Hashes come before the first call, which may leave tensors of its own behind.
    digest = content_hash(generator)
    digests = {output: content_hash(reader, generator.object) for output, reader in networks.readers.items()}
    with _first_call(f"sample of '{gan.spec}'"):
        pools = draw_pools(generator.entered(), settings)
    images = _probe_generator(networks, pools.search[:2], batch_size)
    components = {"generator": identity_record(generator, images, digest)}
    for output, reader in networks.readers.items():
        with _first_call(f"Reading the {output} with '{reader.spec}'"):
            rows = np.concatenate([networks.read(output, part) for part in images.split(batch_size)])
        if output == "scores":
            rows = rows / [predictors.object.steps[name] for name in networks.attributes]
        components["predictors" if output == "scores" else output] = identity_record(reader, rows, digests[output])

    editors = {label: recipe.build(generator.object, device=device) for label, recipe in recipes.items()}
    counts = {label: int(editor.object.num_directions) for label, editor in editors.items()}
    methods = {}
    for label, given in given_indices(options.index, list(settings.steps), counts).items():
        editor, searched = editors[label], len(given) < len(settings.steps)
        if searched and counts[label] > MAX_DIRECTIONS:
            raise InputError(
                f"'{label}' has {counts[label]:,} directions, and the search takes at most {MAX_DIRECTIONS:,}. "
                "Offer fewer, or give every attribute its --index."
            )
        indices = torch.arange(min(counts[label], PROBED_INDICES)) if searched else torch.tensor(sorted(given.values()))
        digest = content_hash(editor, generator.object)
        shifts = _probe_editor(networks, editor, pools.search[:1], indices, batch_size)
        record = identity_record(editor, shifts, digest) | {"num_directions": counts[label], "index": given}
        methods[label] = Method(editor, given, record)
    return Setup(settings, pools, networks, batch_size, components, methods)

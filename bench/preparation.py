"""Load and check everything that a run needs, before any long work and before anything is written."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from . import probes, specs
from .contracts import Editor, Generator
from .errors import InputError, NotTrainedError
from .fingerprints import content_hash, identity_record
from .networks import Networks, Output, blamed_on
from .options import Options
from .protocol.pools import Pools, draw_pools
from .protocol.settings import Settings, given_indices, resolve
from .specs import Component, Recipe
from .workers import find_device

BATCH_SIZE = 16
MAX_DIRECTIONS = 100_000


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
    device = find_device(options.device)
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
    with blamed_on(f"sample of '{gan.spec}'"):
        pools = draw_pools(generator.entered(), settings)
    images = probes.render(networks, pools.search[:2], batch_size)
    components = {"generator": identity_record(generator, images, digest)}
    for output, reader in networks.readers.items():
        rows = probes.read(networks, output, images, batch_size)
        components["predictors" if output == "scores" else output] = identity_record(reader, rows, digests[output])

    try:
        editors = {label: recipe.build(generator.object, device=device) for label, recipe in recipes.items()}
    except NotTrainedError as error:  # An editor's factory does not know the generator's spec.
        raise NotTrainedError(error.cause, error.method, gan.spec) from error
    counts = {label: int(editor.object.num_directions) for label, editor in editors.items()}
    methods = {}
    for label, given in given_indices(options.index, list(settings.steps), counts).items():
        editor, searched = editors[label], len(given) < len(settings.steps)
        if searched and counts[label] > MAX_DIRECTIONS:
            raise InputError(
                f"'{label}' has {counts[label]:,} directions, and the search takes at most {MAX_DIRECTIONS:,}. "
                "Offer fewer, or give every attribute its --index."
            )
        indices = range(counts[label]) if searched else sorted(given.values())
        digest = content_hash(editor, generator.object)
        shifts = probes.edit(networks, editor, pools.search, indices, batch_size)
        record = identity_record(editor, shifts, digest) | {"num_directions": counts[label], "index": given}
        methods[label] = Method(editor, given, record)
    return Setup(settings, pools, networks, batch_size, components, methods)

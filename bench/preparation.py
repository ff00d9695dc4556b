"""Load and check everything that a run needs, before any long work and before anything is written."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import probes, reference, specs
from .contracts import Editor, Generator
from .errors import InputError, NotTrainedError
from .fingerprints import content_hash, identity_record
from .networks import Networks, Output, blamed_on
from .options import Options, split_list
from .protocol.pools import Pools, draw_pools, draw_search_pool
from .protocol.settings import Settings, given_indices, resolve
from .reference import Reference
from .specs import Component, Recipe
from .weights import fetch_all
from .workers import find_device

BATCH_SIZE = 16
MAX_DIRECTIONS = 100_000


@dataclass(frozen=True)
class Method:
    editor: Component[Editor]
    given: dict[str, int]
    pools: Pools
    record: dict[str, Any]


@dataclass(frozen=True)
class Setup:
    settings: Settings
    reference: Reference | None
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


def _find_readers(options: Options, gan: Recipe, defaults: Any) -> dict[Output, Recipe | None]:
    """`defaults` is the generator or its factory. None stands for the predictors' own embedding."""
    spec = getattr(defaults, "default_predictors", None) if options.predictors is None else options.predictors
    if options.predictors is None and options.protocol == "official":
        spec = getattr(defaults, "official_predictors", None) or spec
    if spec is None:
        raise InputError(
            f"The generator '{gan.spec}' has no default predictors: the built-in ones score only photographs of "
            "aligned faces. Give --predictors: file.py:factory for your own, or if it does make such faces, one of "
            f"{', '.join(specs.registered('predictors'))}."
        )
    readers: dict[Output, Recipe | None] = {"scores": specs.find("predictors", spec)}
    tests = split_list(options.tests)
    identity = None if options.identity is None else specs.find_embedder(options.identity)
    spec = getattr(defaults, "default_features", None) if options.features is None else options.features
    features = None if spec is None else specs.find("features", spec)
    if "identity" in tests:
        readers["identity"] = identity
    if "fid" in tests:
        readers["features"] = features or identity
    return readers


def _fetch_ahead(options: Options, gan: Recipe, methods: Iterable[Recipe]) -> None:
    """Get every file that is known to be needed, so that one message can list all that are missing."""
    factory = gan.registered_factory
    known = hasattr(factory, "default_predictors") or options.predictors is not None
    readers = filter(None, _find_readers(options, gan, factory).values()) if known else ()
    fetch_all([file for recipe in [gan, *readers, *methods] for file in recipe.needs(factory)])


def _build_readers(
    options: Options, gan: Recipe, generator: Generator, device: torch.device
) -> dict[Output, Component[Any]]:
    recipes = _find_readers(options, gan, generator)
    fetch_all([file for recipe in recipes.values() if recipe for file in recipe.needs()])
    built = {recipe: recipe.build(device=device) for recipe in dict.fromkeys(recipes.values()) if recipe}
    predictors = next(iter(built.values()))
    readers = {output: built[recipe] if recipe else predictors for output, recipe in recipes.items()}
    if hasattr(predictors.object, "adapt_to"):
        predictors.entered().adapt_to(generator)
    return readers


def _reference(path: Path, networks: Networks, extractor: dict[str, Any], images: Tensor, batch_size: int) -> Reference:
    def embed(pictures: Tensor) -> NDArray[np.floating]:
        return networks.read("features", pictures.to(images.device))  # Where the generator leaves its own.

    if path.is_dir():
        return reference.from_images(path, embed, batch_size, images.shape[1])
    return reference.from_file(path, extractor, embed, embed(images[:1]).shape[1])


def prepare(options: Options) -> Setup:
    """Raise `InputError` for whatever is wrong with `options`, the cheapest checks first."""
    device = find_device(options.device)
    gan = specs.find("generator", options.gan)
    recipes = _find_methods(options.method)
    reference_path = None if options.reference is None else Path(options.reference).expanduser()
    if reference_path and not reference_path.exists():
        raise InputError(f"The reference {reference_path.absolute()} does not exist. Check the path.")
    _fetch_ahead(options, gan, recipes.values())

    generator = gan.build(device=device)
    readers = _build_readers(options, gan, generator.object, device)
    settings = resolve(options, generator.object, readers["scores"].object)
    networks = Networks(generator, readers, device, settings.official)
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
    if settings.official and hasattr(readers["scores"].object, "score_jpeg"):
        readers["jpeg_scores"] = readers["scores"]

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
        own = pools
        if truncation := getattr(editor.object, "search_truncation", None):
            own = replace(pools, search=draw_search_pool(generator.entered(), settings, truncation))
            record["search_truncation"] = truncation
        methods[label] = Method(editor, given, own, record)

    given_reference = None
    if reference_path and "fid" in settings.tests:
        given_reference = _reference(reference_path, networks, components["features"], images, batch_size)
        settings = replace(settings, reference=given_reference.digest)
        name = reference_path.resolve().name
        components["reference"] = {
            "name": name,
            "spec": str(options.reference),
            "hash": settings.reference,
            "probe": [],
        }
    return Setup(settings, given_reference, networks, batch_size, components, methods)

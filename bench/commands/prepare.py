"""Load and check everything that a run needs, before any long work and before anything is written."""

import sys
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..contracts import Editor, Generator
from ..errors import InputError, NotTrainedError, unknown
from ..loading import specs
from ..loading.fingerprints import content_hash, identity_record
from ..loading.specs import Component, FoundSpec
from ..options import Options, split_list
from ..protocol import reference
from ..protocol.pools import Pools, draw_pools, draw_search_pool, introduce_pools
from ..protocol.reference import Reference
from ..protocol.settings import Settings, given_indices, resolve
from ..runs.read import RECORD, read_record
from ..runs.write import refuse_conflicts
from ..scoring import self_checks
from ..scoring.batching import Batches
from ..scoring.checked_calls import CheckedCalls, Output, blamed_on
from ..weights.lookup import fetch_all

MAX_DIRECTIONS = 100_000


@dataclass(frozen=True)
class Method:
    editor: Component[Editor]
    given: dict[str, int]
    pools: Pools
    record: dict[str, Any]


@dataclass(frozen=True)
class Bench:
    """What every worker loads: the networks that turn latents into scores, and what `run.json` says of them."""

    settings: Settings
    pools: Pools
    batches: Batches
    components: dict[str, dict[str, Any]]
    images: Tensor
    """Two of the generator's."""


@dataclass(frozen=True)
class Setup:
    settings: Settings
    reference: Reference | None
    batches: Batches
    components: dict[str, dict[str, Any]]
    methods: dict[str, Method]


def _find_methods(given: Any) -> dict[str, FoundSpec]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        items = given if isinstance(given, list | tuple) else [given]
        pairs = [specs.split_label(item) if isinstance(item, str) else (None, item) for item in items]
    if not pairs:
        raise InputError("No method was given. Name at least one with --method; `bench list` shows the built-in ones.")
    recipes: dict[str, FoundSpec] = {}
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


def _find_readers(options: Options, gan: FoundSpec, defaults: Any) -> dict[Output, FoundSpec | None]:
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
    readers: dict[Output, FoundSpec | None] = {"scores": specs.find("predictors", spec)}
    tests = split_list(options.tests)
    identity = None if options.identity is None else specs.find_embedder(options.identity)
    spec = getattr(defaults, "default_features", None) if options.features is None else options.features
    features = None if spec is None else specs.find("features", spec)
    if {"identity", "figures"} & set(tests):
        readers["identity"] = identity
    if "fid" in tests:
        readers["features"] = features or identity
    return readers


def _fetch_ahead(options: Options, gan: FoundSpec, methods: Iterable[FoundSpec]) -> None:
    """Get every file that is known to be needed, so that one message can list all that are missing."""
    factory = gan.registered_factory
    known = hasattr(factory, "default_predictors") or options.predictors is not None
    readers = filter(None, _find_readers(options, gan, factory).values()) if known else ()
    fetch_all([file for recipe in [gan, *readers, *methods] for file in recipe.needs(factory)])


def _build_readers(
    options: Options, gan: FoundSpec, generator: Generator, device: torch.device
) -> dict[Output, Component[Any]]:
    recipes = _find_readers(options, gan, generator)
    fetch_all([file for recipe in recipes.values() if recipe for file in recipe.needs()])
    built = {recipe: recipe.build(device=device) for recipe in dict.fromkeys(recipes.values()) if recipe}
    predictors = next(iter(built.values()))
    readers = {output: built[recipe] if recipe else predictors for output, recipe in recipes.items()}
    if hasattr(predictors.object, "adapt_to"):
        predictors.entered().adapt_to(generator)
    return readers


def _reference(path: Path, bench: Bench) -> Reference:
    def embed(images: Tensor) -> NDArray[np.floating]:
        there = images.to(bench.images.device)  # Where the generator leaves its own.
        parts = bench.batches.batch.map(lambda rows: bench.batches.networks.read("features", there[rows]), len(there))
        return np.concatenate(parts)

    if path.is_dir():
        return reference.from_images(path, embed, bench.batches.batch.size, bench.images.shape[1])
    return reference.from_file(path, bench.components["features"], embed, embed(bench.images[:1]).shape[1])


def load_networks(options: Options, device: torch.device, stored: Mapping[str, Any]) -> Bench:
    gan = specs.find("generator", options.gan)
    generator = gan.build(device=device)
    readers = _build_readers(options, gan, generator.object, device)
    settings = resolve(options, generator.object, readers["scores"].object, stored)
    batches = Batches(networks := CheckedCalls(generator, readers, device, settings.official), options.batch_size)

    # Hashes come before the first call, which may leave tensors of its own behind.
    digest = content_hash(generator)
    digests = {output: content_hash(reader, generator.object) for output, reader in networks.readers.items()}
    with blamed_on(f"sample of '{gan.spec}'"):
        pools = draw_pools(generator.entered(), settings)
    images = self_checks.render(networks, pools.search[:2], batches.batch.size)
    components = {"generator": identity_record(generator, images, digest)}
    for output, reader in networks.readers.items():
        rows = self_checks.read(networks, output, images, batches.batch.size)
        components["predictors" if output == "scores" else output] = identity_record(reader, rows, digests[output])
    if settings.official and hasattr(readers["scores"].object, "score_jpeg"):
        readers["jpeg_scores"] = readers["scores"]
    networks.compile = options.compile
    return Bench(settings, pools, batches, components, images)


def _method(label: str, editor: Component[Editor], given: dict[str, int], bench: Bench) -> Method:
    settings, networks, pools = bench.settings, bench.batches.networks, bench.pools
    count, searched = int(editor.object.num_directions), len(given) < len(settings.steps)
    if searched and count > MAX_DIRECTIONS:
        raise InputError(
            f"'{label}' has {count:,} directions, and the search takes at most {MAX_DIRECTIONS:,}. "
            "Offer fewer, or give every attribute its --index."
        )
    introduce_pools(editor.entered(), networks.generator.object, settings)
    record = self_checks.editor_record(
        networks, editor, pools.search, given, list(settings.steps), bench.batches.batch.size
    )
    if truncation := getattr(editor.object, "search_truncation", None):
        search = draw_search_pool(networks.generator.entered(), settings.search_samples, settings.seed, truncation)
        pools = replace(pools, search=search)
        record["search_truncation"] = truncation
    return Method(editor, given, pools, record)


def _methods(options: Options, recipes: Mapping[str, FoundSpec], bench: Bench) -> dict[str, Method]:
    networks, attributes = bench.batches.networks, list(bench.settings.steps)
    given_indices(options.index, attributes, dict.fromkeys(recipes, sys.maxsize))  # Before an editor is fitted.
    try:
        offered: dict[str, Any] = {"device": networks.device, "predictors": networks.readers["scores"]}
        editors = {label: recipe.build(networks.generator.entered(), **offered) for label, recipe in recipes.items()}
    except NotTrainedError as error:  # An editor's factory does not know the generator's spec.
        raise NotTrainedError(error.cause, error.method, networks.generator.spec) from error
    counts = {label: int(editor.object.num_directions) for label, editor in editors.items()}
    given = given_indices(options.index, attributes, counts)
    model_first = sorted(editors, key=lambda label: label != options.match)
    methods = {label: _method(label, editors[label], given[label], bench) for label in model_first}
    for label in model_first[1:] if options.match else ():
        methods[label].record["match"] = options.match
    return methods


def prepare(options: Options, device: torch.device) -> Setup:
    """Raise `InputError` for whatever is wrong with `options`, the cheapest checks first."""
    gan, recipes = specs.find("generator", options.gan), _find_methods(options.method)
    if options.match is not None and options.match not in recipes:
        raise unknown("method label in --match:", options.match, recipes)
    reference_path = None if options.reference is None else Path(options.reference).expanduser()
    if reference_path and not reference_path.exists():
        raise InputError(f"The reference {reference_path.absolute()} does not exist. Check the path.")
    stored = read_record(options.folder)["settings"] if (options.folder / RECORD).exists() else {}
    _fetch_ahead(options, gan, recipes.values())

    bench = load_networks(options, device, stored)
    settings, components = bench.settings, bench.components
    known = {name: value for name, value in settings.binding().items() if name != "reference"}
    refuse_conflicts(options.folder, {"settings": known, "components": components, "methods": {}})
    methods, given_reference = _methods(options, recipes, bench), None
    if reference_path and "fid" in settings.tests:
        given_reference = _reference(reference_path, bench)
        settings = replace(settings, reference=given_reference.digest)
        name = reference_path.resolve().name
        components["reference"] = {
            "name": name,
            "spec": str(options.reference),
            "hash": settings.reference,
            "probe": [],
        }
    return Setup(settings, given_reference, bench.batches, components, methods)

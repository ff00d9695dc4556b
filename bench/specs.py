"""Turn a spec into a component. A spec is a registered name, a path, or `file.py:factory`."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import torch

from . import plugins
from .contracts import Editor, Features, Generator, Predictors
from .errors import InputError, describe, unknown

Kind = Literal["generator", "method", "predictors", "features"]
Spec = str | os.PathLike[str]
Device = str | torch.device
T = TypeVar("T")

FACTORY_SEED = 0
REQUIRED: dict[Kind, tuple[str, ...]] = {
    "generator": ("latent_dim", "sample", "render"),
    "method": ("num_directions", "edit"),
    "predictors": ("steps", "score", "embed"),
    "features": ("embed",),
}
COUNTS = {"generator": ("latent_dim", "num_layers", "batch_size"), "method": ("num_directions",)}


@dataclass(frozen=True)
class Component(Generic[T]):
    """A loaded object, its default label, and the plug-in file that made it, if one did."""

    object: T
    name: str
    spec: str
    source: Path | None = None

    def entered(self) -> T:
        """Return the object, ready to import its own neighbours."""
        plugins.enter(self.source.parent if self.source else None)
        return self.object


@dataclass(frozen=True)
class Recipe:
    """A spec that has been found but not yet built, so that a typing error costs no loading time."""

    kind: Kind
    name: str
    spec: str
    factory: Callable[..., Any]
    source: Path | None = None

    def build(self, *arguments: Any, device: Device = "cpu") -> Component[Any]:
        try:
            # A factory that draws from torch's global generator then makes the same object every time.
            with torch.random.fork_rng(devices=[]), torch.enable_grad():
                torch.default_generator.manual_seed(FACTORY_SEED)
                made = self.factory(*arguments)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            takes = "the generator" if arguments else "no argument"
            raise InputError(
                f"Could not load the {self.kind} '{self.spec}': {describe(error)}. "
                f"Fix that and run again; the factory is called with {takes}."
            ) from error
        if self.kind == "features" and callable(made) and not hasattr(made, "embed"):
            made = _Called(made)
        _check(self.kind, made, self.spec)
        if isinstance(made, torch.nn.Module):
            made.to(device).eval()
        return Component(made, self.name, self.spec, self.source)


class _Called(torch.nn.Module):
    """A feature extractor given as a plain network or function."""

    def __init__(self, function: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.embed = function


def _check(kind: Kind, made: Any, spec: str) -> None:
    if missing := [member for member in REQUIRED[kind] if not hasattr(made, member)]:
        raise InputError(
            f"The {kind} '{spec}' is a {type(made).__name__}, which lacks {', '.join(missing)}. "
            f"It must have {', '.join(REQUIRED[kind])}."
        )
    for member in COUNTS.get(kind, ()):
        count = getattr(made, member, 1)
        if not isinstance(count, Integral) or int(count) < 1:
            raise InputError(f"The {kind} '{spec}' has {member} = {count!r}. It must be a whole number from 1 up.")
    if kind == "method" and np.shape(getattr(made, "direction_names", [])) not in {(0,), (made.num_directions,)}:
        raise InputError(f"The direction_names of '{spec}' must be a list of {made.num_directions} names, or absent.")
    if kind == "predictors":
        steps = dict(made.steps) if hasattr(made.steps, "keys") else {}
        sizes = (isinstance(step, Real) and 0 < float(step) < float("inf") for step in steps.values())
        if not steps or not all(sizes) or not all(isinstance(name, str) and name for name in steps):
            raise InputError(
                f"The predictors '{spec}' have steps = {made.steps!r}. "
                "It must map each attribute's name to a positive number, such as {'age': 0.1, 'yaw': 5.0}."
            )


def registered(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group=f"bench.{group}"), key=lambda point: point.name)}


def _split_factory(spec: str) -> tuple[Path, str | None]:
    match = re.fullmatch(r"(.+\.py):([^:/\\]*)", spec, re.DOTALL)
    return Path(os.path.expanduser(match[1] if match else spec)), match[2] if match else None


def _exists(kind: Kind, spec: str) -> bool:
    return spec in registered(kind) or (bool(spec) and os.path.exists(_split_factory(spec)[0]))


def split_label(text: str) -> tuple[str | None, str]:
    """Split `[LABEL=]SPEC`. Either may hold `=` itself: the longest spec that exists wins."""
    if "=" not in text or _exists("method", text):
        return None, text
    cuts = [match.start() for match in re.finditer("=", text)]
    cut = next((cut for cut in cuts if _exists("method", text[cut + 1 :])), cuts[0])
    return text[:cut], text[cut + 1 :]


def _call_factory(path: Path, name: str, *arguments: Any) -> Any:
    module = plugins.execute(path)
    if not callable(getattr(module, name, None)):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        raise unknown(f"factory in {path}:", name, own)
    return getattr(module, name)(*arguments)


def _read_path(kind: Kind, path: Path, *arguments: Any) -> Any:
    for point in registered(f"{kind}.readers").values():
        if (made := point.load()(path, *arguments)) is not None:
            return made
    formats = ", a folder of `bench train`, .npy, .pt or .pth direction files" if kind == "method" else ""
    raise InputError(
        f"{path} is in no format from which a {kind} can be read. "
        f"Give a name ({', '.join(registered(kind))}){formats}, or file.py:factory."
    )


def find(kind: Kind, spec: Any) -> Recipe:
    """Look a spec up without loading it. Anything but a string or a path is taken as the object itself."""
    if not isinstance(spec, str | os.PathLike):
        return Recipe(kind, type(spec).__name__, type(spec).__name__, lambda *_: spec)
    names = registered(kind)
    if isinstance(spec, str) and spec in names:
        point = names[spec]
        return Recipe(kind, spec, spec, lambda *arguments: point.load()(*arguments))
    spec = os.fspath(spec)
    path, factory = _split_factory(spec)
    if not _exists(kind, spec):
        if len(path.parts) > 1 or path.suffix:
            raise InputError(f"The {kind} '{spec}' was not found: {path.absolute()} does not exist. Check the path.")
        raise unknown(kind, spec, names, "Or give a path, or file.py:factory.")
    if factory:
        return Recipe(kind, factory, spec, partial(_call_factory, path, factory), path.resolve())
    if path.suffix == ".py":
        raise InputError(f"'{spec}' names no factory. Add the function that makes the {kind}: {path}:factory.")
    name = Path(os.path.abspath(path)).name if path.is_dir() else path.stem
    return Recipe(kind, name, spec, partial(_read_path, kind, path))


def load_generator(spec: Spec, device: Device = "cpu") -> Generator:
    """Load a generator by name or from `file.py:factory`."""
    return find("generator", spec).build(device=device).object


def load_editor(spec: Spec, generator: Generator, device: Device = "cpu") -> Editor:
    """Load an editor of `generator` by name, from a trained folder or direction files, or from `file.py:factory`."""
    return find("method", spec).build(generator, device=device).object


def load_predictors(spec: Spec, device: Device = "cpu") -> Predictors:
    """Load a set of predictors by name or from `file.py:factory`."""
    return find("predictors", spec).build(device=device).object


def load_features(spec: Spec, device: Device = "cpu") -> Features:
    """Load a feature extractor for the Fréchet distance and KID, by name or from `file.py:factory`."""
    return find("features", spec).build(device=device).object

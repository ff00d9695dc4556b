"""List what a component's behaviour can be seen to depend on, so that a change can be noticed and named.

The walk starts at the object. It goes through its attributes, and through the user's classes and functions to the
globals, closures and modules that they name. It does not go into libraries.
"""

import hashlib
import re
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch

from .user_files import is_users

State = dict[str, str | None]
"""A number or a short hash under each name. None marks something that changes by itself, such as a counter."""

NAMED_DEPTH = 2
"""Things deeper than this share the name of what holds them."""
DEVICE = re.compile(r"(cpu|cuda|mps)(:\d+)?")
TORCH_INTERNALS = set(vars(torch.nn.Module())) - {"_modules", "_parameters", "_buffers"}


class _Item(NamedTuple):
    """Something that the walk has reached, and the names that led to it."""

    path: tuple[str, ...]
    value: Any
    is_held: bool = False
    """Whether the component holds it as data. The tensors that it holds are in its hash already."""


def array_bytes(array: torch.Tensor | np.ndarray) -> bytes:
    if isinstance(array, np.ndarray):
        return b"" if array.dtype.hasobject else np.asarray(array).tobytes()
    flat = array.detach().to_dense().cpu().flatten().contiguous()
    return flat.view(torch.uint8).numpy().tobytes() if flat.numel() else b""


def _codes(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _of_function(function: FunctionType) -> Iterator[_Item]:
    # Bytecode differs between versions of Python, so its name holds the version.
    title = f"the code of {function.__qualname__} ({sys.implementation.cache_tag})"
    names: list[str] = []
    for code in _codes(function.__code__):
        constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
        yield _Item((title, ""), [code.co_code, code.co_names, constants])
        names += code.co_names
    yield _Item((title, ""), [function.__defaults__, function.__kwdefaults__])
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield _Item((name,), cell.cell_contents)
        except ValueError:  # The variable has not been assigned yet.
            continue
    for name in dict.fromkeys(names):
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType):
            members = vars(value) if is_users(value.__name__) else {}
            yield from (_Item((f"{name}.{member}",), members[member]) for member in names if member in members)
        elif value is not None:
            yield _Item((name,), value)


def _of_class(owner: type) -> Iterator[_Item]:
    for each in owner.__mro__:
        members = vars(each) if is_users(each.__module__) else {}
        for name, value in members.items():
            if isinstance(value, FunctionType) or not name.startswith("__"):
                yield _Item((f"{each.__name__}.{name}",), value)


def _of_object(item: _Item) -> Iterator[_Item]:
    owner = type(item.value)
    if not (is_users(owner.__module__) or isinstance(item.value, torch.nn.Module | Namespace | SimpleNamespace)):
        return
    yield _Item(item.path, owner)
    for name, value in getattr(item.value, "__dict__", {}).items():
        if not (isinstance(item.value, torch.nn.Module) and name in TORCH_INTERNALS):
            yield _Item((*item.path, name), value, item.is_held)


def _children(item: _Item) -> Iterator[_Item]:
    path, value, is_held = item
    if isinstance(value, dict):
        for key, member in value.items():
            yield _Item((*path, str(key) if isinstance(key, str | Number) else ""), member, is_held)
    elif isinstance(value, list | tuple):
        yield from (_Item((*path, "", ""), member, is_held) for member in value)
    elif isinstance(value, set | frozenset):
        yield _Item(path, sorted(repr(member) for member in value if isinstance(member, str | Number)))
    elif isinstance(value, FunctionType):
        yield from _of_function(value) if is_users(value.__module__) else ()
    elif isinstance(value, MethodType):
        yield _Item(path, [value.__self__, value.__func__], is_held)
    elif isinstance(value, partial):
        yield _Item(path, [value.func, value.args, value.keywords])
    elif isinstance(value, staticmethod | classmethod | property):
        yield _Item(path, value.fget if isinstance(value, property) else value.__func__)
    elif isinstance(value, type):
        yield from _of_class(value)
    else:
        yield from _of_object(item)


def _leaves(root: Any, apart_from: Any) -> Iterator[tuple[str, Any]]:
    """Yield each plain value under the name that a user would know it by."""
    pending = [_Item((), root, is_held=True)]
    seen = {id(apart_from): apart_from}  # The objects are kept so that no id is used twice.
    while pending:
        item = pending.pop()
        name = ".".join(filter(None, item.path[:NAMED_DEPTH])) or "its content"
        if isinstance(item.value, torch.Tensor | np.ndarray):
            if not item.is_held:
                yield name, hashlib.sha256(array_bytes(item.value)).digest()
        elif isinstance(item.value, Number | np.generic | str | bytes | PurePath | Enum | slice | range | None):
            if not (isinstance(item.value, str) and DEVICE.fullmatch(item.value)):
                yield name, item.value
        elif id(item.value) not in seen:
            seen[id(item.value)] = item.value
            pending += reversed(list(_children(item)))


def take_state(root: Any, apart_from: Any = None) -> State:
    """List the state of `root`, leaving out the object `apart_from`. Text is only hashed, since it may be private."""
    grouped: defaultdict[str, list[Any]] = defaultdict(list)
    for name, value in _leaves(root, apart_from):
        grouped[name].append(value)

    def summary(values: list[Any]) -> str:
        if len(values) == 1 and isinstance(values[0], Number):
            return str(values[0])
        return "#" + hashlib.sha256(repr(values).encode()).hexdigest()[:12]

    return {name: summary(values) for name, values in grouped.items()}


def settled(before: Mapping[str, str | None], after: Mapping[str, str | None]) -> State:
    """Combine the states on either side of some work. What has changed by itself says nothing about the user."""
    return {name: value if before.get(name) == after.get(name) else None for name, value in {**after, **before}.items()}

"""Options at the end of a spec, as in `biggan:class=207` or `axes.npy:layout=columns,layers=0-7`."""

import inspect
import keyword
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..errors import InputError, unknown

OPTION = r"\s*[A-Za-z_]\w*\s*=[^,:=]*"


def _value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text.strip()


def split_options(spec: str) -> tuple[str, dict[str, Any]]:
    """Return the spec without its options, and the options.

    >>> split_options("stylegan2:space=z,truncation=0.7")
    ('stylegan2', {'space': 'z', 'truncation': 0.7})
    """
    match = re.fullmatch(rf"(.+):({OPTION}(?:,{OPTION})*),?", spec, re.DOTALL)
    if not match:
        return spec, {}
    pairs = [pair.split("=") for pair in match[2].split(",")]
    options = {name.strip(): _value(value) for name, value in pairs}
    if len(options) < len(pairs):
        raise InputError(f"'{spec}' gives an option twice. Keep one.")
    return match[1], options


def _known(function: Callable[..., Any]) -> list[str] | None:
    """The names of the keyword-only parameters, or None if the function takes any."""
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return [parameter.name.rstrip("_") for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


def accepts(function: Callable[..., Any], name: str) -> bool:
    return (known := _known(function)) is None or name in known


def call_with(function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any], what: str) -> Any:
    """Pass the options to the function's keyword-only parameters. `class` goes to `class_`."""
    if not options or (known := _known(function)) is None:
        return function(*arguments, **options)
    for name in options:
        if name not in known:
            raise unknown(f"option of {what}:", name, known) if known else InputError(f"{what} takes no options.")
    return function(*arguments, **{name + "_" * keyword.iskeyword(name): value for name, value in options.items()})

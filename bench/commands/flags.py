"""Give a command a flag for each field of a set of options."""

from dataclasses import field, make_dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Parameter
from pydantic.fields import FieldInfo

from ..options import REPEATABLE, Options


def _typed_as(option: FieldInfo) -> Any:
    """Return the type in which the command line reads an option. Python may also give it lists and objects."""
    if REPEATABLE in option.metadata:
        return list[str]
    types = get_args(option.annotation) or (option.annotation,)
    return next((each for each in (bool, int, float, Path) if each in types), str)


def flags_of(options: type[Options]) -> Any:
    """Make a dataclass whose fields cyclopts turns into flags. A flag that is not given is None."""
    fields = []
    for name, option in options.model_fields.items():
        text = " ".join(str(option.description).split())
        if type(option.default) in (int, str):
            text += f" Default: {option.default}."
        parameter = Parameter(help=text, show_default=False, allow_leading_hyphen=name == "strengths")
        if option.is_required():
            fields.append((name, Annotated[_typed_as(option), parameter], field()))
        else:
            fields.append((name, Annotated[_typed_as(option) | None, parameter], field(default=None)))
    required_first = sorted(fields, key=lambda each: not options.model_fields[each[0]].is_required())
    flags = make_dataclass(options.__name__, required_first, kw_only=True)
    flags.__module__ = __name__  # Otherwise cyclopts takes it for a class of the standard library.
    return Parameter(name="*")(flags)


def given(flags: Any) -> dict[str, Any]:
    """Return the flags that the user gave, as keywords."""
    return {name: value for name, value in vars(flags).items() if value is not None}

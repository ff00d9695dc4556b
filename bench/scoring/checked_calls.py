"""Call the components on one batch, and hold each to its contract."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..contracts import Editor, Generator
from ..errors import EditorError, InputError, describe
from ..loading.specs import Component

Output = Literal["scores", "jpeg_scores", "identity", "features"]
Rows = dict[Output, NDArray[np.floating]]
SCORES: dict[Output, str] = {"scores": "score", "jpeg_scores": "score_jpeg"}
"""The outputs that are scores, each with the predictors' member that gives it."""
DTYPES: dict[Output, type[np.floating]] = dict.fromkeys(SCORES, np.float64) | {
    "identity": np.float32,
    "features": np.float32,
}


@contextmanager
def blamed_on(
    what: str, remedy: str = "Fix that and run again.", passing: Sequence[type[Exception]] = ()
) -> Iterator[None]:
    """Turn what a component raises into a message that names it."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (InputError, EditorError, *passing)):
            raise
        raise InputError(f"{what} raised {describe(error)}. {remedy}") from error


def to_host(output: Output, rows: Tensor) -> NDArray[np.floating]:
    values = rows.cpu().double().numpy().astype(DTYPES[output])
    values[~np.isfinite(values)] = np.nan
    return values


def _shape(value: Any) -> str:
    return f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"


def _defined_together(component: Any, shortcut: str, *members: str) -> bool:
    """Whether `shortcut` exists and stands for `members`. A subclass or wrapper that changes one has left it behind."""

    def owner(name: str) -> Any:
        return next(
            (place for place in (component, *type(component).__mro__) if name in getattr(place, "__dict__", ())), None
        )

    return owner(shortcut) is not None and all(owner(name) is owner(shortcut) for name in members)


@dataclass
class CheckedCalls:
    generator: Component[Generator]
    readers: Mapping[Output, Component[Any]]
    """The component that reads each output off an image."""
    device: torch.device
    official: bool = False
    compile: bool = False
    images_rendered: int = field(default=0, init=False)
    _image_shapes: dict[int | None, torch.Size] = field(default_factory=dict, init=False)
    _compiled: dict[tuple[int, str], Callable[..., Any]] = field(default_factory=dict, init=False)

    def _copy_for(self, component: Component[Any], tensor: Tensor) -> Tensor:
        """A copy, since a plug-in may write to its input. Only a module is known to be on our device."""
        return tensor.to(self.device if isinstance(component.object, torch.nn.Module) else tensor.device, copy=True)

    def _call(self, component: Component[Any], member: str, inputs: Tensor, *more: Any) -> Any:
        function, key = getattr(component.entered(), member), (id(component.object), member)
        if self.compile and key not in self._compiled:
            self._compiled[key] = torch.compile(function)
        return self._compiled.get(key, function)(self._copy_for(component, inputs), *more)

    def edit(self, editor: Component[Editor], latents: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        latents = self._copy_for(editor, latents)
        amounts = amount.to(latents.device, torch.promote_types(latents.dtype, torch.float32), copy=True)
        try:
            member = "edit_officially" if self.official and hasattr(editor.object, "edit_officially") else "edit"
            edited = getattr(editor.entered(), member)(latents, index.to(latents.device, copy=True), amounts)
        except (Exception, SystemExit) as error:
            raise EditorError(f"edit raised {describe(error)}") from error
        count, width = len(index), self.generator.object.latent_dim
        layers = getattr(self.generator.object, "num_layers", None)
        if layers is None and isinstance(edited, Tensor) and edited.ndim == 3:
            layers = edited.shape[1]
        if not isinstance(edited, Tensor) or edited.shape not in {(count, width), (count, layers, width)}:
            raise EditorError(f"edit returned {_shape(edited)} for latents of {_shape(latents)}")
        broken = ~edited.isfinite().flatten(1).all(dim=1).cpu()
        if broken.any():
            raise EditorError(
                f"edit returned NaN or infinity at index {index[broken][0]}, amount {amount[broken][0]:g}"
            )
        return edited.detach().to(latents.dtype)

    def coordinates(self, editor: Component[Any], latents: Tensor) -> Tensor:
        try:
            rows = editor.entered().coordinates(self._copy_for(editor, latents))
        except (Exception, SystemExit) as error:
            raise EditorError(f"coordinates raised {describe(error)}") from error
        if not isinstance(rows, Tensor) or rows.ndim != 2 or len(rows) != len(latents) or not rows.numel():
            raise EditorError(f"coordinates returned {_shape(rows)} for latents of {_shape(latents)}")
        if not rows.isfinite().all():
            raise EditorError("coordinates returned NaN or infinity")
        return rows.detach().cpu().double()

    def side_for(self, outputs: Sequence[Output]) -> int | None:
        """The size to which all these outputs' readers would average an image down, if there is one."""
        sides = {getattr(self.readers[output].object, "averages_to", None) for output in outputs}
        return sides.pop() if len(sides) == 1 else None

    def render(self, latents: Tensor, side: int | None = None) -> Tensor:
        """With `side`, a generator that can save work by it may make the images that small."""
        generator = self.generator
        side = side if _defined_together(generator.object, "render_for", "render") else None
        # A generator need not say whether it has layers. If it chokes on them, they are the editor's fault.
        on_trial = latents.ndim == 3 and not hasattr(generator.object, "num_layers")
        try:
            with blamed_on(f"The generator '{generator.spec}'"):
                images = self._call(generator, *(("render_for", latents, side) if side else ("render", latents)))
            if not isinstance(images, Tensor) or images.ndim != 4 or len(images) != len(latents):
                raise InputError(
                    f"The generator's render returned {_shape(images)} for {len(latents)} latents. "
                    f"It must return a tensor of shape ({len(latents)}, C, H, W)."
                )
            if images.shape[1:] != self._image_shapes.setdefault(side, images.shape[1:]):
                raise InputError("The generator's images change their size. They must all have one shape.")
        except InputError as error:
            if on_trial:
                raise EditorError(
                    f"the generator cannot render the edit's {_shape(latents)}: {describe(error.__cause__ or error)}"
                ) from error
            raise
        self.images_rendered += len(latents)
        return images

    def read(self, output: Output, images: Tensor) -> NDArray[np.floating]:
        """Return one row per image: its scores in the order of `attributes`, or its embedding."""
        return to_host(output, self.read_on_device([output], images)[output])

    def read_on_device(self, outputs: Sequence[Output], images: Tensor) -> dict[Output, Tensor]:
        """Like `read`, with no wait for the device. A network that serves several outputs runs once."""
        predictors = self.readers["scores"] if "scores" in outputs else None
        embedders = [self.readers[output] for output in outputs if output not in SCORES]
        answers: dict[tuple[int, str], Any] = {}
        found = {}
        for output in outputs:
            reader, member = self.readers[output], SCORES.get(output, "embed")
            with blamed_on(f"Reading the {output} with '{reader.spec}'", "For an image it cannot read, return NaN."):
                if (id(reader), member) in answers:
                    pass
                elif (
                    reader is predictors
                    and any(reader is other for other in embedders)
                    and _defined_together(reader.object, "score_and_embed", "score", "embed")
                ):
                    answers[id(reader), "score"], answers[id(reader), "embed"] = self._call(
                        reader, "score_and_embed", images
                    )
                else:
                    answers[id(reader), member] = self._call(reader, member, images)
                answer = answers[id(reader), member]
                rows = self._columns(reader, answer, len(images)) if output in SCORES else torch.as_tensor(answer)
            if rows.ndim != 2 or len(rows) != len(images):
                raise InputError(
                    f"embed of '{reader.spec}' returned {_shape(rows)}. It must return ({len(images)}, E)."
                )
            found[output] = rows.detach().clone()  # A view would keep its images alive.
        return found

    @property
    def attributes(self) -> list[str]:
        return sorted(self.readers["scores"].object.steps)

    def _columns(self, predictors: Component[Any], scores: Any, count: int) -> Tensor:
        for name in self.attributes:
            if not isinstance(scores, Mapping) or name not in scores or np.shape(scores[name]) != (count,):
                raise InputError(
                    f"score of '{predictors.spec}' gave no tensor of shape ({count},) for '{name}'. "
                    "It must return a dict with one score per image for every attribute in steps."
                )
        return torch.stack([torch.as_tensor(scores[name]) for name in self.attributes], dim=1)

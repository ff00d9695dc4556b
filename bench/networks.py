"""Call the components on one batch, and hold each to its contract."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .contracts import Editor, Generator, Predictors
from .errors import EditorError, InputError, describe
from .specs import Component

Output = Literal["scores", "jpeg_scores", "identity", "features"]
SCORES: dict[Output, str] = {"scores": "score", "jpeg_scores": "score_jpeg"}
"""The outputs that are scores, each with the predictors' member that gives it."""
DTYPES: dict[Output, type[np.floating]] = dict.fromkeys(SCORES, np.float64) | {
    "identity": np.float32,
    "features": np.float32,
}


@contextmanager
def full_precision() -> Iterator[None]:
    """No gradients, and no TF32: its rounding depends on the batch, and would pass for a commutativity error."""
    backends: tuple[Any, ...] = (torch.backends.cuda.matmul, torch.backends.cudnn)
    before = [backend.allow_tf32 for backend in backends]
    try:
        for backend in backends:
            backend.allow_tf32 = False
        with torch.no_grad():
            yield
    finally:
        for backend, allowed in zip(backends, before, strict=True):
            backend.allow_tf32 = allowed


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


def _shape(value: Any) -> str:
    return f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"


@dataclass
class Networks:
    generator: Component[Generator]
    readers: Mapping[Output, Component[Any]]
    """The component that reads each output off an image."""
    device: torch.device
    official: bool = False
    images_rendered: int = field(default=0, init=False)
    _image_shape: torch.Size | None = field(default=None, init=False)

    def _copy_for(self, component: Component[Any], tensor: Tensor) -> Tensor:
        """A copy, since a plug-in may write to its input. Only a module is known to be on our device."""
        return tensor.to(self.device if isinstance(component.object, torch.nn.Module) else tensor.device, copy=True)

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

    def render(self, latents: Tensor) -> Tensor:
        # A generator need not say whether it has layers. If it chokes on them, they are the editor's fault.
        on_trial = latents.ndim == 3 and not hasattr(self.generator.object, "num_layers")
        try:
            with blamed_on(f"The generator '{self.generator.spec}'", "If memory ran out, lower --batch-size."):
                images = self.generator.entered().render(self._copy_for(self.generator, latents))
            if not isinstance(images, Tensor) or images.ndim != 4 or len(images) != len(latents):
                raise InputError(
                    f"The generator's render returned {_shape(images)} for {len(latents)} latents. "
                    f"It must return a tensor of shape ({len(latents)}, C, H, W)."
                )
            self._image_shape = self._image_shape or images.shape[1:]
            if images.shape[1:] != self._image_shape:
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
        reader = self.readers[output]
        images = self._copy_for(reader, images)
        with blamed_on(f"Reading the {output} with '{reader.spec}'", "For an image that it cannot read, return NaN."):
            rows = (
                self._scores(reader, SCORES[output], images)
                if output in SCORES
                else torch.as_tensor(reader.entered().embed(images))
            )
        if rows.ndim != 2 or len(rows) != len(images):
            raise InputError(f"embed of '{reader.spec}' returned {_shape(rows)}. It must return ({len(images)}, E).")
        values = rows.detach().cpu().double().numpy().astype(DTYPES[output])
        values[~np.isfinite(values)] = np.nan
        return values

    @property
    def attributes(self) -> list[str]:
        return sorted(self.readers["scores"].object.steps)

    def _scores(self, predictors: Component[Predictors], member: str, images: Tensor) -> Tensor:
        scores = getattr(predictors.entered(), member)(images)
        for name in self.attributes:
            if not isinstance(scores, Mapping) or name not in scores or np.shape(scores[name]) != (len(images),):
                raise InputError(
                    f"score of '{predictors.spec}' gave no tensor of shape ({len(images)},) for '{name}'. "
                    "It must return a dict with one score per image for every attribute in steps."
                )
        return torch.stack([torch.as_tensor(scores[name]) for name in self.attributes], dim=1)

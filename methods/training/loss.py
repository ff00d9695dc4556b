"""What the trainer needs of an objective, supervised or not."""

from typing import Any

from torch import nn

from ..editors.base import Trainable


class Loss(nn.Module):
    """Holds an editor. Called on a batch, it returns the values of `measures`, of which the first is minimised.

    Attributes:
        recipe: Has at least `steps`, `batch_size`, `learning_rate`, `warmup` and `averaged`.
        precision: That of the networks which make and read images. The editor and the loss stay in float32.
    """

    measures: tuple[str, ...]
    editor: Trainable
    recipe: Any
    precision = "float32"

    def companions(self) -> list[dict[str, Any]]:
        """Return the optimiser's groups for the networks that learn beside the editor."""
        return []

    def save_memory(self) -> bool:
        """Take less memory from now on, to the same effect. Return whether that was possible."""
        return False

    def status(self, means: list[float]) -> str:
        """Put the recent means of `measures` into a few words."""
        raise NotImplementedError

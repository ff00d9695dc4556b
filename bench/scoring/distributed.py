"""Share a run's images among the workers of `torchrun`.

Only the leader edits, decides and writes. The others render and read what it sends them, so no
rounding on one machine can take the workers down different paths.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from ..errors import EditorError, InputError, describe
from ..runs.read import same_component
from ..workers import Workers
from .batching import Batches
from .checked_calls import Output, Rows

Components = dict[str, dict[str, Any]]


def _attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    """Return the result or, in a form that can be sent, the error."""
    try:
        return work(*arguments)
    except Exception as error:
        return sendable(error)


def sendable(error: Exception) -> Exception:
    kind = EditorError if isinstance(error, EditorError) else InputError
    return kind(str(error) if isinstance(error, EditorError | InputError) else describe(error))


def _raise_any(answers: Sequence[Any]) -> None:
    for rank, answer in enumerate(answers):
        if isinstance(answer, Exception):
            raise type(answer)(f"On worker {rank}: {answer}")


class Renderers:
    def __init__(self, batches: Batches, workers: Workers | None = None) -> None:
        self.batches, self.workers = batches, workers or Workers()
        self._others_rendered = [0] * (self.workers.count - 1)

    @property
    def rendered(self) -> list[int]:
        return [self.batches.networks.images_rendered, *self._others_rendered]

    @property
    def round_size(self) -> int:
        return self.batches.round_size * self.workers.count

    def muster(self, components: Components) -> None:
        """Refuse workers whose networks are not the leader's."""
        self.workers.scatter([("muster", None)] * self.workers.count)
        answers = self.workers.gather(components)
        _raise_any(answers)
        for rank, theirs in enumerate(answers):
            for role, record in theirs.items():
                if not same_component(components[role], record):
                    raise InputError(
                        f"Worker {rank} has other weights or code for the {role} '{record['spec']}' than worker 0. "
                        "Give every machine the same files."
                    )

    def measure(self, latents: Tensor, outputs: Sequence[Output], precision: str) -> Rows:
        if self.workers.count == 1:
            return self.batches.measure(latents, outputs, precision)
        shares = latents.tensor_split(self.workers.count)
        self.workers.scatter([("measure", (share.to("cpu", copy=True), outputs, precision)) for share in shares])
        answers = self.workers.gather(_attempt(_share_of, self.batches, shares[0], outputs, precision))
        _raise_any(answers)
        self._others_rendered = [count for _, count in answers[1:]]
        return {output: np.concatenate([rows[output] for rows, _ in answers if rows]) for output in outputs}


def _share_of(batches: Batches, latents: Tensor, outputs: Sequence[Output], precision: str) -> tuple[Rows, int]:
    return batches.measure(latents, outputs, precision) if len(latents) else {}, batches.networks.images_rendered


def dismiss(workers: Workers, outcome: Any) -> None:
    workers.scatter([("stop", outcome)] * workers.count)


def serve(workers: Workers, load: Callable[[], tuple[Batches, Components, Tensor]]) -> Any:
    """Work for the leader until dismissed, and return or raise what it ends with. `load` also gives a sample latent."""
    loaded = _attempt(load)
    while True:
        order, content = workers.scatter(None)
        if order == "stop":
            if isinstance(content, Exception):
                raise content
            return content
        if order == "muster":
            workers.gather(loaded if isinstance(loaded, Exception) else loaded[1])
        else:
            (batches, _, like), (latents, *request) = loaded, content
            workers.gather(_attempt(_share_of, batches, latents.to(like.device), *request))

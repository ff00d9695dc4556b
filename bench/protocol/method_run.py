"""One method on its way through the protocol: what the stages share, and the rows that they record."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from ..contracts import Editor
from ..loading.specs import Component
from ..metrics.intervals import Array, Estimate
from ..scoring.checked_calls import Output
from ..scoring.scorer import Cells, Chain, Edit, Scorer
from .pools import Pools
from .reference import Reference
from .settings import Settings


@dataclass
class MethodRun:
    label: str
    editor: Component[Editor]
    given: Mapping[str, int]
    """The indices that the user chose."""
    settings: Settings
    pools: Pools
    scorer: Scorer
    reference: Reference | None = None
    pending: Sequence[str] = ()
    """The stages that this command takes the method through."""

    matched: dict[str, tuple[int, float]] = field(default_factory=dict)
    """The indices that are most like another method's, with their cosines."""
    found: dict[str, Edit] = field(default_factory=dict)
    """For each identified attribute, its index, with +1 or -1 for the way in which its score rises."""
    sweeps: dict[str, Array] = field(default_factory=dict)
    """For each attribute whose index was swept, its (latents, amounts) scores."""
    pictures: dict[str, NDArray[Any]] = field(default_factory=dict)
    edits: dict[str, Edit] = field(default_factory=dict)
    """For each attribute that reaches its step, the edit of t̃ = 0.1."""
    _rows: defaultdict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    _samples: list[pd.DataFrame] = field(default_factory=list)

    def _score_output(self, jpeg: bool) -> Output:
        """`jpeg` marks the stages in which the authors' code stores its images as JPEG files."""
        return "jpeg_scores" if jpeg and "jpeg_scores" in self.scorer.networks.readers else "scores"

    def by_attribute(self, rows: NDArray[np.floating]) -> dict[str, Array]:
        column = self.scorer.networks.attributes.index
        return {name: np.asarray(rows[..., column(name)], float) for name in self.settings.steps}

    def scores(
        self, latents: Tensor, chains: Sequence[Chain], jpeg: bool = False, paired: bool = False
    ) -> dict[str, Array]:
        """Return each attribute's scores after each chain, shape (chains, latents)."""
        output = self._score_output(jpeg)
        return self.by_attribute(self.scorer.measure(self.editor, latents, chains, [output], paired)[output])

    def scores_at(self, latents: Tensor, cells: Cells, jpeg: bool = False) -> dict[str, Array]:
        """Return each attribute's score in each cell."""
        output = self._score_output(jpeg)
        return self.by_attribute(self.scorer.measure_cells(self.editor, latents, cells, [output])[output])

    def read(self, latents: Tensor, chain: Chain, output: Output, *also: Output) -> NDArray[np.floating]:
        """Return `output` after the chain, shape (latents, width); read `also` off the same images, for later."""
        return self.scorer.measure(self.editor, latents, [chain], list(dict.fromkeys([output, *also])))[output][0]

    def record(self, table: str, figure: str, estimate: Estimate, **columns: Any) -> None:
        """Add a row to `table`, with the estimate's value in the column `figure`."""
        row = {"method": self.label, figure: estimate.value, "low": estimate.low, "high": estimate.high}
        self._rows[table].append({**row, "n": estimate.n, **columns})

    def keep(
        self,
        stage: str,
        target: str,
        variant: str,
        attribute: str,
        scores: Array,
        amount: float | Array = np.nan,
        latents: NDArray[Any] | None = None,
    ) -> None:
        """Add the (N,) scores behind a figure to `samples.csv`. By default they are of the pool's latents in order."""
        labels = {"method": self.label, "stage": stage, "target": target, "variant": variant, "attribute": attribute}
        latents = np.arange(len(scores)) if latents is None else latents
        self._samples.append(pd.DataFrame({"latent": latents, "score": scores, "amount": amount, **labels}))

    def frames(self) -> dict[str, pd.DataFrame]:
        samples = {"samples": pd.concat(self._samples)} if self._samples else {}
        return {table: pd.DataFrame(rows) for table, rows in self._rows.items()} | samples

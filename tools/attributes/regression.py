"""Kernel ridge regression, with each target's penalty chosen by leave-one-out."""

from collections.abc import Sequence

import torch
from torch import Tensor


class KernelRidge:
    """Predicts (N, T) targets from several descriptions of N items, each of which counts equally.

    The kernel is the sum of a linear one and a Gaussian one.

    Attributes:
        agreement: The correlation of each target with its leave-one-out predictions.
    """

    def __init__(self, descriptions: Sequence[Tensor], targets: Tensor) -> None:
        self.centres = [rows.mean(dim=0) for rows in descriptions]
        # Dividing by a mix of a column's own deviation and the usual one keeps nearly dead columns from being blown up.
        deviations = [(rows.var(dim=0) + rows.var(dim=0).mean()).sqrt() for rows in descriptions]
        self.scales = [each * (len(each) * len(descriptions) / 2) ** 0.5 for each in deviations]
        self.known = self._joined(descriptions)
        self.mean = targets.mean(dim=0)

        values, vectors = torch.linalg.eigh(self._kernel(self.known).double())
        rotated = vectors.T @ (targets - self.mean).double()
        weights, misses = [], []
        for penalty in torch.logspace(-2.5, 1, 15):
            weights.append(vectors @ (rotated / (values[:, None] + penalty)))
            misses.append(weights[-1] / (vectors.square() @ (1 / (values + penalty)))[:, None])
        best = torch.stack(misses).square().mean(dim=1).argmin(dim=0).tolist()
        self.weights = torch.stack([weights[choice][:, target] for target, choice in enumerate(best)], dim=1).float()
        left_out = [targets[:, target] - misses[choice][:, target] for target, choice in enumerate(best)]
        pairs = zip(targets.T.double(), left_out, strict=True)
        self.agreement = [round(torch.stack(pair).corrcoef()[0, 1].item(), 3) for pair in pairs]

    def _joined(self, descriptions: Sequence[Tensor]) -> Tensor:
        parts = zip(descriptions, self.centres, self.scales, strict=True)
        return torch.cat([(rows - centre) / scale for rows, centre, scale in parts], dim=1)

    def _kernel(self, rows: Tensor) -> Tensor:
        products = rows @ self.known.T
        squared_distances = rows.square().sum(dim=1)[:, None] + self.known.square().sum(dim=1) - 2 * products
        return 1 + products + 2 * (-squared_distances / 2).exp()

    def __call__(self, descriptions: Sequence[Tensor]) -> Tensor:
        return self._kernel(self._joined(descriptions)) @ self.weights + self.mean

"""Fréchet means on the Grassmannian and on SO(d): the point with the least mean squared geodesic distance.

Each logarithm map is taken for all points at once, through d x d decompositions alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

ITERATIONS = 200
TOLERANCE = 1e-4
"""A mean has converged once the mean logarithm is shorter than this share of the root mean square distance."""
ALIGNMENTS = 30
"""The most rounds in which the signs of the frames' rows are turned."""
HALVINGS = 12
"""The descent stops if a step that was halved this often still does not lower the objective."""


class Mean(NamedTuple):
    """A Fréchet mean, and how its descent went."""

    point: Tensor
    objective: float
    """The mean squared distance."""
    extrinsic_objective: float
    """The mean squared distance at the start, which is the plain mean, projected on the manifold."""
    iterations: int
    converged: bool

    def report(self) -> dict[str, float]:
        return {name: value for name, value in self._asdict().items() if name != "point"}


def _nearest_frame(matrices: Tensor) -> Tensor:
    """Return the nearest matrices with orthonormal rows."""
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    return left @ right


def nearest_rotation(matrices: Tensor) -> Tensor:
    """Return U diag(1, ..., 1, det(U Vᵀ)) Vᵀ, for (..., d, d) matrices U S Vᵀ."""
    left, _, right = torch.linalg.svd(matrices)
    left[..., -1] *= torch.linalg.det(left @ right).sign()[..., None]
    return left @ right


def _descend(start: Tensor, measure: Callable[[Tensor], tuple[float, Tensor]], iterations: int) -> Mean:
    """Follow the mean logarithm, in Barzilai-Borwein steps that are halved until the objective falls.

    `measure` gives a point's mean squared distance from the data, and the mean of their logarithms at that point.
    """
    point, length = start, 1.0
    objective, way = measure(point)
    extrinsic = objective
    for done in range(iterations + 1):
        converged = float(way.norm()) <= TOLERANCE * objective**0.5 + 1e-7
        if converged or done == iterations:
            break
        for _ in range(HALVINGS):
            candidate = _nearest_frame(point + length * way)
            new_objective, new_way = measure(candidate)
            if new_objective < objective:
                break
            length /= 2
        else:
            break
        moved, turned = (candidate - point).flatten(), (way - new_way).flatten()
        curvature = float(moved @ turned)
        length = min(curvature / float(turned @ turned), 100.0) if curvature > 0 else 4 * length
        point, objective, way = candidate, new_objective, new_way
    return Mean(point, objective, extrinsic, done, converged)


def _angle_over_sine(angles: Tensor) -> Tensor:
    return 1 / torch.sinc(angles / torch.pi).clamp_min(1e-9)


def subspace_mean(frames: Tensor, iterations: int = ITERATIONS) -> Mean:
    """Average the spans of N frames of d orthonormal rows, (N, d, D). The mean is such a frame too.

    The squared distance of two subspaces is the sum of their squared principal angles.
    """
    rows = frames.double().flatten(0, 1)

    def measure(point: Tensor) -> tuple[float, Tensor]:
        overlaps = (rows @ point.T).unflatten(0, frames.shape[:2])
        left, cosines, right = torch.linalg.svd(overlaps)
        angles = cosines.clamp(max=1).acos()
        weights = (left * _angle_over_sine(angles)[:, None]) @ right
        pull = weights.flatten(0, 1).T @ rows / len(frames)
        mean_logarithm = pull - pull @ point.T @ point  # Only the part that leaves the subspace moves it.
        return float(angles.square().sum(dim=1).mean()), mean_logarithm

    principal_axes = torch.linalg.eigh(rows.T @ rows).eigenvectors.T.flip(0)
    return _descend(principal_axes[: frames.shape[1]], measure, iterations)


def rotation_mean(rotations: Tensor, iterations: int = ITERATIONS) -> Mean:
    """Average (N, d, d) rotations. The distance of two is the Frobenius norm of log(R Mᵀ)."""

    def measure(point: Tensor) -> tuple[float, Tensor]:
        relative = rotations.double() @ point.T
        cosines, planes = torch.linalg.eigh((relative + relative.mT) / 2)
        angles = cosines.clamp(-1, 1).acos()
        logarithms = (relative - relative.mT) / 2 @ (planes * _angle_over_sine(angles)[:, None]) @ planes.mT
        return float(angles.square().sum(dim=1).mean()), logarithms.mean(dim=0) @ point

    return _descend(nearest_rotation(rotations.double().mean(dim=0)), measure, iterations)


def basis_mean(subspace: Tensor, frames: Tensor, iterations: int = ITERATIONS) -> Mean:
    """Find the basis of `subspace` (d, D) that is the mean of the (N, d, D) `frames` projected into it.

    A frame's rows have no sign, so each is first turned towards the same row of the frames' plain mean.
    """
    projected = frames.double() @ subspace.double().T
    # The first centre has, as its row k, the principal axis of the frames' rows k, which their signs do not affect.
    scatter = torch.einsum("nki,nkj->kij", projected, projected)
    centre = _nearest_frame(torch.linalg.eigh(scatter).eigenvectors[..., -1])
    for _ in range(ALIGNMENTS):
        flipped = (projected * centre).sum(dim=2, keepdim=True) < 0
        projected = torch.where(flipped, -projected, projected)
        centre = _nearest_frame(projected.mean(dim=0))
        if not flipped.any():
            break
    # In the centre's own coordinates the frames lie around the identity, and so in SO(d) rather than its mirror image.
    mean = rotation_mean(nearest_rotation(projected @ centre.T), iterations)
    return mean._replace(point=mean.point @ centre @ subspace.double())

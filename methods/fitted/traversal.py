"""Local Basis (Choi et al., 2022) as an editor: move along a singular vector of the mapping's Jacobian."""

import hashlib
import math
from functools import cached_property, lru_cache
from typing import Any

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from bench.errors import InputError, unknown

from .ganspace import principal_axes
from .jacobians import jacobian, local_basis, mapping_of
from .options import check_count, check_number, check_seed
from .preimages import Inverter

DIRECTIONS = 50
TRAVERSALS = ("linear", "iterative")
STEP = 0.5
BASES_KEPT = 512
TRACKED = 2**13


def _key(latent: Tensor) -> bytes:
    return hashlib.blake2b(latent.float().numpy().tobytes(), digest_size=16).digest()


class Traversal:
    """Index k is the local vector that a one-to-one matching gives to row k of `frame`, signed to agree with it.

    The Jacobian is taken at a z. That of a latent given to `meet` is known, and is carried along through
    its edits. Any other latent's is estimated by inverting the mapping.
    """

    def __init__(self, generator: Any, frame: Tensor, traversal: str = "linear", step: float = STEP) -> None:
        self.generator, self.mapping = generator, mapping_of(generator, "local-basis")
        self.frame, self.num_directions = frame.float(), len(frame)
        self.traversal, self.step = traversal, step
        self.fingerprint = f"local-basis {len(frame)} {traversal} {step}"
        self._met: dict[bytes, Tensor] = {}
        self._tracked: dict[bytes, Tensor] = {}
        self._basis_at = lru_cache(BASES_KEPT)(self._matched_basis)

    def layout(self) -> dict[str, Any]:
        return {"traversal": self.traversal, "step": self.step}

    def state_dict(self) -> dict[str, Tensor]:
        return {"frame": self.frame}

    def meet(self, latents: Tensor, noise: Tensor) -> None:
        """Learn the z from which these latents were drawn."""
        self._met.update(zip(map(_key, latents.cpu()), noise.cpu().float(), strict=True))

    @cached_property
    def _invert(self) -> Inverter:
        return Inverter(self.generator, self.mapping)

    def _matched_basis(self, z: bytes) -> tuple[Tensor, Tensor]:
        """Return the (K, D) local vectors by index, and the change in z that moves a latent by each."""
        matrix = jacobian(self.mapping, torch.frombuffer(bytearray(z), dtype=torch.float32))
        variances, vectors = (part[: self.num_directions] for part in local_basis(matrix))
        cosines = self.frame @ vectors.T
        rows, order = linear_sum_assignment(cosines.abs().numpy(), maximize=True)
        vectors = vectors[order] * torch.where(cosines[rows, order] < 0, -1, 1)[:, None]
        changes = vectors @ matrix / variances[order, None].clamp_min(1e-30)
        # Where the mapping is flat, z would be thrown out of the region in which it means anything.
        return vectors, changes.renorm(2, 0, math.sqrt(matrix.shape[1]))

    def _travel(self, z: Tensor, index: int, amount: float) -> tuple[Tensor, Tensor]:
        """Return the shift of the latent, and where z ends up."""
        vectors, changes = self._basis_at(z.numpy().tobytes())
        if self.traversal == "linear":
            return amount * vectors[index], z + amount * changes[index]
        start, heading = z, math.copysign(1, amount) * vectors[index]
        for number in range(math.ceil(abs(amount) / self.step)):
            vectors, changes = self._basis_at(z.numpy().tobytes())
            cosines = vectors @ heading
            sign = cosines[nearest := cosines.abs().argmax()].sign()
            heading, z = (
                sign * vectors[nearest],
                z + min(self.step, abs(amount) - number * self.step) * sign * changes[nearest],
            )
        return self.mapping(z[None])[0] - self.mapping(start[None])[0], z

    @torch.no_grad()
    def edit(self, latents: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        if latents.ndim != 2:
            raise InputError(f"local-basis edits latents of shape (B, dim), not {tuple(latents.shape)}.")
        rows = latents.detach().cpu()
        keys = [_key(row) for row in rows]
        known = {key: z for key in keys if (z := self._met.get(key, self._tracked.get(key))) is not None}
        others = {key: row for key, row in zip(keys, rows, strict=True) if key not in known}
        noise = known | (
            dict(zip(others, self._invert(torch.stack([*others.values()])), strict=True)) if others else {}
        )
        edited = rows.clone()
        for row, key, direction, length in zip(edited, keys, index.tolist(), amount.tolist(), strict=True):
            shift, z = self._travel(noise[key], direction, length)
            row += shift
            if key in known:
                self._tracked.pop(_key(row), None)
                self._tracked[_key(row)] = z
        for key in list(self._tracked)[: -max(TRACKED, len(rows))]:
            del self._tracked[key]
        return edited.to(latents.device)


def local(
    generator: Any, *, directions: int = DIRECTIONS, traversal: str = "linear", step: float = STEP, seed: int = 0
) -> Traversal:
    """Singular vectors of the mapping network's Jacobian at each latent (Local Basis)."""
    check_count("directions", directions)
    check_number("step", step, 0.01, 100)
    check_seed(seed)
    if traversal not in TRAVERSALS:
        raise unknown("traversal", str(traversal), TRAVERSALS)
    mapping_of(generator, "local-basis")
    count = min(directions, getattr(generator, "noise_dim", directions))
    return Traversal(generator, principal_axes(generator, seed)[:count], traversal, step)

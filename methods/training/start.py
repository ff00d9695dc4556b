"""The editor before training, in the form in which the optimiser moves it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize

from bench import Generator

from ..editors.base import Trainable
from ..editors.curvilinear import Curvilinear
from ..editors.flow import ConcatSquash
from ..editors.linear import Linear
from ..editors.subspace import InSubspace
from ..editors.warped import Warped
from ..fitted.principal import principal_components
from .recipes import Recipe

HIDDEN_LAYERS = 5
KEPT_AXES, KEPT_VARIANCE = 128, 0.9


class Rotation(nn.Module):
    """The first `rows` columns of expm(L - Lᵀ), as rows, with L counted in units of `unit`.

    It scales and squares a fixed number of times: `torch.matrix_exp` reads the norm back from the device.
    """

    SQUARINGS, TERMS = 10, 6

    def __init__(self, rows: int, unit: float = 1.0) -> None:
        super().__init__()
        self.rows, self.unit = rows, unit

    def forward(self, half: Tensor) -> Tensor:
        skew = half.T - half
        if skew.device.type == "mps":  # It has no float64, and the squarings multiply the rounding by a thousand.
            skew = skew.cpu()
        small = skew.double() * (self.unit / 2**self.SQUARINGS)
        result = identity = torch.eye(len(half), dtype=small.dtype, device=small.device)
        for term in range(self.TERMS, 0, -1):
            result = torch.addmm(identity, small, result, alpha=1 / term)
        for _ in range(self.SQUARINGS):
            result = result @ result
        return result[: self.rows].to(half.dtype).to(half.device)


class Scaled(nn.Module):
    """A tensor counted in units of `unit`, so that the learning rate suits it."""

    def __init__(self, unit: float) -> None:
        super().__init__()
        self.unit = nn.Buffer(torch.tensor(unit))

    def forward(self, value: Tensor) -> Tensor:
        return value * self.unit


def _pace(dim: int) -> float:
    """Adam moves each coordinate by about its rate. In these units a direction turns equally fast in any dimension."""
    return math.sqrt(KEPT_AXES / dim)


def _learn_rotation(editor: Curvilinear | Linear, half: Tensor, unit: float) -> None:
    """Make the editor's directions the rows of a rotation, so that they stay orthonormal as they learn."""
    editor.directions = nn.Parameter(half)
    parametrize.register_parametrization(editor, "directions", Rotation(editor.num_directions, unit), unsafe=True)


def _curvilinear(recipe: Recipe, dim: int, spread: float | None) -> Trainable:
    widths = [recipe.flow_width or dim] * HIDDEN_LAYERS
    if spread is None:
        return Curvilinear(dim, recipe.directions, widths, steps=recipe.flow_steps)
    # Under torch's default weights, six gated layers and T = 0.1 let almost no gradient through.
    editor = Curvilinear(dim, recipe.directions, widths, duration=1.0, steps=recipe.flow_steps)
    layers = [layer for layer in editor.flow.layers if isinstance(layer, ConcatSquash)]
    for layer in layers:
        nn.init.orthogonal_(layer.linear.weight, gain=2.0)  # A gate starts at one half.
        nn.init.zeros_(layer.gate_bias)
        nn.init.zeros_(layer.drift)
    layers[0].linear.weight.mul_(math.sqrt(max(widths[0], dim)) / spread / 2)
    for tensor in layers[-1].linear.parameters():
        nn.init.zeros_(tensor)  # The flow starts as the identity.
    _learn_rotation(editor, torch.zeros(dim, dim), _pace(dim))
    return editor


def _warped(recipe: Recipe, dim: int, spread: float | None) -> Trainable:
    editor = Warped(dim, recipe.directions, recipe.dipoles)
    editor.longest = recipe.amounts[1]
    if spread is not None:
        # Wide dipoles that point along axis k, in opposite places around the latents, make a nearly constant field.
        width = 4 * spread
        axes = torch.eye(recipe.directions, dim)[:, None]
        across_axes = torch.randn(recipe.directions, recipe.dipoles // 2, dim) * (1 - axes)
        places = 2 * F.normalize(across_axes, dim=2)
        places = torch.cat([places, -places], dim=1)
        poles = torch.stack([places + axes, places - axes], dim=2).flatten(1, 2)
        editor.centres.copy_(poles / _pace(dim))
        editor.log_gammas.fill_(-2 * math.log(width))
        parametrize.register_parametrization(editor, "centres", Scaled(width * _pace(dim)))
    return editor


def _linear(recipe: Recipe, dim: int, spread: float | None) -> Trainable:
    editor = Linear(dim, recipe.directions, recipe.linear_type)
    if recipe.linear_type == "orthogonal":
        if spread is None:
            _learn_rotation(editor, torch.randn(dim, dim), 1.0)
        else:
            _learn_rotation(editor, torch.zeros(dim, dim), _pace(dim))
    elif spread is None:
        editor.directions.normal_(std=0.1)
    return editor


STARTS = {"curvilinear": _curvilinear, "warped": _warped, "linear": _linear}
"""Each takes the recipe, the dimension, and the latents' spread, which is None for the paper's random start."""


@torch.no_grad()
def starting_editor(method: str, recipe: Recipe, generator: Generator, kept: int | None = None) -> Trainable:
    """Build the editor of step 0. It draws from torch's global generator, which the caller seeds.

    `kept` is the number of principal axes in a checkpoint that will be restored, since other draws may need another.
    """
    if not recipe.principal_start:
        return STARTS[method](recipe, generator.latent_dim, None)
    with torch.random.fork_rng(devices=[]):  # A plug-in's `sample` may seed it.
        mean, axes, variances = principal_components(generator)
    if kept is None:
        falls_short = variances.cumsum(dim=0) < KEPT_VARIANCE * variances.sum()
        kept = max(KEPT_AXES, recipe.directions, int(falls_short.sum()) + 1)
    kept = min(kept, len(axes))
    spread = float(variances[:kept].sum().sqrt())
    inner = STARTS[method](recipe, kept, spread)
    return InSubspace(inner, mean.float(), axes[:kept].float())

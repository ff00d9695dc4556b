"""Experiment folders of DeCurvEd, WarpedGANSpace and GANLatentDiscovery, as their training scripts leave them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from bench.errors import InputError, describe
from bench.files import sha256
from bench.generators.base import FromNoise
from bench.weights import checkpoints

from ..editors.base import Trainable
from ..editors.curvilinear import Curvilinear
from . import authors_weights
from .spaces import check_space

ARGUMENTS = "args.json"
GAN_TYPES = {"SN_MNIST": "SNGAN_MNIST", "SN_Anime": "SNGAN_AnimeFaces"}
LINEAR_TYPES = {"ortho": "orthogonal", "proj": "projective", "projective": "projective", "linear": "plain"}
W_KEYS = ("shift_in_w_space", "stylegan2_w_space", "stylegan2_w_shift", "w_shift")
STYLEGAN2_DATA = {"ffhq": 1024, "car": 512, "cat": 256, "church": 256, "horse": 256}
"""NVIDIA's published networks, and their resolutions."""
SOLVER_LATENTS = 32


@dataclass(frozen=True)
class Experiment:
    folder: Path
    arguments: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "Experiment":
        try:
            arguments = dict(json.loads((folder / ARGUMENTS).read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"Cannot read {folder / ARGUMENTS} ({describe(error)}). Copy it again.") from error
        return cls(folder, arguments)

    def first(self, *keys: str) -> Any:
        """The value of whichever name this version of the code gave the setting."""
        return next((self.arguments[key] for key in keys if self.arguments.get(key) is not None), None)

    @property
    def gan_type(self) -> str:
        name = str(self.first("gan_type") or "")
        return "StyleGAN2" if "StyleGAN2" in name else GAN_TYPES.get(name, name)

    @property
    def method(self) -> str | None:
        if self.first("flow") == "FFJORD":
            return "curvilinear"
        if "num_support_sets" in self.arguments:
            return "linear" if self.first("flow") == "linear" else "warped"
        return "linear" if "deformator" in self.arguments else None

    @property
    def weights(self) -> Path | None:
        """The final weights, or else those of the latest step."""
        models = self.folder / "models"
        steps = {int(m[1]): p for p in models.glob("*.pt") if (m := re.fullmatch(r"deformator_(\d+)", p.stem))}
        latest = [steps[max(steps)]] if steps else []
        paths = [models / "support_sets.pt", *latest, models / "checkpoint.pt", self.folder / "checkpoint.pt"]
        return next(filter(Path.is_file, paths), None)


def _check_model(experiment: Experiment, generator: Any) -> None:
    """Refuse what is known to be another network. A plug-in that declares nothing is taken on trust."""
    trained_on, kind = experiment.gan_type, getattr(generator, "gan_type", None)
    model = getattr(generator, "latent_space", None) or ""
    classes = experiment.first("biggan_target_classes", "target_class")
    classes = [classes] if isinstance(classes, int) else classes
    if kind and trained_on and kind != trained_on:
        other = f"{trained_on}, and this generator is a {kind}"
    elif kind == "BigGAN" and classes and generator.target_class not in classes:
        other = f"BigGAN's class {classes[0]}, not {generator.target_class} (write --gan biggan:class={classes[0]})"
    elif kind == "StyleGAN2":
        # WarpedGANSpace and DeCurvEd know only the faces; GANLatentDiscovery records the generator's file.
        file = "ffhq" if "num_support_sets" in experiment.arguments else str(experiment.first("gan_weights") or "")
        words = re.findall("[a-z]+", Path(file).name.lower())
        data = next((name for name in STYLEGAN2_DATA if name in words), None)
        side = experiment.first("stylegan2_resolution", "gan_resolution", "resolution")
        own_data = next((name for name in STYLEGAN2_DATA if f"-{name} " in model.lower()), None)
        own_side = STYLEGAN2_DATA[own_data] if own_data else getattr(generator, "resolution", None)
        if all(None in pair or pair[0] == pair[1] for pair in [(data, own_data), (side, own_side)]):
            return
        other = " ".join(filter(None, ["the StyleGAN2", data, side and f"of {side} px"]))
        other += f", not on {model or f'one of {own_side} px'}"
    else:
        return
    raise InputError(
        f"The editor in {experiment.folder} was trained on {other}. Use the generator that it was made for."
    )


def _build(experiment: Experiment, state: Any, dim: int) -> Trainable:
    if experiment.method == "curvilinear":
        small = experiment.first("small_dim")
        if small is True:
            small = min(200, dim) if experiment.gan_type in ("StyleGAN2", "ProgGAN") else dim // 2
        return authors_weights.curvilinear(state, small or None)
    if experiment.method == "warped":
        return authors_weights.warped(state, bool(experiment.first("learn_gammas")), experiment.first("gamma"))
    name = str(experiment.first("deformator"))
    if name.lower() not in LINEAR_TYPES:
        raise InputError(
            f"The deformator in {experiment.folder} is of the type '{name}', and only ortho, proj and linear can be "
            "read. Load it with its own code in a file.py:factory."
        )
    return authors_weights.linear(state, LINEAR_TYPES[name.lower()], dim=dim)


def load(experiment: Experiment, generator: Any, space: str | None = None) -> Trainable:
    folder, path = experiment.folder, experiment.weights
    if path is None:
        raise InputError(
            f"{folder} has {ARGUMENTS} but no weights: neither models/support_sets.pt, models/deformator_STEP.pt nor "
            "a checkpoint.pt. Copy the whole experiment folder."
        )
    _check_model(experiment, generator)
    if space is None and experiment.gan_type:
        in_w = experiment.first(*W_KEYS)
        in_w = "num_support_sets" not in experiment.arguments if in_w is None else in_w  # Each code's default.
        space = "w" if experiment.gan_type == "StyleGAN2" and in_w else "z"
    check_space(folder, space, generator)

    truncation = experiment.first("z_truncation", "truncation")
    truncation = None if truncation == 1 else truncation  # Their way to say none.
    if (
        truncation
        and isinstance(generator, FromNoise)
        and generator.space == "z"
        and generator.truncation != truncation
    ):
        raise InputError(
            f"The editor in {folder} was trained on z within ±{truncation}, and has seen no others. "
            f"Add :truncation={truncation} to --gan, so that every method is measured on those."
        )

    state = checkpoints.unwrap(checkpoints.load(path), "support_sets", "deformator")
    with checkpoints.reading_as(f"a {experiment.method} editor", path):
        editor = _build(experiment, state, generator.latent_dim)
    if (dim := editor.layout()["dim"]) != generator.latent_dim:
        raise InputError(
            f"The editor in {folder} is for latents of {dim} dimensions, and this generator's have "
            f"{generator.latent_dim}. Use the generator that it was made for."
        )
    if isinstance(editor, Curvilinear):
        with torch.no_grad():
            editor.choose_solver_steps(generator.sample(SOLVER_LATENTS, 0))
    editor.search_truncation, editor.provenance = truncation, {"weights": path.name, "sha256": sha256(path)}
    return editor


def read(path: Path, generator: Any, *, space: str | None = None) -> Trainable | None:
    """Read an experiment, given as its folder, its `args.json` or its `models` folder."""
    folder = path.parent if path.name in (ARGUMENTS, "models") else path
    if not (folder / ARGUMENTS).is_file():
        return None
    experiment = Experiment.open(folder)
    return load(experiment, generator, space) if experiment.method else None

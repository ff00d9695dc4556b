"""`bench train` for the curvilinear, warped and linear editors: check, start or resume, loop, write the editor."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor, nn

from bench import GeneratorTraits
from bench.devices import find_device, keep_freed_memory
from bench.errors import InputError
from bench.files import locked_folder
from bench.loading import specs
from bench.options import TrainOptions
from bench.progress import Progress
from bench.scoring.checked_calls import blamed_on
from bench.workers import Workers, join_workers

from ..editors.curvilinear import Curvilinear
from ..editors.subspace import InSubspace
from ..formats import compatibility
from ..formats import trained as stored
from .batches import draw_block
from .folder import read_checkpoint, stored_recipe
from .learner import Learner
from .loop import Loop
from .objective import Objective, shrink
from .recipes import Recipe, check_names, choose_recipe
from .reconstructors import RECONSTRUCTORS
from .start import starting_editor

SOLVER_LATENTS = 128


def _renderer(generator: Any, device: torch.device) -> Callable[[Tensor], Tensor]:
    """Only a module is known to have moved to our device. Any other generator gets latents like its own."""
    like = generator.sample(1, 0)
    home = device if isinstance(generator, nn.Module) else like.device
    return lambda latents: generator.render(latents.to(home, like.dtype)).to(device)


def _examine(gan: specs.Component[Any], device: torch.device) -> tuple[dict[str, Any], Tensor]:
    """Refuse a generator that cannot be trained on. Return what is recorded of it, and two of its images."""
    (record, images), generator = stored.describe_generator(gan, device), gan.entered()
    with blamed_on(f"The generator '{gan.spec}'"):
        latents = generator.sample(2, 0).detach().to(device).requires_grad_()
        total = _renderer(generator, device)(latents.clone()).square().sum()
        gradient = torch.autograd.grad(total, latents, allow_unused=True)[0] if total.requires_grad else None
    if gradient is None:
        raise InputError(
            f"The generator '{gan.spec}' is not differentiable: no gradient leads from its images to the latents. "
            "Training needs one. Take no_grad, detach and NumPy out of its render."
        )
    return record, images


def _pairs_per_worker(recipe: Recipe, workers: Workers) -> int:
    size, left = divmod(recipe.batch_size, workers.count)
    if left or size < 2:
        raise InputError(
            f"A batch of {recipe.batch_size} cannot be shared equally by {workers.count} worker(s) that need at "
            f"least 2 pairs each. Try --batch-size {max(size + 1, 2) * workers.count}."
        )
    return size


def _write_editor(loop: Loop, generator: Any, how: dict[str, Any]) -> None:
    editor = stored.assemble(
        loop.record["method"], loop.learner.objective.editor.layout(), loop.learner.trained_tensors()
    )
    with torch.no_grad():
        inner, latents = editor, generator.sample(SOLVER_LATENTS, 0).float().cpu()
        if isinstance(editor, InSubspace):
            inner, latents = editor.inner, editor.project(latents)
    if isinstance(inner, Curvilinear):
        inner.choose_solver_steps(latents, GeneratorTraits.of(generator).sweep_range)
    stored.write(loop.out, editor, {**loop.record, "training": how}, compatibility.landmarks(generator))


@torch.enable_grad()
def train(options: TrainOptions) -> None:
    check_names(options)
    keep_freed_memory()
    device = find_device(options.device)
    gan = specs.find("generator", options.gan).build(device=device)
    generator, (about_generator, images) = gan.object, _examine(gan, device)
    recipe = choose_recipe(
        options, generator, stored_recipe(options.folder) or ("small" if device.type == "cpu" else "paper")
    )
    record = {"method": options.method, "generator": about_generator, "recipe": asdict(recipe)}
    has_bfloat16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    # Rounding to bfloat16 changes an image about as much as the paper's warped edits do.
    precision = options.precision or ("bfloat16" if has_bfloat16 and recipe.amounts[1] >= 1 else "float32")

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        shape = shrink(images.float(), recipe.image_size).shape[1:]
        reconstructor = RECONSTRUCTORS[recipe.reconstructor](shape, recipe.directions)
        editor = starting_editor(options.method, recipe, generator)
    render = _renderer(generator, device)
    if options.compile:
        render = torch.compile(render, dynamic=False)
        reconstructor.compile(dynamic=False)
    objective = Objective(editor, reconstructor, render, recipe, mixed=precision == "bfloat16")

    workers = join_workers(device)
    with ExitStack() as stack:
        size, out = _pairs_per_worker(recipe, workers), options.folder
        checkpoint = None
        if workers.leads:
            read_checkpoint(out, record)  # Before the lock, whose file would be a change to a refused folder.
            stack.enter_context(locked_folder(out))
            checkpoint = read_checkpoint(out, record)
        draw = partial(draw_block, generator, recipe, rank=workers.rank, size=size, device=device)
        loop = Loop(Learner(objective, device, distributed=workers.count > 1), draw, workers, out, record)
        if checkpoint := workers.share(checkpoint):
            loop.learner.restore(checkpoint["learner"])
            loop.history, loop.seconds = checkpoint["history"], checkpoint["seconds"]
        loop.save()

        progress = Progress(recipe.steps - loop.learner.steps, quiet=not workers.leads)
        progress.say(
            f"Training {options.method} on {gan.spec} from step {loop.learner.steps} to {recipe.steps}: recipe "
            f"{recipe.name}, {recipe.directions} directions, batch {recipe.batch_size}, {precision} on {device}."
        )
        with progress.bar, blamed_on("Training", "If memory ran out, lower --batch-size in a new --out.", [OSError]):
            loop.run(progress)
        if workers.leads:
            how = {"device": device.type, "workers": workers.count, "precision": precision, "compiled": options.compile}
            versions = {name: version(name) for name in ("latent-edit-bench", "torch")}
            _write_editor(loop, generator, how | {"seconds": round(loop.seconds, 1), "versions": versions})
            loop.plot()
            progress.say(f"The editor is in {out}. Give that folder to --method.")

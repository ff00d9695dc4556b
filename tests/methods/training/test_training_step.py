"""One step of training: its data, its precision, and that it never waits for the device."""

from dataclasses import replace

import pytest
import torch
import twisted
from torch.utils._python_dispatch import TorchDispatchMode

from bench.options import TrainOptions
from bench_methods.formats.trained import assemble
from bench_methods.training.batches import draw_block
from bench_methods.training.learner import Learner
from bench_methods.training.objective import Objective
from bench_methods.training.recipes import choose_recipe
from bench_methods.training.reconstructors import RECONSTRUCTORS
from bench_methods.training.start import starting_editor

METHODS = ["curvilinear", "warped", "linear"]
CPU = torch.device("cpu")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def recipe_of(method, generator, on_cpu=True, **options):
    return choose_recipe(
        TrainOptions(method=method, gan=generator, out="", **options), generator, "small" if on_cpu else "paper"
    )


def objective_and_batch(method, recipe, generator, device=CPU, mixed=False):
    torch.manual_seed(0)
    recipe = recipe_of(method, generator, recipe=recipe, batch_size=4)
    shape = generator.render(generator.sample(1, 0)).shape[1:]
    reconstructor = RECONSTRUCTORS[recipe.reconstructor](shape, recipe.directions)
    objective = Objective(starting_editor(method, recipe, generator), reconstructor, generator.render, recipe, mixed)
    return objective.to(device), draw_block(generator, recipe, 0, 0, 4, device)[0]


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.calls.append((function.overloadpacket.__name__, getattr(result, "dtype", None)))
        return result


@pytest.mark.parametrize("recipe", ["small", "paper"])
@pytest.mark.parametrize("method", METHODS)
def test_the_loss_and_its_gradient_need_no_value_on_the_host(method, recipe):
    """A tensor on `meta` has no values, so reading one raises, and so does mixing it with one on the CPU."""
    objective, batch = objective_and_batch(method, recipe, twisted.Larger(), torch.device("meta"))
    objective(*batch)[0].backward()
    assert all(weight.grad.is_meta for weight in objective.parameters() if weight.requires_grad)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", METHODS)
def test_a_whole_step_calls_nothing_that_waits_for_a_gpu(method, device):
    objective, batch = objective_and_batch(method, "small", twisted.Twisted(), torch.device(device), mixed=True)
    learner = Learner(objective, torch.device(device))
    learner.step(batch)
    with Operations() as seen:
        learner.step(batch)

    names = {name for name, _ in seen.calls}
    assert "_fused_adam_" in names
    waiting = {"_local_scalar_dense", "lift_fresh", "nonzero", "equal", "linalg_matrix_exp", "_linalg_check_errors"}
    assert not names & waiting


def test_mixed_precision_is_for_the_networks_of_images_and_not_for_the_flow():
    objective, batch = objective_and_batch("curvilinear", "small", twisted.Twisted(), mixed=True)
    with Operations() as seen:
        objective(*batch)
    assert {dtype for name, dtype in seen.calls if name == "convolution"} == {torch.bfloat16}
    assert {dtype for name, dtype in seen.calls if name in {"tanh", "sigmoid"}} == {torch.float32}


@pytest.mark.parametrize("method", METHODS)
def test_the_stored_editor_is_the_one_that_was_trained(method):
    objective, batch = objective_and_batch(method, "small", twisted.Twisted())
    objective.recipe = replace(objective.recipe, averaged=False, warmup=0, learning_rate=0.01)
    learner, z = Learner(objective, CPU), twisted.Twisted().sample(4, 1)
    for _ in range(3):
        learner.step(batch)
    stored = assemble(method, objective.editor.layout(), learner.trained_tensors())
    torch.testing.assert_close(
        stored.edit(z, batch.direction, batch.amount), objective.editor(z, batch.direction, batch.amount)
    )


def test_amounts_are_uniform_with_small_ones_raised_and_indices_are_even():
    recipe = recipe_of("curvilinear", twisted.Twisted(), recipe="paper")
    _, index, amount, probes = map(torch.cat, zip(*draw_block(twisted.Twisted(), recipe, 0, 0, 1000, CPU), strict=True))

    assert (amount.abs().min(), amount.abs().max()) == pytest.approx((0.1, 6), abs=0.01)
    assert (amount.abs() < 0.1001).float().mean() == pytest.approx(0.1 / 6, abs=0.003)
    assert (amount.histc(4, -6, 6) / len(amount)).tolist() == pytest.approx([0.25] * 4, abs=0.01)
    assert (index.bincount() / len(index)).tolist() == pytest.approx([1 / 3] * 3, abs=0.01)
    assert (probes.square().mean(), probes.mean()) == pytest.approx((1, 0), abs=0.01)


def test_the_small_recipe_gives_every_method_the_same_settings_and_so_the_same_data(draft):
    first, *others = (recipe_of(method, draft) for method in METHODS)
    assert first.name == "small"
    assert others == [first, first]


def test_a_gpu_gets_the_papers_settings(draft):
    curvilinear, warped, linear = (recipe_of(method, draft, on_cpu=False) for method in METHODS)
    assert (curvilinear.steps, curvilinear.directions, curvilinear.batch_size) == (200_000, 200, 12)
    assert (curvilinear.reconstructor, curvilinear.learning_rate, curvilinear.truncation) == ("resnet18", 1e-4, 0.7)
    assert (warped.steps, warped.dipoles, warped.amounts[:2]) == (150_000, 512, (0.1, 0.2))
    assert (linear.linear_type, linear.regression_weight, curvilinear.penalty_weight) == ("orthogonal", 0.25, 1)

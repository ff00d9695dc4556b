"""One step of training: its data, its precision, and that it never waits for the device."""

import weakref
from dataclasses import replace

import pytest
import torch
import twisted
from stand_ins import checkpoint, small_stylegan2
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

import bench
from bench.options import TrainOptions
from bench_methods.formats.trained import assemble
from bench_methods.training.batches import draw_block
from bench_methods.training.learner import Learner
from bench_methods.training.objective import Objective
from bench_methods.training.recipes import choose_recipe
from bench_methods.training.reconstructors import RECONSTRUCTORS
from bench_methods.training.rendering import Renderer, bytes_kept_per_image, fitting_chunk, shrink
from bench_methods.training.start import Rotation, starting_editor

METHODS = ["curvilinear", "warped", "linear"]
CPU = torch.device("cpu")
ON_GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
DEVICES = ["cpu", pytest.param("cuda", marks=ON_GPU)]


def recipe_of(method, generator, on_cpu=True, **options):
    return choose_recipe(
        TrainOptions(method=method, gan=generator, out="", **options), generator, "small" if on_cpu else "paper"
    )


def objective_and_batch(method, recipe, generator, device=CPU, mixed=False, chunk=4):
    torch.manual_seed(0)
    recipe = recipe_of(method, generator, recipe=recipe, batch_size=4)
    shape = generator.render(generator.sample(1, 0)).shape[1:]
    reconstructor = RECONSTRUCTORS[recipe.reconstructor](shape, recipe.directions)
    renderer = Renderer(generator.render, recipe.image_size, chunk)
    editor = starting_editor(method, recipe, generator)
    objective = Objective(editor, reconstructor, renderer, recipe, "bfloat16" if mixed else "float32")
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
    objective, batch = objective_and_batch(method, recipe, twisted.Larger(), torch.device("meta"), chunk=3)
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


@pytest.mark.parametrize("method", METHODS)
def test_chunks_give_the_gradients_of_the_whole_batch(method, place):
    """In float64 only a difference in the mathematics could show. The reconstructor has batch norm."""
    generator = bench.load_generator(place("small.pt", small_stylegan2(widths=(8, 8, 4, 4))))
    objective, batch = objective_and_batch(method, "paper-sngan-anime", generator)
    batch = [part.double() if part.is_floating_point() else part for part in batch]
    objective.double()
    generator.double()
    objective.reconstructor.register_forward_pre_hook(lambda _, images: tuple(image.double() for image in images))
    weights = [weight for weight in objective.editor.parameters() if weight.requires_grad]
    weights.append(objective.reconstructor.trunk[0][0].weight)

    def gradients(chunk):
        objective.renderer.chunk = chunk
        return torch.autograd.grad(objective(*batch)[0], weights)

    whole = gradients(4)
    size = max(gradient.abs().max() for gradient in whole[:-1])
    assert size > 0
    for chunk in (1, 3):
        torch.testing.assert_close(gradients(chunk), whole, rtol=1e-9, atol=1e-9 * size)


def test_chunks_keep_nothing_of_the_generator_for_the_backward_pass():
    def render(latents):  # Each of the two sines keeps its input: 1,000 float32 values an image.
        return latents[:, None, :, None].repeat(1, 1, 1, 100).sin().sin()

    latents = torch.ones(4, 10)
    assert bytes_kept_per_image(render, latents, "sines") == 8000
    assert bytes_kept_per_image(Renderer(render, None, 2), latents, "sines") <= 40  # Only the latent is kept.


@pytest.mark.parametrize(("gigabytes", "chunk"), [(80, 12), (24, 3), (8, 1)])
def test_a_batch_is_rendered_whole_only_where_it_fits(gigabytes, chunk):
    assert fitting_chunk(12, int(2.5e9), gigabytes * 10**9) == chunk


def test_apples_gpu_is_given_no_float64_and_no_uneven_pooling():
    """Fake tensors have a device and no values."""

    class LikeApple(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if isinstance(result, torch.Tensor) and result.device.type == "mps":
                assert result.dtype != torch.float64
                assert "adaptive_avg_pool" not in function.__name__
            return result

    with FakeTensorMode(), LikeApple():
        assert Rotation(2)(torch.empty(4, 4, device="mps")).device.type == "mps"
        assert shrink(torch.empty(1, 3, 100, 100, device="mps"), 64).device.type == "mps"


class PeakMemory(TorchDispatchMode):
    """Follows the bytes of the living tensors that were made inside it."""

    def __init__(self):
        super().__init__()
        self.living, self.peak = weakref.WeakKeyDictionary(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        results = function(*args, **kwargs or {})
        for tensor in results if isinstance(results, tuple | list) else [results]:
            if isinstance(tensor, torch.Tensor) and tensor.numel() > 2**18:
                self.living[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
                self.peak = max(self.peak, sum(self.living.values()))
        return results


def peak_of_the_papers_step(generator, free_bytes):
    """Return the chunk that is chosen for this much memory, and the peak of a float32 step on `meta` tensors."""
    recipe, meta = recipe_of("linear", generator, on_cpu=False), torch.device("meta")
    with meta:
        batch = torch.empty(12, 512), torch.zeros(12, dtype=torch.int64), torch.empty(12), torch.empty(1, 12, 512)
        chunk = fitting_chunk(12, bytes_kept_per_image(generator.to(meta).render, batch[0][:2], ""), free_bytes)
        networks = starting_editor("linear", recipe, generator), RECONSTRUCTORS["resnet18"]((3, 1024, 1024), 200)
    objective = Objective(*networks, Renderer(generator.render, None, chunk), recipe, "float32")
    with PeakMemory() as memory:
        objective(*batch)[0].backward()
    return chunk, memory.peak


def test_the_papers_recipe_at_1024_px_fits_a_card_of_24_gb_with_room_to_spare(place):
    generator = bench.load_generator(place("large.pt", checkpoint("stylegan2")))
    assert peak_of_the_papers_step(generator, 23 * 2**30)[1] < 16 * 2**30
    assert peak_of_the_papers_step(generator, 2**40)[1] > 24 * 2**30

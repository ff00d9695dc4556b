"""The style channels of the StyleGAN2 generators."""

import pytest
import torch
import torch.nn.functional as F
from stand_ins import assert_within, small_stylegan2

import bench

STATE = small_stylegan2()


@pytest.fixture
def small(place):
    return bench.load_generator(place("small.pt", STATE))


def by_layer(generator, styles):
    return styles.split([width for _, width in generator.style_layers], dim=1)


def test_styles_are_the_checkpoints_modulations_in_the_order_in_which_they_run(small):
    # Each modulated layer of the checkpoint is listed with the number of the w that it reads.
    readers = {
        "conv1": 0,
        "to_rgb1": 1,
        "convs.0": 1,
        "convs.1": 2,
        "to_rgbs.0": 3,
        "convs.2": 3,
        "convs.3": 4,
        "to_rgbs.1": 5,
    }
    ws = small.sample(12, seed=0).reshape(2, 6, 16)

    for (name, number), style in zip(readers.items(), by_layer(small, small.styles(ws)), strict=True):
        weight, bias = (STATE[f"{name}.conv.modulation.{part}"] for part in ("weight", "bias"))
        assert_within(style, F.linear(ws[:, number], weight / 16**0.5, bias), 1e-5)
    assert [kind == "rgb" for kind, _ in small.style_layers] == ["rgb" in name for name in readers]


def test_a_stylegan2_of_1024_px_has_the_26_layers_of_wu_et_al(place):
    # This network has the layers of config-f, with one channel for every 32 of those.
    state = small_stylegan2(widths=(16, 16, 16, 16, 16, 8, 4, 2, 1))
    generator = bench.load_generator(f"{place('narrow.pt', state)}:clamp=0")
    kinds, widths = zip(*generator.style_layers, strict=True)

    assert [32 * width for width in widths] == [512] * 15 + [256] * 3 + [128] * 3 + [64] * 3 + [32] * 2
    assert [number for number, kind in enumerate(kinds) if kind == "rgb"] == list(range(1, 26, 3))


@pytest.mark.parametrize("space", ["w", "z", 1])
def test_the_styles_of_a_latent_make_its_image_in_any_space(space, place):
    generator = bench.load_generator(f"{place('small.pt', STATE)}:space={space}")
    for latents in (generator.sample(3, seed=0), generator.sample(12, seed=1).reshape(2, 6, 16)):
        assert_within(generator.render_styles(generator.styles(latents)), generator.render(latents), 1e-5)


@pytest.mark.parametrize("name", ["draft", "mobile"])
@torch.no_grad()
def test_the_styles_of_a_face_make_its_image(name, request):
    generator = request.getfixturevalue(name)
    layered = generator.sample(18, seed=0)[None]
    assert_within(generator.render_styles(generator.styles(layered)), generator.render(layered), 1e-4)

    latents = generator.sample(2, seed=1)
    assert_within(generator.styles(latents), generator.styles(latents[:, None].repeat(1, 18, 1)), 1e-4)


def test_demodulation_undoes_a_scaling_of_a_convolutions_whole_style(small):
    styles = small.styles(small.sample(2, seed=0))
    images = small.render_styles(styles)

    for number, (kind, _) in enumerate(small.style_layers):
        doubled = styles.clone()
        by_layer(small, doubled)[number].mul_(2)
        is_unchanged = torch.allclose(small.render_styles(doubled), images, atol=1e-4)
        assert is_unchanged == (kind == "conv")  # An RGB layer is not demodulated.


def test_images_have_true_gradients_with_respect_to_styles(small):
    generator = small.double()
    styles = generator.styles(generator.sample(2, seed=0)).requires_grad_()
    assert torch.autograd.gradcheck(generator.render_styles, styles, fast_mode=True)


@pytest.mark.parametrize("name", ["small", "draft"])
def test_every_channel_reaches_the_image(name, request):
    generator = request.getfixturevalue(name)
    styles = generator.styles(generator.sample(1, seed=0)).requires_grad_()
    generator.render_styles(styles).square().sum().backward()
    assert styles.grad.ne(0).all()


@torch.no_grad()
def test_a_channel_has_the_same_layer_and_number_in_draft_as_in_mobile(draft, mobile):
    latents = mobile.sample(2, seed=0)
    of_draft, of_mobile = (by_layer(each, each.styles(latents)) for each in (draft, mobile))

    assert len(of_draft) == len(of_mobile) + 5  # The head has five modulated layers.
    for own, whole in zip(of_draft, of_mobile, strict=False):
        assert torch.equal(own, whole[:, : own.shape[1]])


@torch.no_grad()
def test_styles_are_rendered_in_the_precision_in_which_latents_are(small):
    latents = small.sample(2, seed=0)
    with torch.autocast("cpu", torch.bfloat16):
        styles = small.styles(latents).float()
        assert torch.equal(small.render_styles(styles), small.render(latents))


def test_styles_of_another_shape_are_refused(small):
    with pytest.raises(bench.InputError, match=r"Styles must have shape \(B, 56\), not \(2, 16\)"):
        small.render_styles(small.sample(2, seed=0))

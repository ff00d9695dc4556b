import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import bench
from bench.generators.mobile import WEIGHTS


def psnr(images, reference):
    return -10 * torch.log10(((images.clamp(-1, 1) - reference.clamp(-1, 1)) / 2).square().mean())


def test_mobile_matches_its_authors_openvino_runtime(mobile, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino.tools.ovc", None)  # The converter sends usage statistics on import.
    import openvino

    options = {"INFERENCE_PRECISION_HINT": "f32"}
    mapping, synthesis = (openvino.Core().compile_model(file.fetch(), "CPU", options) for file in WEIGHTS[::2])
    z = torch.randn(2, 512, generator=torch.Generator().manual_seed(5))
    latents = mobile.sample(2, seed=5)
    for code, latent, image in zip(z, latents, mobile.render(latents), strict=True):
        w = mapping(code[None].numpy())[0]
        np.testing.assert_allclose(latent, w[0], atol=1e-4)
        np.testing.assert_allclose(image, synthesis(w)[0][0], atol=2e-3, rtol=0)


def test_mobile_draws_the_faces_that_the_original_stylegan2_draws(mobile, public):
    folders = [path.parent for path in sorted(public.glob("stylegan2-samples/*/image.jpg"))]
    z = torch.cat([torch.load(folder / "latent_code.pt", weights_only=True) for folder in folders])
    ours = F.avg_pool2d(mobile.render(mobile.mapping(z)), 8).permute(0, 2, 3, 1).flatten(1)
    theirs = [np.ravel(Image.open(folder / "image.jpg").resize((128, 128))) for folder in folders]
    correlations = np.corrcoef(ours, theirs)[:6, 6:]
    assert correlations.diagonal().min() > 0.75
    assert correlations.argmax(axis=1).tolist() == list(range(6))


def test_draft_is_within_24_db_of_mobile_on_unseen_latents(draft, mobile):
    latents = mobile.sample(16, seed=0)
    assert torch.equal(draft.sample(16, seed=0), latents)
    assert psnr(draft.render(latents), F.avg_pool2d(mobile.render(latents), 8)) >= 24


def test_draft_follows_mobile_when_layers_differ(draft, mobile):
    coarse, fine = (draft.per_layer(draft.sample(6, seed)) for seed in (1, 2))
    mixed = torch.cat([coarse[:, :8], fine[:, 8:]], dim=1)
    expected = F.avg_pool2d(mobile.render(mixed), 8)
    assert psnr(draft.render(mixed), expected) > psnr(draft.render(coarse), expected) + 5


@pytest.mark.parametrize("name", ["draft", "mobile"])
def test_an_image_depends_on_its_latent_alone_and_on_every_layer(request, name):
    generator = request.getfixturevalue(name)
    latents = generator.sample(2, seed=3)
    layers = latents[1:, None].repeat(1, 18, 1).requires_grad_()
    image = generator.render(layers)
    torch.testing.assert_close(image, generator.render(latents)[1:], atol=1e-4, rtol=0)
    image.square().mean().backward()
    assert (layers.grad.abs().sum(dim=2) > 0).all()


def test_a_truncated_weight_file_is_named(tmp_path, monkeypatch):
    (tmp_path / "SynthesisNetwork.bin").write_bytes(WEIGHTS[3].fetch().read_bytes()[:100_000])
    monkeypatch.setenv("BENCH_WEIGHTS", str(tmp_path))
    with pytest.raises(bench.InputError, match=r"SynthesisNetwork\.bin are not a whole network"):
        bench.load_generator("stylegan2-draft")

"""Our LPIPS against its authors' package, on their channel weights and a VGG-16 of seeded stand-in weights."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import lpips
import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import vgg

import bench
from bench_predictors.perceptual import Lpips


@pytest.fixture
def theirs(place, tmp_path, monkeypatch):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = vgg.make_layers(vgg.cfgs["D"])
        for weight in (each for each in layers.parameters() if each.ndim == 4):
            torch.nn.init.kaiming_normal_(weight)
    folder = tmp_path / "weights" / "vgg16.tv_in1k"
    folder.mkdir()
    save_file({f"features.{key}": value for key, value in layers.state_dict().items()}, folder / "model.safetensors")
    shutil.copy(Path(lpips.__file__).parent / "weights" / "v0.1" / "vgg.pth", folder)
    monkeypatch.setattr(lpips.pretrained_networks.tv, "vgg16", lambda pretrained: SimpleNamespace(features=layers))
    return lpips.LPIPS(net="vgg", verbose=False)


def test_squared_distances_of_the_embeddings_are_lpips_and_code_in_a_file_is_refused(theirs, tmp_path):
    first, noise = torch.rand(2, 3, 3, 32, 48, generator=torch.Generator().manual_seed(0)) * 2 - 1
    second = torch.lerp(first, noise, torch.tensor([0.0, 0.1, 1.0]).view(3, 1, 1, 1))
    ours = Lpips()
    with torch.no_grad():
        found = (ours.embed(first) - ours.embed(second)).square().sum(dim=1)
        torch.testing.assert_close(found, theirs(first, second).flatten(), rtol=1e-4, atol=1e-7)
    assert found[0] == 0 < found[1] < found[2]

    torch.save({"lin0.model.1.weight": print}, tmp_path / "weights" / "vgg16.tv_in1k" / "vgg.pth")
    with pytest.raises(bench.InputError, match="only running its code could load"):
        Lpips()

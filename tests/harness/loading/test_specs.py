import sys

import numpy as np
import pytest
import torch
import worlds

import bench
from bench.loading.specs import split_label

PLUGIN = """
from dataclasses import dataclass
import methods

@dataclass
class Scaled:
    num_directions: int = 3

    def edit(self, latents, index, amount):
        from {package} import GAIN
        latents[range(len(index)), index] += amount * methods.GAIN * GAIN
        return latents

def make(generator):
    return Scaled()
"""


def write_plugin(folder, gain, package="methods"):
    (folder / "parts").mkdir(parents=True)
    (folder / "methods.py").write_text(f"GAIN = {gain}")
    (folder / "parts" / "late.py").write_text(f"GAIN = {gain}")
    (folder / "mine.py").write_text(PLUGIN.format(package=package))
    return f"{folder / 'mine.py'}:make"


@pytest.mark.parametrize("package", ["methods", "parts.late"])
def test_each_plugin_imports_its_own_neighbours(run, tmp_path, package):
    specs = {name: write_plugin(tmp_path / name, gain, package) for name, gain in [("one", 1), ("two", 2)]}
    frames = run(method=[*(f"{name}={spec}" for name, spec in specs.items()), "ganspace"], attributes="age", tests=[])
    assert frames["normalization"]["amount"][:2].tolist() == pytest.approx([2, 0.5], rel=2e-3)


def test_a_neighbour_that_was_edited_is_imported_again(run, tmp_path):
    options = {"method": write_plugin(tmp_path / "mine", 1), "attributes": "age", "tests": []}
    first = run(**options)["normalization"]["amount"].item()
    (tmp_path / "mine" / "methods.py").write_text("GAIN = 2.0")
    assert (first, run(**options)["normalization"]["amount"].item()) == pytest.approx((2, 0.5), rel=2e-3)


def test_a_factory_may_fit_its_editor_by_gradients(run, tmp_path):
    (tmp_path / "fit.py").write_text(
        "import torch, worlds\n"
        "def make(generator):\n"
        "    editor, x = worlds.Axes(), torch.ones(1, requires_grad=True)\n"
        "    editor.axes *= torch.autograd.grad(x**2, x)[0]\n"
        "    return editor"
    )
    frames = run(method=f"{tmp_path / 'fit.py'}:make", attributes="age", tests=[])
    assert frames["normalization"]["amount"].item() == pytest.approx(1, rel=2e-3)


def test_labels_default_to_the_name_the_factory_or_the_stem(run, tmp_path):
    folder = tmp_path / "set.v2"
    folder.mkdir()
    np.save(folder / "age.npy", np.eye(worlds.DIM)[0])
    frames = run(method=["random", f"{worlds.__file__}:Axes", folder / "age.npy", f"{folder}/"], tests=[])
    assert list(frames["normalization"]["method"].unique()) == ["random", "Axes", "age", "set.v2"]


def test_a_label_or_a_path_may_hold_an_equals_sign(tmp_path):
    path = tmp_path / "lr=0.1.npy"
    path.touch()
    assert split_label(str(path)) == (None, str(path))
    assert split_label(f"k=5={path}") == ("k=5", str(path))
    assert split_label("k=5=random") == ("k=5", "random")


def test_a_home_folder_is_expanded_after_a_label(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    np.save(tmp_path / "age.npy", np.eye(worlds.DIM)[0])
    assert run(method="ours=~/age.npy", attributes="age", tests=[])["normalization"]["status"].item() == "ok"


def test_a_plugin_with_a_syntax_error_is_an_input_error(tmp_path):
    (tmp_path / "broken.py").write_text("def make(:")
    with pytest.raises(bench.InputError, match=r"SyntaxError.*line 1"):
        bench.load_generator(f"{tmp_path / 'broken.py'}:make")


def test_a_module_is_put_in_eval_mode_and_made_the_same_way_each_time(tmp_path):
    (tmp_path / "net.py").write_text(
        "import torch\nclass Net(torch.nn.Linear):\n    embed = torch.nn.Linear.forward\ndef make(): return Net(2, 2)"
    )
    first, second = (bench.load_features(f"{tmp_path / 'net.py'}:make") for _ in range(2))
    assert not first.training
    assert torch.equal(first.weight, second.weight)


def test_another_package_registers_a_name_through_an_entry_point(run, tmp_path, monkeypatch):
    info = tmp_path / "theirs-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[bench.method]\ntheir-axes = worlds:Axes\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    assert isinstance(bench.load_editor("their-axes", worlds.Pixels()), worlds.Axes)
    assert set(run(method="their-axes", tests=[])["normalization"]["method"]) == {"their-axes"}

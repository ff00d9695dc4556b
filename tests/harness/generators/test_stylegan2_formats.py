"""One StyleGAN2, written as each code base writes it, makes the same images."""

import os
import pickle
import sys
from argparse import Namespace
from types import ModuleType

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from stand_ins import assert_within, small_stylegan2

import bench

STATE = small_stylegan2()
SIDES = (4, 8, 16)


def layers():
    """Yield each modulated layer's side, its kind, its number and its tensors without their leading axes."""
    for level, side in enumerate(SIDES):
        for kind, number in [("up", 2 * level - 1), ("conv", 2 * level), ("rgb", level)][level == 0 :]:
            first, rest = ("to_rgb1", "to_rgbs") if kind == "rgb" else ("conv1", "convs")
            name = f"{rest}.{number - 1}" if number else first
            parts = {
                "weight": STATE[f"{name}.conv.weight"][0],
                "style_weight": STATE[f"{name}.conv.modulation.weight"],
                "style_bias": STATE[f"{name}.conv.modulation.bias"],
                "bias": STATE[f"{name}.bias" if kind == "rgb" else f"{name}.activate.bias"].flatten(),
            }
            if kind != "rgb":
                parts |= {"noise_strength": STATE[f"{name}.noise.weight"][0], "noise": STATE[f"noises.noise_{number}"]}
            yield side, kind, number, parts


def mapping():
    return [(number, part, STATE[f"style.{number + 1}.{part}"]) for number in (0, 1) for part in ("weight", "bias")]


def in_tensorflows_convention(kind, parts):
    weight = parts["weight"].flip(2, 3) if kind == "up" else parts["weight"]
    return parts | {"weight": weight, "style_bias": parts["style_bias"] - 1}


def genforce():
    state = {f"mapping.dense{number}.{part}": value for number, part, value in mapping()}
    state |= {"truncation.w_avg": torch.zeros(16), "synthesis.early_layer.const": STATE["input.input"]}
    for _, kind, number, parts in layers():
        prefix = f"synthesis.{'output' if kind == 'rgb' else 'layer'}{number}"
        for part, value in in_tensorflows_convention(kind, parts).items():
            state[f"{prefix}.{part.replace('style_', 'style.')}"] = value
    return state | {"synthesis.upsample.kernel": STATE["convs.0.conv.blur.kernel"][None, None]}


def nvidia():
    state = {f"mapping.fc{number}.{part}": value for number, part, value in mapping()}
    state |= {"mapping.w_avg": torch.zeros(16), "synthesis.b4.const": STATE["input.input"][0]}
    for side, kind, _, parts in layers():
        prefix = f"synthesis.b{side}.{ {'up': 'conv0', 'conv': 'conv1', 'rgb': 'torgb'}[kind] }"
        for part, value in parts.items():
            name, value = (
                ("noise_const", value[0, 0]) if part == "noise" else (part.replace("style_", "affine."), value)
            )
            state[f"{prefix}.{name}"] = value
    return state | {"synthesis.b8.resample_filter": STATE["convs.0.conv.blur.kernel"] / 4}


@pytest.fixture
def foreign(monkeypatch):
    """Give a class or function the address that it has in NVIDIA's code, for as long as pickling takes."""

    def move(item, address):
        *packages, item.__qualname__ = address.split(".")
        item.__module__ = ".".join(packages)
        for depth in range(1, len(packages) + 1):
            monkeypatch.setitem(sys.modules, ".".join(packages[:depth]), ModuleType("foreign"))
        setattr(sys.modules[item.__module__], item.__qualname__, item)
        return item

    return move


def tensorflow_pickle(foreign, protocol=4, **settings):
    network = foreign(type("Network", (), {}), "dnnlib.tflib.network.Network")

    def make(variables, **components):
        made, arrays = network(), [(name, np.asarray(value)) for name, value in variables.items()]
        made.__dict__.update(version=4, static_kwargs=settings, variables=arrays, components=components)
        return made

    synthesis = {"4x4/Const/const": STATE["input.input"]}
    for side, kind, number, parts in layers():
        layer = {"up": "Conv0_up", "conv": "Conv1" if side > 4 else "Conv", "rgb": "ToRGB"}[kind]
        for part, value in in_tensorflows_convention(kind, parts).items():
            value = value.permute(2, 3, 1, 0) if part == "weight" else value.T if part == "style_weight" else value
            synthesis[
                f"noise{number}" if part == "noise" else f"{side}x{side}/{layer}/{part.replace('style', 'mod')}"
            ] = value
    dense = {f"Dense{number}/{part}": value.t() for number, part, value in mapping()}
    averaged = make({"lod": 0.0, "dlatent_avg": np.zeros(16)}, synthesis=make(synthesis), mapping=make(dense))
    return pickle.dumps((make({}), make({}), averaged), protocol)


def persistent_pickle(foreign, source="", **attributes):
    rebuild = foreign(lambda meta: None, "torch_utils.persistence._reconstruct_persistent_obj")

    class Persistent(torch.nn.Module):
        def __reduce__(self):
            return rebuild, ({"type": "class", "module_src": source, "state": self.__dict__},)

    root = Persistent()
    for key, value in nvidia().items():
        module, (*path, name) = root, key.split(".")
        for step in path:
            if not hasattr(module, step):
                module.add_module(step, Persistent())
            module = getattr(module, step)
            module.__dict__.update(attributes)
        setattr(module, name, torch.nn.Parameter(value) if "weight" in name else torch.nn.Buffer(value))
    return pickle.dumps({"G": None, "G_ema": root, "training_set_kwargs": {"resolution": np.int64(16)}})


def images(path):
    generator = bench.load_generator(path)
    return generator.render(generator.sample(3, 0))


@pytest.fixture
def wanted(place):
    return images(place("plain.pt", STATE))


@pytest.mark.parametrize(
    "content",
    [
        lambda: {
            "g": small_stylegan2(seed=1),
            "g_ema": STATE,
            "args": Namespace(size=16),
            "latent_avg": torch.ones(16),
        },
        lambda: {
            "state_dict": {f"decoder.{k}": v for k, v in STATE.items()} | {"encoder.x": torch.ones(1)},
            "opts": {},
        },
        lambda: {f"module.{key}": value for key, value in STATE.items()},
        lambda: {"generator": {}, "generator_smooth": genforce()},
        lambda: {"models": {"generator": genforce()}},
        nvidia,
    ],
    ids=["rosinality", "e4e", "parallel", "genforce", "genforce training", "nvidia"],
)
def test_torch_files(content, place, wanted):
    assert_within(images(place("other.pth", content())), wanted, 1e-5)


def test_safetensors(tmp_path, wanted):
    save_file({key: value.clone() for key, value in STATE.items()}, tmp_path / "g.safetensors")
    assert_within(images(tmp_path / "g.safetensors"), wanted, 1e-5)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_nvidias_tensorflow_pickle(protocol, foreign, tmp_path, wanted):
    (tmp_path / "g.pkl").write_bytes(tensorflow_pickle(foreign, protocol))
    assert_within(images(tmp_path / "g.pkl"), wanted, 1e-5)


def test_nvidias_pytorch_pickle_loads_without_running_its_source(foreign, tmp_path, wanted):
    (tmp_path / "g.pkl").write_bytes(persistent_pickle(foreign, f"open({str(tmp_path / 'ran')!r}, 'w')"))
    assert_within(images(tmp_path / "g.pkl"), wanted, 1e-5)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("write", [tensorflow_pickle, persistent_pickle])
def test_the_clamp_of_ada_networks_is_kept(write, foreign, tmp_path, wanted):
    (tmp_path / "g.pkl").write_bytes(write(foreign, conv_clamp=0.05))
    assert images(tmp_path / "g.pkl").abs().max() <= 3 * 0.05 + 1e-6 < wanted.abs().max()


def test_a_state_dict_whose_images_depend_on_an_unrecorded_clamp_asks_for_it(foreign, place, tmp_path):
    path = place("loud.pt", nvidia() | {"synthesis.b16.torgb.bias": torch.full((3,), 1000.0)})
    with pytest.raises(bench.InputError, match="Add :clamp=256"):
        images(path)
    assert images(f"{path}:clamp=256").max() < 300 < 900 < images(f"{path}:clamp=0").min()
    assert len({bench.load_generator(f"{path}:clamp={bound}").fingerprint for bound in (0, 256)}) == 2


def test_a_variant_that_the_tensors_do_not_show_is_refused(foreign, tmp_path):
    (tmp_path / "g.pkl").write_bytes(tensorflow_pickle(foreign, nonlinearity="relu"))
    with pytest.raises(bench.InputError, match=r"holds a StyleGAN2 whose nonlinearity is 'relu'"):
        images(tmp_path / "g.pkl")


def named(*names):
    return dict.fromkeys(names, torch.ones(4))


def pickled_module(*names):
    root = {"_parameters": {}, "_buffers": {}, "_modules": {}}
    for *path, name in (name.split(".") for name in names):
        module = root
        for step in path:
            module = module["_modules"].setdefault(step, {"_parameters": {}, "_buffers": {}, "_modules": {}})
        module["_parameters"][name] = torch.ones(4)
    return {"G_ema": root}


def tensorflow_network(**components):
    parts = {part: {"variables": [(name, np.ones((4, 4)))]} for part, name in components.items()}
    return [{}, {}, {"variables": [], "components": parts}]


@pytest.mark.parametrize(
    ("content", "architecture"),
    [
        (pickled_module("synthesis.input.weight", "synthesis.L0_36_512.weight"), "a StyleGAN3"),
        (named("synthesis.L3_52_512.affine.weight", "mapping.embed.weight"), "a StyleGAN3"),
        (pickled_module("synthesis.L0_36_512.weight", "mapping.embed_proj.weight"), "a StyleGAN-XL"),
        (pickled_module("backbone.synthesis.b4.const", "backbone.mapping.embed.weight"), "an EG3D"),
        (tensorflow_network(synthesis="4x4/Const/StyleMod/bias"), "a StyleGAN1"),
        (named("synthesis.layer0.epilogue.style_mod.dense.linear.weight"), "a StyleGAN1"),
        ({"generator_smooth": named("synthesis.layer0.apply_noise.weight")}, "a StyleGAN1"),
        (named("g_synthesis.blocks.4x4.epi1.style_mod.lin.weight"), "a StyleGAN1"),
        ({"g_running": named("generator.progression.0.adain1.style.linear.bias")}, "a StyleGAN1"),
        (nvidia() | named("mapping.embed.weight"), "a class-conditional"),
        (genforce() | named("mapping.label_weight"), "a class-conditional"),
        (tensorflow_network(mapping="LabelConcat/weight"), "a class-conditional"),
        (tensorflow_network(mapping="LabelEmbed/weight"), "a class-conditional"),
        (nvidia() | named("synthesis.b8.skip.weight"), "a StyleGAN2 of the resnet"),
        (STATE | {"style.1.weight": torch.ones(16, 8)}, "a StyleGAN2 whose mapping takes 8"),
        (named("shared.weight", "blocks.0.0.conv4.weight"), "a BigGAN-deep"),
    ],
)
def test_another_architecture_is_named_and_not_called_damaged(content, architecture, tmp_path):
    (tmp_path / "g.pkl").write_bytes(pickle.dumps(content))
    with pytest.raises(bench.InputError, match=rf"g\.pkl holds {architecture}.*file\.py:factory"):
        bench.load_generator(tmp_path / "g.pkl")


@pytest.mark.parametrize("save", [torch.save, pickle.dump])
def test_code_in_a_checkpoint_is_refused(save, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with (tmp_path / "g.pkl").open("wb") as file:
        save({"g_ema": STATE, "args": Payload()}, file)
    with pytest.raises(bench.InputError, match=r"Python objects \(\w+\.mkdir\)"):
        images(tmp_path / "g.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("damage", [lambda data: data[:5000], lambda data: b"<!DOCTYPE html>", lambda data: b""])
def test_a_damaged_checkpoint_says_so(damage, place):
    path = place("g.pt", STATE)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(bench.InputError, match="truncated or damaged, or is a web page"):
        images(path)

import os
import zipfile

import numpy as np
import pytest
import torch
import worlds
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench_methods.editors.directions import Directions

VECTOR = np.array([3.0, 0, -4, 0, 0])


class Layered(worlds.Pixels):
    num_layers = 3


def shifts(path, generator=None):
    editor = bench.load_editor(path, generator or Layered())
    count = editor.num_directions
    return editor.edit(torch.zeros(count, worlds.DIM), torch.arange(count), torch.ones(count)).numpy()


def save(path, array):
    if path.suffix.lower() == ".npy":
        with path.open("wb") as file:
            np.save(file, array)
    else:
        torch.save(torch.as_tensor(array), path)
    return path


@pytest.mark.parametrize("name", ["d.npy", "D.NPY", "d.pt", "d.pth"])
@pytest.mark.parametrize(
    "array",
    [
        VECTOR,
        VECTOR[None] * 1e-200,
        VECTOR[None, None].astype(np.float16) * 1000,
        VECTOR.astype(int),
        np.tile(VECTOR, (3, 1)),
        np.asfortranarray(np.tile(VECTOR, (1, 3, 1))),
        np.tile(VECTOR, (1, 18, 1)),
    ],
)
def test_one_vector_is_one_unit_direction_however_it_is_saved(tmp_path, name, array):
    np.testing.assert_allclose(shifts(save(tmp_path / name, array)), [VECTOR / 5], atol=1e-6)


def test_a_file_saved_from_a_gpu_loads_without_one(tmp_path):
    torch.save(torch.nn.Parameter(torch.tensor(VECTOR)), tmp_path / "cpu.pt")
    with zipfile.ZipFile(tmp_path / "cpu.pt") as source, zipfile.ZipFile(tmp_path / "gpu.pt", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:0"))
    assert b"cuda:0" in (tmp_path / "gpu.pt").read_bytes()
    np.testing.assert_allclose(shifts(tmp_path / "gpu.pt"), [VECTOR / 5], atol=1e-6)


def test_a_folder_is_one_method_in_the_natural_order_of_its_names(tmp_path):
    axes = np.eye(worlds.DIM)
    for name, array in {"d10.npy": axes[3], "D2.pt": 7 * axes[1:3], "d1.npy": axes[0]}.items():
        save(tmp_path / name, array)
    for name in ("README.md", "._d1.npy"):
        (tmp_path / name).write_text("not a direction")
    np.testing.assert_allclose(shifts(tmp_path), axes[:4])
    assert bench.load_editor(tmp_path, Layered()).direction_names == ["d1.npy", "D2.pt[0]", "D2.pt[1]", "d10.npy"]


def test_a_direction_for_some_layers_moves_those_by_unit_length(tmp_path):
    save(tmp_path / "a.npy", np.array([[VECTOR, VECTOR, 0 * VECTOR]]))
    save(tmp_path / "b.npy", VECTOR)
    np.testing.assert_allclose(shifts(tmp_path), np.array([[1, 1, 0], [1, 1, 1]])[..., None] * VECTOR / 5, atol=1e-6)


@pytest.mark.parametrize(
    ("array", "said"),
    [
        (np.ones((2, 4)), r"shape \(2, 4\).*shape \(5,\)"),
        (np.ones((0, 5)), r"shape \(0, 5\)"),
        (np.ones((1, 1, 1, 5)), r"shape \(1, 1, 1, 5\)"),
        (np.array(1.0), r"shape \(\)"),
        (np.arange(20.0).reshape(1, 4, 5), r"shape \(1, 4, 5\).*\(3, 5\)"),
        (np.arange(15.0).reshape(3, 5), "layout=rows for the first, or d.npy:layout=layers"),
        (np.arange(25.0).reshape(5, 5), "rows or the columns"),
        (np.array([VECTOR, 0 * VECTOR]), "Direction 1 .* all zeros"),
        (VECTOR * np.nan, "NaN"),
        (VECTOR * 1j, "not an array of real numbers"),
        (np.array(list("abcde")), "not an array of real numbers"),
    ],
)
def test_an_array_that_is_not_directions_is_refused(tmp_path, array, said):
    with pytest.raises(bench.InputError, match=said):
        shifts(save(tmp_path / "d.npy", array))


@pytest.mark.parametrize("name", ["d.npy", "d.pt"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.97])
def test_a_truncated_file_is_named(tmp_path, name, share):
    path = save(tmp_path / name, np.ones((40, worlds.DIM)))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(bench.InputError, match=f"{name}.*(truncated|damaged)"):
        shifts(path)


@pytest.mark.parametrize("name", ["d.npy", "d.pt"])
def test_loading_runs_no_code_from_the_file(tmp_path, name):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "d.npy", np.array([MakesFolder()]))
    torch.save(MakesFolder(), tmp_path / "d.pt")
    with pytest.raises(bench.InputError, match=r"plain array|Python objects"):
        shifts(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_folder_is_refused_if_it_holds_nothing_or_an_array_that_would_be_skipped(tmp_path):
    with pytest.raises(bench.InputError, match="direction files"):
        shifts(tmp_path)
    save(tmp_path / "a.npy", VECTOR)
    np.savez(tmp_path / "b.npz", VECTOR, VECTOR)
    with pytest.raises(bench.InputError, match=r"b\.npz"):
        shifts(tmp_path)


@given(st.integers(0, 2**32 - 1), st.sampled_from([(4, 6), (4, 3, 6)]))
def test_edits_add_up_and_commute(seed, shape):
    random = torch.Generator().manual_seed(seed)
    editor, z = Directions(torch.randn(shape, generator=random)), torch.randn(3, 6, generator=random)
    (k, m), (s, t) = torch.randint(4, (2, 3), generator=random), torch.randn(2, 3, generator=random)
    torch.testing.assert_close(editor.edit(editor.edit(z, k, s), k, t), editor.edit(z, k, s + t))
    torch.testing.assert_close(editor.edit(editor.edit(z, k, s), m, t), editor.edit(editor.edit(z, m, t), k, s))
    moved = (editor.edit(z, k, s) - editor.edit(z, k, 0 * s)).reshape(3, -1, 6)
    torch.testing.assert_close(moved.square().sum(dim=2).mean(dim=1).sqrt(), s.abs())

import hashlib
import re
import zipfile

import pytest

from bench import InputError
from bench.files import sha256
from bench.weights.lookup import HubFile, WheelFile

CONTENT = b"published"
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def placed(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    monkeypatch.setenv("BENCH_WEIGHTS", str(tmp_path / "mine"))

    def place(name, content):
        path = tmp_path / "mine" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return place


@pytest.fixture
def wheel(tmp_path, monkeypatch, placed):
    """A wheel in a folder that is all pip may look at."""
    path = tmp_path / "index" / "toy_weights-1.0-py3-none-any.whl"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("toy/data/a.bin", CONTENT)
        archive.writestr("toy/data/b.bin", CONTENT)
        archive.writestr(
            "toy_weights-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy-weights\nVersion: 1.0\n"
        )
        archive.writestr("toy_weights-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(path.parent))
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    return path


def member(name, wheel_checksum):
    return WheelFile(name, CHECKSUM, "toy-weights==1.0", wheel_checksum, "toy/data")


def test_one_download_serves_every_file_of_a_wheel(wheel):
    first, second = member("a.bin", sha256(wheel)), member("b.bin", sha256(wheel))
    assert first.find() is None
    assert first.fetch().read_bytes() == CONTENT
    wheel.unlink()
    assert second.fetch().read_bytes() == CONTENT


def test_a_damaged_cache_is_downloaded_again(wheel):
    file = member("a.bin", sha256(wheel))
    file.fetch().write_bytes(b"publ")
    assert file.fetch().read_bytes() == CONTENT


def test_a_wheel_with_another_checksum_is_not_kept(wheel):
    with pytest.raises(InputError, match="SHA-256"):
        member("a.bin", "0" * 64).fetch()
    assert member("a.bin", "0" * 64).find() is None


def test_a_failed_download_says_where_to_get_the_file_and_where_to_put_it(wheel):
    wheel.unlink()
    with pytest.raises(InputError, match=r"toy-weights==1\.0 and save it as a\.bin in the folder BENCH_WEIGHTS"):
        member("a.bin", "").fetch()


def test_a_placed_file_is_used_at_any_depth_whatever_its_hash(wheel, placed):
    path = placed("deep/down/a.bin", b"retrained")
    (path.parent / "loop").symlink_to(path.parents[1])
    assert member("a.bin", "").fetch() == path
    placed("other/a.bin", b"retrained again")
    with pytest.raises(InputError, match=r"different files called a\.bin"):
        member("a.bin", "").fetch()


def test_a_hub_file_is_told_from_its_namesakes_by_folder_or_content(placed):
    file = HubFile("model.safetensors", CHECKSUM, "nobody/toy-model")
    placed("another-model/model.safetensors", b"something else")
    assert file.find() is None
    exact = placed("downloads/model.safetensors", CONTENT)
    assert file.find() == exact
    exact.unlink()
    own = placed("toy-model/model.safetensors", b"retrained")
    assert file.find() == own


def test_a_misspelt_weights_folder_is_not_ignored(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_WEIGHTS", str(tmp_path / "wieghts"))
    with pytest.raises(InputError, match="not a folder"):
        member("a.bin", "").find()


def test_every_built_in_hub_file_is_pinned_to_a_commit():
    from bench_predictors import backbones

    files = [value for value in vars(backbones).values() if isinstance(value, HubFile)]
    assert files
    assert all(re.fullmatch("[0-9a-f]{40}", file.revision) for file in files)

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import worlds
from hypothesis import settings

import bench
from bench.cli import main

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

WORLDS = worlds.__file__


@pytest.fixture
def run(tmp_path):
    """`bench.run` in the linear world, into a new folder each time unless `out` is given."""

    def call(**options):
        defaults = {
            "method": {"axes": worlds.Axes()},
            "gan": worlds.Pixels(),
            "predictors": worlds.Linear(),
            "out": tmp_path / f"run{len(list(tmp_path.iterdir()))}",
            "samples": 20,
            "fid_samples": 30,
            "batch_size": 256,
            "device": "cpu",
        }
        return bench.run(**defaults | options)

    return call


@pytest.fixture
def out(tmp_path):
    return tmp_path / "Läufe 1"


@pytest.fixture
def command(out, capsys):
    """The command line in the linear world. Returns the exit status and all that was printed."""

    def call(*arguments, verb="run"):
        defaults = {
            "--gan": f"{WORLDS}:Pixels",
            "--predictors": f"{WORLDS}:Linear",
            "--method": f"axes={WORLDS}:Axes",
            "--out": out,
            "--samples": 20,
            "--fid-samples": 30,
            "--batch-size": 256,
        }
        missing = [part for pair in defaults.items() if pair[0] not in arguments for part in pair]
        status = main([verb, *map(str, [*arguments, *missing])])
        return status, "".join(capsys.readouterr())

    return call


@pytest.fixture
def record(out):
    return lambda: json.loads((out / "run.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def public():
    folder = os.environ.get("BENCH_PUBLIC")
    if not folder:
        pytest.skip("BENCH_PUBLIC does not name the folder of published direction files and samples")
    return Path(folder)


@pytest.fixture
def pdf_text():
    """Compile `tables.tex` in a folder, and return the text of the PDF. Nothing may stick out of the page."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex and pdftotext are not installed")

    def call(folder):
        arguments = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "tables.tex"]
        done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
        assert done.returncode == 0, done.stdout[-2000:]
        assert "Overfull" not in done.stdout
        assert "too large" not in done.stdout
        return subprocess.check_output(["pdftotext", "-layout", "tables.pdf", "-"], cwd=folder, encoding="utf-8")

    return call


@pytest.fixture(scope="session")
def draft():
    return bench.load_generator("stylegan2-draft")


@pytest.fixture(scope="session")
def mobile():
    return bench.load_generator("stylegan2-mobile")

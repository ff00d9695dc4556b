"""The whole path on real faces, with other people's direction files."""

import pandas as pd
import pytest

from bench.commands.cli import main


@pytest.fixture(scope="module")
def folder(public, tmp_path_factory):
    out = tmp_path_factory.mktemp("faces")
    methods = [f"e4e={public / 'e4e' / 'interfacegan_directions'}", f"stylegan1={public / 'stylegan1-boundaries'}"]
    options = "--gan stylegan2-draft --attributes age,smile,yaw --normalization-samples 30 --samples 40"
    options += " --fid-samples 20"
    assert main(["run", *options.split(), *(f"--method={method}" for method in methods), "--out", str(out)]) == 0
    return out


def read(folder, table, method):
    return pd.read_csv(folder / f"{table}.csv").query("method == @method")


def test_e4es_files_are_identified_as_what_their_names_say(folder):
    found = read(folder, "identification", "e4e").set_index("attribute")["direction"]
    assert found.to_dict() == {"age": "age.pt", "smile": "smile.pt", "yaw": "pose.pt"}


def test_e4es_directions_reach_their_steps_and_commute(folder):
    assert read(folder, "normalization", "e4e")["achieved"].tolist() == pytest.approx([0.1, 0.1, 5], rel=0.01)
    errors = read(folder, "commutativity", "e4e")["error"]
    assert len(errors) == 6
    assert errors.max() < 0.05


def test_another_generators_boundaries_have_no_figure_or_a_clearly_worse_one(folder):
    ours = read(folder, "identity", "e4e").set_index("target")
    theirs = read(folder, "identity", "stylegan1").set_index("target")
    statuses = read(folder, "normalization", "stylegan1").set_index("attribute")["status"]
    for name in ("age", "smile", "yaw"):
        assert statuses[name] in ("unreachable", "destructive") or theirs.at[name, "low"] > ours.at[name, "high"]


def test_the_tables_compile_and_name_their_setup(folder, pdf_text):
    text = pdf_text(folder / "tables")
    assert "stylegan2-draft with compact predictors" in text
    assert "dinov2-small" in text

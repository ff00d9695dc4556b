"""A small real run of the shipped editors against its record and the paper, and the committed tables."""

import importlib
import re
import shlex
import shutil
from pathlib import Path

import pytest

from bench.commands.cli import main
from bench.protocol.tests import identity
from bench.runs.read import read_results
from bench_methods.editors.flow import Flow

ROOT = Path(__file__).parents[1]
RECORDED = ROOT / "results" / "regression"
COMMAND = re.search(
    r"bench (run .*) --out results/regression", (ROOT / "results" / "README.md").read_text().replace("\\\n", "")
)[1]


def run_into(out):
    assert main([*shlex.split(COMMAND), "--out", str(out)]) == 0
    return out


def failures(folder, source, capsys):
    capsys.readouterr()
    status = main(["check", str(folder), "--against", str(source)])
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("FAIL")]
    assert status == bool(lines)
    return lines


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return run_into(tmp_path_factory.mktemp("regression"))


@pytest.fixture
def again(fresh, out):
    """Run once more with the first run's scores, so that only images that have changed are rendered."""

    def call():
        out.mkdir()
        shutil.copy(fresh / "scores.sqlite", out)
        record = (fresh / "run.json").read_text(encoding="utf-8")
        (out / "run.json").write_text(record.replace('"methods": {', '"methods": {}, "earlier": {'), encoding="utf-8")
        return run_into(out)

    return call


@pytest.mark.parametrize("source", [RECORDED, "published"])
def test_the_shipped_editors_measure_as_recorded_and_as_the_paper_claims(fresh, source, capsys):
    assert failures(fresh, source, capsys) == []


def test_curvilinear_and_linear_commute_on_faces_and_warped_does_not(fresh):
    errors = read_results(fresh).frames["commutativity"].groupby("method")["error"]
    assert errors.count().tolist() == [2, 2, 2]
    assert (worst := errors.max()[["curvilinear", "linear"]].max()) < 0.05
    assert errors.min()["warped"] > 5 * worst


def test_a_metric_with_the_wrong_sign_is_caught(again, monkeypatch, capsys):
    right = identity.identity_error
    monkeypatch.setattr(identity, "identity_error", lambda before, after: -right(before, after))
    assert {line.split()[1] for line in failures(again(), RECORDED, capsys)} >= {"identity", "averages"}


def test_a_broken_inverse_is_caught(again, monkeypatch, capsys):
    monkeypatch.setattr(Flow, "inverse", lambda flow, v: flow(v))
    broken = again()
    assert all(" curvilinear " in line for line in failures(broken, RECORDED, capsys))
    assert any(line.startswith("FAIL commutativity curvilinear") for line in failures(broken, RECORDED, capsys))
    assert failures(broken, "published", capsys)


@pytest.mark.parametrize(
    "folder", sorted(path.parent for path in ROOT.glob("results/*/run.json")), ids=lambda path: path.name
)
def test_the_committed_tables_are_what_the_code_makes(folder, tmp_path):
    assert main(["tables", str(folder), "--out", str(tmp_path)]) == 0
    made, stored = (
        {path.name: path.read_bytes() for path in each.glob("*.tex")} for each in (tmp_path, folder / "tables")
    )
    assert made == stored


def test_the_leaderboard_in_the_docs_is_what_the_recorded_runs_give(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    for path, text in importlib.import_module("tools.leaderboard.pages").pages().items():
        assert "| `curvilinear-supervised` |" in text
        assert path.read_text(encoding="utf-8") == text


def test_the_manuals_own_example_runs(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "your-editor.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(re.search(r"(?s)```python\n(.*?)```", page)[1])
    small = "--attributes yaw --search-samples 2 --normalization-samples 8 --samples 4 --fid-samples 4"
    commands = re.findall(r"(?m)^    bench (.*)$", page.partition("\n## ")[0])
    assert [command.split()[0] for command in commands] == ["run", "rank", "report", "edit"]
    for command in commands:
        assert main(shlex.split(f"{command} {small}" if command.startswith("run") else command)) == 0
    assert all(name in Path("run/tables/table4.tex").read_text() for name in ("ours", "curvilinear"))
    assert Path("edit.png").stat().st_size > 10_000

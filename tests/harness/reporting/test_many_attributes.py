"""Forty attributes with names as long as CelebA's give tables and plots that can be read."""

import re

import pytest
import torch
import worlds

import bench
from bench.commands.cli import main
from bench.reporting.report import heat_maps, style
from bench.runs.comparable import sort_runs
from bench.runs.read import read_results

NAMES = ["5_o_Clock_Shadow", "Mouth_Slightly_Open", *(f"Wearing_Necktie_{number}" for number in range(38))]
COUNT = len(NAMES)


class Wide(worlds.Pixels):
    latent_dim = COUNT

    def sample(self, count, seed):
        return torch.randn(count, COUNT, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


class Many:
    steps = dict.fromkeys(NAMES, 0.1)

    def score(self, images):
        return dict(zip(NAMES, 10 * images.flatten(1).T, strict=True))

    def embed(self, images):
        return images.flatten(1)


class Leaky:
    """Each of the first `working` indices moves its own attribute, and every other one by 777% of that."""

    num_directions = COUNT

    def __init__(self, working):
        self.vectors = torch.full((COUNT, COUNT), 7.77, dtype=torch.float64).fill_diagonal_(1)
        self.vectors[working:] = 0

    def edit(self, latents, index, amount):
        return latents + amount[:, None] * self.vectors[index]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("forty") / "run"
    bench.run(
        method={"all": Leaky(COUNT), "few": Leaky(2)},
        gan=Wide(),
        predictors=Many(),
        index={name: number for number, name in enumerate(NAMES)},
        tests="side-effects,identity,commutativity",
        samples=3,
        normalization_samples=2,
        batch_size=256,
        out=out,
    )
    return out


def test_the_latex_holds_every_figure_and_nothing_sticks_out(folder, pdf_text):
    text = pdf_text(folder / "tables")
    assert len(re.findall(r"\b777\b(?!\.)", text)) == (COUNT + 2) * (COUNT - 1)
    assert "1 5_o_Clock_Shadow" in text
    assert "and 31 more" in " ".join(text.split())


@pytest.mark.parametrize(("environment", "width"), [({}, 160), ({"FORCE_COLOR": "1", "COLUMNS": "80"}, 80)])
def test_a_file_and_a_terminal_hold_every_figure_within_their_width(folder, capsys, monkeypatch, environment, width):
    for name, value in {"TERM": "xterm", **environment}.items():
        monkeypatch.setenv(name, value)
    assert main(["tables", str(folder)]) == 0
    printed = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)
    assert len(re.findall(r"\b777\b(?!\.)", printed)) == (COUNT + 2) * (COUNT - 1)
    assert width - 20 < max(map(len, printed.splitlines())) <= width
    assert printed.count("No figure where the step is unreachable") == 1


def test_no_name_on_a_heat_map_overlaps_the_next(folder):
    (setup,) = sort_runs({"run": read_results(folder)})
    with style.styled():
        figure = heat_maps.side_effects(setup)[0]
        figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) == COUNT
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)

"""The shares of faces that an edit moves, moves backwards, and loses."""

import pytest
import torch
import worlds
from scipy.stats import binomtest

from bench.metrics.shares import share

GAINS = torch.tensor([-1, 0, 0.4, 0.6, *[1.25] * 16], dtype=torch.float64)
"""How far each of twenty kinds of face follows an edit. The mean is 1."""


class Kinds(worlds.Pixels):
    """The last coordinate says which kind of face a latent is."""

    def sample(self, count, seed):
        latents = super().sample(count, seed)
        latents[:, 4] = torch.arange(count) % len(GAINS)
        return latents


class Blind(worlds.Linear):
    """It sees no face where the last coordinate is among `unseen`."""

    def __init__(self, *unseen):
        self.unseen = torch.tensor(unseen, dtype=torch.float64)

    def score(self, images):
        is_gone = torch.isin(images[:, 0, 0, 4], self.unseen)
        return {name: score.masked_fill(is_gone, torch.nan) for name, score in super().score(images).items()}


class Uneven(worlds.Axes):
    """It edits each kind by its gain, and turns the kind `victim` into the kind -1."""

    def __init__(self, victim=99):
        super().__init__()
        self.victim = victim

    def edit(self, latents, index, amount):
        edited = super().edit(latents, index, amount * GAINS[latents[:, 4].long()])
        edited[latents[:, 4] == self.victim, 4] = -1
        return edited


@pytest.fixture
def success(run):
    options = {"gan": Kinds(), "tests": "side-effects", "index": "age=0,smile=1", "attributes": "age,smile"}
    return lambda **more: run(**options | more, samples=40, normalization_samples=40)["success"]


@pytest.mark.parametrize("protocol", ["standard", "official"])
def test_the_shares_are_those_of_the_kinds_of_face_whichever_way_they_are_edited(success, protocol):
    """Smile's amount is negative, and the official protocol edits half of the latents the other way."""
    rows = success(method=Uneven(), protocol=protocol)
    assert rows[["reached", "wrong_way", "lost", "n"]].to_numpy().tolist() == [[17 / 20, 1 / 20, 0, 40]] * 2


def test_a_lost_face_counts_against_the_edit_and_one_that_was_never_there_does_not(success):
    row = success(method=Uneven(victim=19), predictors=Blind(-1, 18)).iloc[0]
    assert row[["reached", "wrong_way", "lost", "n"]].tolist() == pytest.approx([15 / 19, 1 / 19, 1 / 19, 38])
    assert row[["low", "high"]].tolist() == pytest.approx(binomtest(30, 38).proportion_ci(method="wilson"))


@pytest.mark.parametrize(("hits", "count"), [(0, 7), (1, 1), (38, 100), (100, 100)])
def test_the_interval_of_a_share_is_wilsons(hits, count):
    assert share(hits, count)[1:3] == pytest.approx(binomtest(hits, count).proportion_ci(method="wilson"))

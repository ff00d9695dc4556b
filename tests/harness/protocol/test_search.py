"""The race against the exhaustive search, on curves whose covariances are known."""

import numpy as np
import pytest
import torch
import worlds
from hypothesis import given
from hypothesis import strategies as st

from bench.protocol.identification.search import Search

SWEEP = 0.15 * np.arange(-20, 21)


def searches(scores, amounts=SWEEP):
    """Race and sweep a table of (indices, latents, amounts, attributes) scores. Also return the cells raced."""
    cells = []

    def look(*where):
        cells.extend(zip(*where, strict=True))
        return scores[where]

    race, exhaustive = (Search(look, amounts, scores.shape[1], len(scores), [0.1] * scores.shape[3]) for _ in range(2))
    race.race(range(scores.shape[3]), scores[0, :, len(amounts) // 2])
    raced = list(cells)
    exhaustive.sweep(range(len(scores)))
    return race, exhaustive, raced


def lines(slopes, latents=12):
    return np.tile(np.multiply.outer(slopes, SWEEP)[:, None, :, None], (1, latents, 1, 1))


@pytest.mark.parametrize("seed", range(6))
def test_the_race_agrees_on_saturating_curves_from_a_tenth_of_the_images(seed):
    random = np.random.default_rng(seed)
    slopes = random.normal(size=(200, 1, 1, 6)) * (1 + 0.5 * random.normal(size=(200, 12, 1, 6)))
    bends = 0.05 * random.normal(size=(200, 12, 1, 6))
    t = SWEEP[:, None]
    race, exhaustive, cells = searches(np.tanh(random.normal(size=(12, 1, 6)) + 0.1 * (slopes * t + bends * t**2)))
    for attribute in range(6):
        best, sizes = race.ranking(attribute)[0], np.abs(exhaustive.covariance[:, attribute])
        assert sizes[best] >= 0.98 * sizes.max()
        assert race.covariance[best, attribute] == exhaustive.covariance[best, attribute]
    assert len(set(cells)) == len(cells) == race.images.sum() < 98_400 / 10


@pytest.mark.parametrize(
    "rival",
    [
        0.65 * np.tanh(30 * SWEEP) * 3,  # Steep, then flat.
        5 * np.sin(np.pi * SWEEP / 3) * 0.6,  # Back to nothing at both ends.
        0.14 * SWEEP**3,  # Nothing until late.
        SWEEP**2 + 0.9 * SWEEP,  # Mostly even.
        1.9 * SWEEP.clip(0),  # One side only.
        1.02 * SWEEP * (np.abs(SWEEP) < 2.5) * 1.6,  # Collapses at the far end.
    ],
)
@pytest.mark.parametrize("scale", [0.9, 1.2])
def test_the_whole_sweep_decides_whatever_the_shape(rival, scale):
    scores = lines(np.r_[np.linspace(0.1, 0.8, 50), 1.0, 0.0])
    scores[-1, :, :, 0] = scale * rival * (SWEEP @ SWEEP) / (SWEEP @ rival)
    race, _, _ = searches(scores)
    assert race.ranking(0)[0] == (51 if scale > 1 else 50)


@given(st.integers(0, 11))
def test_an_index_that_moves_one_latent_alone_is_not_overlooked(latent):
    scores = lines(np.r_[np.linspace(0.1, 1, 30), 0.0])
    scores[-1, latent, :, 0] = 13 * SWEEP
    assert searches(scores)[0].ranking(0)[0] == 30


def test_a_leader_that_its_sweep_lets_down_gives_way():
    scores = lines(np.array([0.5, 1.0, 0.9]))
    scores[1, :6] *= 3
    scores[1, 6:] *= 0.1
    scores[1, :6, 20] = scores[0, :6, 20]
    scores[1, :6, 21] = np.nan  # Which drops the strong latents, at an amount that no early look takes.
    race, exhaustive, _ = searches(scores)
    assert race.ranking(0)[0] == exhaustive.ranking(0)[0] == 2


@pytest.mark.parametrize("slopes", [np.zeros(200), np.ones(200)])
def test_exact_ties_cost_no_more_than_two_sweeps(slopes):
    race, _, _ = searches(lines(slopes))
    assert race.ranking(0)[0] == 0
    assert race.images.sum() <= 200 * 12 + 2 * 492


@pytest.mark.parametrize(("latents", "half"), [(2, 20), (3, 1), (30, 4), (8, 30)])
def test_any_pool_and_range_can_be_raced(latents, half):
    amounts = 0.15 * np.arange(-half, half + 1)
    slopes = np.random.default_rng(0).normal(size=(20, latents, 1, 2))
    race, exhaustive, _ = searches(slopes * amounts[:, None], amounts)
    assert [race.ranking(each)[0] for each in (0, 1)] == [exhaustive.ranking(each)[0] for each in (0, 1)]


def test_indices_that_soon_lose_every_face_are_judged_on_what_is_left():
    scores = lines(np.array([1.0, 3.0, 2.0]))
    scores[:, :, np.abs(SWEEP) > 0.4] = np.nan
    assert searches(scores)[0].ranking(0)[0] == 1


@pytest.mark.parametrize("search", ["race", "exhaustive"])
def test_the_runner_up_and_the_margin_are_recorded(run, search):
    found = run(search=search, tests=[])["identification"]
    assert found["runner_up"].tolist() == [1, 0, 0]
    assert found["margin"].tolist() == pytest.approx([1 - 0.01 / 0.05, 1 - 0.02 / 0.04, 1 - 1 / 4])


def test_search_and_normalisation_of_200_indices_take_under_a_twentieth_of_the_papers_images(run, out, record):
    editor = worlds.Axes()
    editor.axes, editor.num_directions = worlds.Pixels().sample(200, seed=1), 200
    frames = run(method=editor, tests=[], out=out)
    assert (
        frames["identification"]["index"][0] == (editor.axes[:, :2] @ torch.tensor([5.0, 1.0]).double()).abs().argmax()
    )
    assert record()["images_rendered"] < 98_400 / 20


@pytest.mark.parametrize("slope", [0.5, 0.1, 0.03])
def test_a_curved_rise_is_normalised_in_a_few_evaluations(run, slope):
    class Counted(worlds.Pixels):
        def __init__(self):
            self.pool, self.evaluations = [], 0

        def sample(self, count, seed):
            latents = super().sample(count, seed)
            self.pool = latents[0, 4] if count == 100 else self.pool
            return latents

        def render(self, latents):
            self.evaluations += int((latents[:, 4] == self.pool).sum())
            return super().render(latents)

    class Bent(worlds.Linear):
        def score(self, images):
            return super().score(images) | {"age": torch.sigmoid(2 * slope * images[:, 0, 0, 0] + images[:, 0, 0, 3])}

    row = run(gan=(generator := Counted()), predictors=Bent(), attributes="age", tests=[])["normalization"].iloc[0]
    assert row["achieved"] == pytest.approx(0.1, rel=0.005)
    assert 2 <= generator.evaluations <= 1 + 3


def test_a_matched_method_takes_the_most_parallel_index_and_not_the_strongest(run):
    other = worlds.Axes()
    other.axes = torch.tensor([[0, 0, 0, 1, 0], [9, 0, 0, 0, 9], [-1, 0, 0, 0.1, 0], [0, 0, 2, 0, 0]]).double()
    frames = run(method={"other": other, "axes": worlds.Axes()}, match="axes", attributes="age,yaw", tests=[])
    found = frames["identification"].query("method == 'other'")
    assert found["index"].tolist() == [2, 3]
    assert found["cosine"].tolist() == pytest.approx([1.01**-0.5, 1])
    assert frames["normalization"].query("method == 'other'")["amount"].tolist() == pytest.approx([-2, 0.625])


def test_a_rare_attribute_is_raced_as_well_as_a_common_one():
    agreed = []
    for random in map(np.random.default_rng, range(100)):
        logits = 8 * (random.normal(size=(12, 1, 1)) + 0.3 * random.normal(size=(50, 1, 1, 1)) * SWEEP[:, None] - 2.5)
        race, exhaustive, _ = searches(1 / (1 + np.exp(-logits)))
        if (sizes := np.abs(exhaustive.covariance[:, 0])).max() > 0.005:
            agreed.append(sizes[race.ranking(0)[0]] >= 0.98 * sizes.max())
    assert len(agreed) > 50
    assert np.mean(agreed) >= 0.95


@pytest.mark.parametrize("seed", [3, 32])
def test_a_hump_that_the_search_pool_hardly_shows_is_still_found(run, seed):
    class Turning(worlds.Axes):
        def edit(self, latents, index, amount):
            return super().edit(latents, index, amount - 0.4 * amount**2)

    class Rare(worlds.Linear):
        def score(self, images):
            return super().score(images) | {"age": torch.sigmoid(6 * (images[:, 0, 0, 0] - 1.5))}

    options = {"method": Turning(), "predictors": Rare(), "attributes": "age", "tests": [], "seed": seed}
    searched, given = (run(**options, index=index)["normalization"]["amount"].item() for index in ({}, {"age": 0}))
    assert searched == pytest.approx(given, rel=0.02)

"""Where `--protocol official` departs from the standard one, and another network for identity."""

import pytest
import torch
import worlds

import bench


class Lossy(worlds.Linear):
    """Through JPEG, yaw is three times as large."""

    def score_jpeg(self, images):
        scores = self.score(images)
        return scores | {"yaw": 3 * scores["yaw"]}


def yaw(frames, table, column, **where):
    rows = frames[table].query(
        " and ".join(f"{key} == {value!r}" for key, value in {"attribute": "yaw", **where}.items())
    )
    return rows[column].iloc[0]


def test_only_the_search_and_commutativity_go_through_jpeg(run):
    standard, official = (
        run(method={"shear": worlds.Shear()}, predictors=Lossy(), protocol=name, search="exhaustive")
        for name in ("standard", "official")
    )
    for table, column, where, factor in [
        ("identification", "covariance", {}, 3),
        ("commutativity", "error", {"group": "age+yaw"}, 3),
        ("normalization", "amount", {}, 1),
        ("side_effects", "error", {"target": "age"}, 1),
    ]:
        wanted = factor * yaw(standard, table, column, **where)
        assert yaw(official, table, column, **where) == pytest.approx(wanted, rel=0.03)


def test_the_second_half_of_the_latents_is_edited_the_opposite_way(run):
    samples = run(protocol="official", samples=5)["samples"].query("target == 'yaw' and stage == 'side-effects'")
    before, after = (samples.query(f"attribute == 'yaw' and variant == '{name}'") for name in ("before", "after"))
    assert after["score"].to_numpy() - before["score"].to_numpy() == pytest.approx([5, 5, 5, -5, -5], rel=0.01)
    assert after["amount"].tolist() == pytest.approx([1.25] * 3 + [-1.25] * 2, rel=0.01)


def test_the_search_clips_scores_and_takes_the_generators_own_pool(run, out, record):
    predictors, generator = worlds.Linear(), worlds.Pixels()
    predictors.ranges, generator.official_search = {"yaw": (-0.1, 0.1)}, (8, None)
    frames = run(gan=generator, predictors=predictors, protocol="official", out=out)

    assert 0 < yaw(frames, "identification", "covariance") < 0.1 * 3
    assert yaw(frames, "normalization", "amount") == pytest.approx(1.25, rel=0.01)
    assert record()["settings"]["search_samples"] == yaw(frames, "identification", "n") == 8
    assert "official protocol" in (out / "tables" / "table4.tex").read_text(encoding="utf-8")


def test_the_authors_protocol_keeps_their_search(run, out, record):
    run(protocol="official", tests=[], out=out)
    assert record()["settings"]["search"] == "exhaustive"
    with pytest.raises(bench.InputError, match="keeps the paper's search"):
        run(protocol="official", search="race")


def test_an_editor_may_edit_as_its_authors_do(run):
    class Doubling(worlds.Axes):
        def edit_officially(self, latents, index, amount):
            return self.edit(latents, index, 2 * amount)

    amounts = [
        yaw(run(method=[Doubling()], protocol=name), "normalization", "amount") for name in ("standard", "official")
    ]
    assert amounts == pytest.approx([1.25, 0.625], rel=0.01)


def test_identity_can_come_from_another_network(run, out):
    def half_turn_per_yaw_edit(images):
        angle = torch.pi * images.flatten(1)[:, 2] / 1.25
        return torch.stack([angle.cos(), angle.sin()], dim=1)

    frames = run(identity=half_turn_per_yaw_edit, out=out)
    assert frames["identity"]["error"].tolist() == pytest.approx([0, 0, 200], abs=0.1)
    assert "identity by function" in (out / "tables" / "table5.tex").read_text(encoding="utf-8")

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from torchvision.transforms.functional import gaussian_blur, pil_to_tensor

import bench

FRACTIONS = ["age", "gender", "skin_tone", "bangs", "smile", "glasses", "beard"]
GLASSES, BEARDS = {0, 17, 18, 24, 30, 32, 35, 39, 46}, {7, 17, 39}
"""These rows of `faces` plainly have them (model-labelled)."""


@pytest.fixture(scope="module")
def compact():
    return bench.load_predictors("compact")


@pytest.fixture(scope="module")
def latents(draft):
    return draft.sample(48, seed=11)


@pytest.fixture(scope="module")
def faces(draft, latents):
    return draft.render(latents)


def test_ordinary_faces_are_all_scored_and_leave_room_for_a_step(compact, faces):
    scores = compact.score(faces)
    assert compact.steps == dict.fromkeys(FRACTIONS, 0.1) | {"pitch": 5.0, "yaw": 5.0}
    for name, step in compact.steps.items():
        assert scores[name].std() > 0.8 * step
    for name in FRACTIONS:
        assert ((scores[name] > 0.05) & (scores[name] < 0.95)).float().mean() > 0.85


def test_a_mirror_reverses_yaw_and_keeps_the_rest(compact, faces):
    scores, mirrored = compact.score(faces), compact.score(faces.flip(3))
    for name in compact.steps:
        assert np.corrcoef(scores[name], mirrored[name] * (-1 if name == "yaw" else 1))[0, 1] > 0.9


def in_light(images, gain):
    return 2 * ((images.clamp(-1, 1) + 1) / 2 * gain ** (1 / 2.2)).clamp(max=1) - 1


def test_skin_tone_follows_the_colour_of_the_face_and_not_the_light(compact, faces):
    ramp = torch.linspace(-1, 1, 128)
    face_alone = (-((ramp / 0.55) ** 6) - ((ramp[:, None] - 0.2) / 0.8) ** 6).exp()
    before = compact.score(faces)["skin_tone"]
    darker_face = compact.score(in_light(faces, 1 - face_alone / 2))["skin_tone"] - before
    dimmer_light = compact.score(in_light(faces, 0.5))["skin_tone"] - before
    assert (darker_face > 0).all()
    assert dimmer_light.abs().mean() < darker_face.mean() / 2.5


def test_the_default_attributes_are_the_papers(compact):
    assert compact.default_attributes == ("age", "gender", "skin_tone", "bangs", "pitch", "yaw")


@pytest.mark.parametrize(("name", "rows"), {"glasses": GLASSES, "beard": BEARDS}.items())
def test_glasses_and_beards_score_highest_on_the_faces_that_have_them(name, rows, compact, faces):
    assert set(compact.score(faces)[name].topk(len(rows)).indices.tolist()) == rows


def test_an_image_without_a_face_has_no_score(compact):
    noise = torch.rand(2, 3, 128, 128, generator=torch.Generator().manual_seed(0)) * 2 - 1
    scores = compact.score(torch.cat([noise, torch.zeros(1, 3, 128, 128)]))
    assert all(values.isnan().all() for values in scores.values())


def share_refused(compact, images):
    return compact.score(images)["age"].isnan().float().mean()


RUINS = {
    "upside down": lambda faces: faces.flip(2),
    "blurred": lambda faces: gaussian_blur(faces, 37, 6.0),
    "smeared downwards": lambda faces: F.avg_pool2d(faces, (49, 1), 1, (24, 0), count_include_pad=False),
    "tiles in reverse order": lambda faces: F.fold(F.unfold(faces, 32, stride=32).flip(2), 128, 32, stride=32),
    "halves swapped": lambda faces: faces.roll(64, dims=3),
    "its mean colour": lambda faces: faces.mean(dim=(2, 3), keepdim=True).expand_as(faces),
}


@pytest.mark.parametrize("ruin", RUINS)
def test_a_ruined_picture_has_no_score(ruin, compact, faces):
    assert share_refused(compact, RUINS[ruin](faces[:8])) == 1


def test_a_face_that_noise_on_each_layer_has_melted_has_no_score(compact, draft, latents):
    noise = 1.2 * torch.randn(16, 18, 512, generator=torch.Generator().manual_seed(1))
    assert share_refused(compact, draft.render(latents[:16, None] + noise)) >= 15 / 16


def test_a_smile_driven_far_backwards_is_destructive_and_a_short_one_is_not(compact, draft, latents, public):
    smile = bench.load_editor(public / "e4e" / "interfacegan_directions" / "smile.pt", draft)
    short, far = (
        draft.render(smile.edit(latents[:12], torch.zeros(12, dtype=torch.int64), torch.full((12,), amount)))
        for amount in (-2.0, -11.0)
    )
    assert share_refused(compact, short) == 0
    assert share_refused(compact, far) > 0.5


def test_faces_mixed_by_layer_are_kept(compact, draft, latents):
    coarse, fine = draft.per_layer(latents[:24]).chunk(2)
    assert share_refused(compact, draft.render(torch.cat([coarse[:, :6], fine[:, 6:]], dim=1))) == 0


def test_faces_of_the_original_stylegan2_are_kept(compact, public):
    photos = [pil_to_tensor(Image.open(file)) for file in public.glob("stylegan2-samples/*/image.jpg")]
    assert share_refused(compact, torch.stack(photos) / 127.5 - 1) == 0


def test_a_melting_face_is_lost_once_and_for_all(compact, draft, latents):
    ways = F.normalize(latents[:2] - latents[2:4])
    paths = latents[:2, None] + torch.linspace(0, 20, 21)[:, None] * ways[:, None]
    lost = compact.score(draft.render(paths.flatten(0, 1)))["age"].isnan().view(2, 21)
    assert lost.diff().sum(dim=1).tolist() == [1, 1]
    assert lost[:, -1].all()


def test_bfloat16_leaves_the_heads_alone(compact, faces):
    features = compact.features(faces[:4])
    with torch.autocast("cpu", torch.bfloat16):
        lowered = compact.scores_of(features), compact.identity(features)
    torch.testing.assert_close(lowered, (compact.scores_of(features), compact.identity(features)), rtol=0, atol=0)


def test_an_image_is_read_without_regard_to_its_batch_or_size(compact, faces):
    alone = F.interpolate(faces[3:4], 512)
    for name, step in compact.steps.items():
        assert compact.score(alone)[name] == pytest.approx(compact.score(faces[:8])[name][3:4], abs=1e-4 * step)
    assert F.cosine_similarity(compact.embed(alone), compact.embed(faces[:8])[3:4]) > 0.99999


def test_scores_do_not_jump_along_an_edit(compact, draft, latents):
    ways = F.normalize(latents[4:8] - latents[:4])
    paths = latents[:4, None] + torch.linspace(0, 3, 21)[:, None] * ways[:, None]
    scores = compact.score(draft.render(paths.flatten(0, 1)))
    for name, step in compact.steps.items():
        off_midpoint = scores[name].view(4, 21).diff(n=2).abs() / 2 / step
        assert off_midpoint.mean() < 0.04
        assert off_midpoint.max() < 0.2


def test_identity_survives_a_turn_of_the_head_and_tells_people_apart(compact, draft, latents, faces, public):
    pose = bench.load_editor(public / "e4e" / "interfacegan_directions" / "pose.pt", draft)
    turned = draft.render(pose.edit(latents, torch.zeros(48, dtype=torch.int64), torch.full((48,), 2.0)))
    cosines = F.normalize(compact.embed(turned)) @ F.normalize(compact.embed(faces)).T
    assert (compact.score(turned)["yaw"] - compact.score(faces)["yaw"]).mean().abs() > 5
    assert cosines.argmax(dim=1).tolist() == list(range(48))
    assert cosines.triu(1).sum().abs() / (48 * 47 / 2) < 0.1

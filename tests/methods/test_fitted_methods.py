import torch
import worlds

import bench


def test_ganspace_finds_planted_axes_in_order_of_variance():
    axes = torch.linalg.qr(worlds.Pixels().sample(worlds.DIM, seed=0)).Q

    class Stretched(worlds.Pixels):
        def sample(self, count, seed):
            return 100 + super().sample(count, seed) * torch.tensor([5.0, 4, 3, 2, 1]) @ axes

    found = bench.load_editor("ganspace", Stretched()).directions
    torch.testing.assert_close((found @ axes.float().T).abs(), torch.eye(worlds.DIM), atol=0.03, rtol=0)


def test_ganspace_matches_the_published_components(draft, public):
    published = torch.load(public / "e4e" / "ffhq_pca.pt", weights_only=True)["comp"][:, 0]
    ours = bench.load_editor("ganspace", draft).directions
    assert torch.cosine_similarity(ours, published[: len(ours)]).abs().min() >= 0.95


def test_random_directions_are_seeded_unit_vectors_as_many_as_ganspace_has(draft):
    first, again = (bench.load_editor("random", draft) for _ in range(2))
    assert torch.equal(first.directions, again.directions)
    assert first.num_directions == bench.load_editor("ganspace", draft).num_directions
    products = first.directions @ first.directions.T
    torch.testing.assert_close(products.diagonal(), torch.ones(first.num_directions))
    assert products.triu(1).abs().max() < 0.2

"""Fit the identity head of the compact predictors, and write it into the package.

    python -m tools.fit_identity

No face-recognition network teaches it. Each generated face is paired with itself under another pose,
smile and light, and linear discriminant analysis finds the axes that such a change disturbs least.
"""

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from bench.devices import keep_freed_memory
from bench.generators.draft import Draft
from bench_predictors.compact import IDENTITY_FILE, STEPS, Features, IdentityHead

from .faces import FIRST_SEED, TRAINING, load_faces, ship
from .label_faces import TARGETS

PAIRS = 2400
SEED = FIRST_SEED + 400_000
CHANGES = {"smile": 0.2, "pitch": 5.0, "yaw": 10.0}
"""The deviation of each change within a pair."""
LIGHT = slice(10, None)


def harmless_shifts() -> Tensor:
    """Return the shifts (3, 512) of w that make `CHANGES`, by ridge regression of the targets on w."""
    w = load_faces(TRAINING)[0][:, 3]
    targets = load_file(TARGETS)["targets"][: len(w), [list(STEPS).index(name) for name in CHANGES]]
    moments = torch.cat([w, targets], dim=1)[targets.isfinite().all(dim=1)].double().T.cov()
    slopes = torch.linalg.solve(moments[:512, :512] + 0.05 * torch.eye(512), moments[:512, 512:]).T.float()
    return F.normalize(slopes) * (torch.tensor(list(CHANGES.values())) / slopes.norm(dim=1))[:, None]


def main() -> None:
    keep_freed_memory()
    draft, features, head = Draft(), Features(), IdentityHead()
    random = torch.Generator().manual_seed(SEED + 2)
    w, other = draft.sample(PAIRS, SEED), draft.sample(PAIRS, SEED + 1)
    changed = draft.per_layer(w + torch.randn(PAIRS, len(CHANGES), generator=random) @ harmless_shifts()).clone()
    changed[:, LIGHT] += (0.7 * torch.rand(PAIRS, 1, generator=random) * (other - w))[:, None]
    first, second = (
        torch.cat([head.inner_face(features(draft.render(batch))) for batch in latents.split(16)]).double()
        for latents in (w, changed)
    )

    variances, axes = torch.linalg.eigh((first - second).T.cov() / 2)
    whitening = axes * (variances + variances.mean()).rsqrt()
    between = torch.linalg.eigh(((first + second) / 2 @ whitening).T.cov()).eigenvectors
    head.centre.copy_(((first + second) / 2).mean(dim=0))
    head.axes.copy_(whitening @ between[:, -head.axes.shape[1] :])
    ship(head, IDENTITY_FILE)


if __name__ == "__main__":
    main()

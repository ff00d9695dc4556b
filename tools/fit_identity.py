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
"""The two faces of a pair differ in each of these scores with this standard deviation."""
LIGHT = slice(10, None)
"""These layers set the light and the colours."""


def harmless_shifts() -> Tensor:
    """Return the shifts (3, 512) of w that make `CHANGES`, by ridge regression of the targets on w."""
    w = load_faces(TRAINING)[0][:, 3]
    columns = [list(STEPS).index(name) for name in CHANGES]
    targets = load_file(TARGETS)["targets"][: len(w), columns]
    has_face = targets.isfinite().all(dim=1)
    moments = torch.cat([w, targets], dim=1)[has_face].double().T.cov()
    slopes = torch.linalg.solve(moments[:512, :512] + 0.05 * torch.eye(512), moments[:512, 512:]).T.float()
    lengths = torch.tensor(list(CHANGES.values())) / slopes.norm(dim=1)
    return F.normalize(slopes) * lengths[:, None]


def main() -> None:
    keep_freed_memory()
    draft, features, head = Draft(), Features(), IdentityHead()
    random = torch.Generator().manual_seed(SEED + 2)
    w, other = draft.sample(PAIRS, SEED), draft.sample(PAIRS, SEED + 1)
    shifts = torch.randn(PAIRS, len(CHANGES), generator=random) @ harmless_shifts()
    changed = draft.per_layer(w + shifts).clone()
    changed[:, LIGHT] += (0.7 * torch.rand(PAIRS, 1, generator=random) * (other - w))[:, None]
    first, second = (
        torch.cat([head.inner_face(features(draft.render(batch))) for batch in latents.split(16)]).double()
        for latents in (w, changed)
    )

    # Whiten the differences within a pair, and then keep the axes along which the pairs differ most from each other.
    variances, axes = torch.linalg.eigh((first - second).T.cov() / 2)
    whitening = axes * (variances + variances.mean()).rsqrt()
    people = (first + second) / 2
    between = torch.linalg.eigh((people @ whitening).T.cov()).eigenvectors
    head.centre.copy_(people.mean(dim=0))
    head.axes.copy_(whitening @ between[:, -head.axes.shape[1] :])
    ship(head, IDENTITY_FILE)


if __name__ == "__main__":
    main()

"""Which methods the leaderboard measures, under which judges and seeds."""

from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "results" / "leaderboard"
SEEDS = (0, 1, 2)
FRESH_SEEDS = (3, 4, 5)
"""Under these, the two leaders meet `clip` again with the default number of latents."""

SPECS = {"interfacegan-conditional": "interfacegan:conditional=true"}
"""The spec of each method whose label is not its spec."""
SUPERVISED = (
    "curvilinear-supervised",
    "interfacegan",
    "linear-supervised",
    "interfacegan-conditional",
    "warped-supervised",
)
UNSUPERVISED = ("curvilinear", "linear", "warped", "ganspace")
"""The methods above are measured under every seed, and those below under the first."""
FURTHER_UNSUPERVISED = ("frechet", "sefa", "random")
PARTIAL = ("stylespace", "local-basis")
"""These have no figure for some edits, and so no average."""
WITH_DCI = (
    "curvilinear-supervised",
    "linear-supervised",
    "interfacegan",
    "curvilinear",
    "linear",
    "ganspace",
    "frechet",
    "sefa",
    "random",
)
LEADERS = ("curvilinear-supervised", "interfacegan")
"""These two are also measured on the mobile generator, and set beside the published directions."""


class Published(NamedTuple):
    """Other people's directions: their spec among the public files, and the file for each attribute that they name."""

    path: str
    names: dict[str, str]


PUBLISHED = {
    "stylegan2directions": Published(
        "stylegan2directions/directions:layers=0-7", {name: name for name in ("age", "gender", "pitch", "yaw")}
    ),
    "e4e": Published("e4e/interfacegan_directions", {"age": "age", "yaw": "pose"}),
}

CLIP = {
    "gan": "stylegan2-draft",
    "predictors": "clip",
    "attributes": "age,gender,skin_tone,bangs",
    "tests": "side-effects",
}
JUDGES: dict[str, dict[str, Any]] = {
    "compact": {"gan": "stylegan2-draft", "tests": "commutativity,side-effects,identity"},
    "clip": CLIP | {"samples": 40, "normalization_samples": 40},
    "fresh-clip": CLIP,
    "mobile": {"gan": "stylegan2-mobile", "tests": "side-effects,identity", "samples": 24, "normalization_samples": 24},
    "dci": {"gan": "stylegan2-draft", "tests": "dci"},
}
"""The options of `bench run` for each kind of folder."""
SECOND_JUDGES = ("clip", "fresh-clip", "mobile")
"""These keep the indices that `compact` has found."""


class Job(NamedTuple):
    """One method under one judge and one seed."""

    judge: str
    seed: int
    label: str

    @property
    def folder(self) -> Path:
        return FOLDER / f"{self.judge}-{self.seed}"

    @property
    def first_judged(self) -> "Job | None":
        """The job whose indices this one keeps."""
        seed = self.seed if self.seed in SEEDS else SEEDS[0]
        return Job("compact", seed, self.label) if self.judge in SECOND_JUDGES else None


def jobs() -> list[Job]:
    """List all the work, with what matters most first."""
    first = SEEDS[:1]
    batches = [
        (["compact", "clip"], SEEDS, SUPERVISED),
        (["compact"], SEEDS, UNSUPERVISED),
        (["mobile"], first, LEADERS),
        (["fresh-clip"], FRESH_SEEDS, LEADERS),
        (["compact"], first, (*PUBLISHED, *FURTHER_UNSUPERVISED, *PARTIAL)),
        (["clip"], first, (*UNSUPERVISED, *FURTHER_UNSUPERVISED)),
        (["dci"], first, WITH_DCI),
    ]
    return list(dict.fromkeys(Job(*job) for batch in batches for job in product(*batch)))

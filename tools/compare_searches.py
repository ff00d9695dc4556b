"""Count the race's images, and compare its choices with those of the exhaustive search.

    python -m tools.compare_searches WORK METHOD@SEED ... [--precision bfloat16]

Each case runs on `stylegan2-draft` with the six default attributes. WORK keeps every score, so the command
goes on where it stopped, and gets `cases.csv`.
"""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import torch

from bench.commands.prepare import prepare
from bench.devices import full_precision, keep_freed_memory
from bench.options import Options
from bench.protocol.identification.stage import identify
from bench.protocol.method_run import MethodRun
from bench.protocol.normalization.stage import normalize
from bench.scoring.cache import ScoreCache, open_cache
from bench.scoring.distributed import Renderers
from bench.scoring.scorer import Scorer


@dataclass(frozen=True)
class Counting(ScoreCache):
    """Notes every latent that is asked for, stored or not."""

    asked: set[bytes] = field(default_factory=set)

    def get(self, output: str, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        self.asked.update(keys := list(keys))
        return super().get(output, keys)


def compare(work: Path, spec: str, seed: int, precision: str) -> pd.DataFrame:
    options = Options(method=[spec], gan="stylegan2-draft", seed=seed, precision=precision, tests=[], out=work / "none")
    setup = prepare(options, torch.device("cpu"))
    (method,) = setup.methods.values()
    with open_cache(work / f"{spec.replace(':', '_')}-{seed}.sqlite") as cache:
        scorer = Scorer(Renderers(setup.batches), counting := Counting(cache.database), lambda _: None, precision)
        race, exhaustive = (
            MethodRun(spec, method.editor, {}, replace(setup.settings, search=search), method.pools, scorer)
            for search in ("race", "exhaustive")
        )
        identify(race)
        searching = len(counting.asked)
        normalize(race)
        counts = {"search_images": searching, "normalization_images": len(counting.asked) - searching}
        identify(exhaustive)
    truth = exhaustive.frames()["search"].set_index(["attribute", "index"])["covariance"].abs()
    raced, best = (run.frames()["identification"] for run in (race, exhaustive))
    return pd.DataFrame(
        {
            "method": spec,
            "seed": seed,
            "directions": method.record["num_directions"],
            "attribute": raced["attribute"],
            "race": raced["index"],
            "exhaustive": best["index"],
            "shortfall": 1
            - truth[list(zip(raced["attribute"], raced["index"], strict=True))].to_numpy() / best["covariance"].abs(),
            "same_runner_up": raced["runner_up"] == best["runner_up"],
            "margin_error": raced["margin"] - best["margin"],
            **counts,
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--precision", default="float32")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()
    with full_precision():
        cases = (case.rpartition("@") for case in arguments.cases)
        rows = pd.concat(compare(arguments.work, spec, int(seed), arguments.precision) for spec, _, seed in cases)
    rows.to_csv(arguments.work / "cases.csv", index=False, float_format="%.4f")
    print(rows.groupby(["method", "seed", "directions"], sort=False)[["search_images", "normalization_images"]].first())
    print(
        f"Of {len(rows)} choices, {(rows['race'] == rows['exhaustive']).sum()} are the same index, and "
        f"{(rows['shortfall'] <= 0.02).sum()} are within 2% of its covariance. The runner-up is the same in "
        f"{rows['same_runner_up'].sum()}, and the margin is off by at most "
        f"{100 * rows['margin_error'].abs().max():.1f} points."
    )


if __name__ == "__main__":
    main()

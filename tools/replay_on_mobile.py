"""Ask whether draft and mobile rank methods alike: make a draft run's edits on both, for the same latents.

    python -m tools.replay_on_mobile RUN

Indices and amounts are the run's. Run it where the run was made, since the specs may be relative paths.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.stats import spearmanr
from torch import Tensor

import bench
from bench import metrics
from bench.allocator import keep_freed_memory
from bench.results import Results, read_results

SEED = 30_000
LATENTS = 50


def replay(run: Results, spec: str) -> pd.DataFrame:
    """Return each edit's rise in steps, mean side effect and identity error, by method and target."""
    generator, predictors = bench.load_generator(spec), bench.load_predictors("compact")
    steps, plain = run.record["settings"]["steps"], generator.sample(LATENTS, SEED)

    def read(latents: Tensor) -> tuple[dict[str, np.ndarray], np.ndarray]:
        parts = [(predictors.score(x), predictors.embed(x)) for x in map(generator.render, latents.split(5))]
        scores = {name: torch.cat([part[0][name] for part in parts]).numpy() / step for name, step in steps.items()}
        return scores, torch.cat([part[1] for part in parts]).numpy()

    (before, identities), rows = read(plain), {}
    for edit in run.frames["normalization"].query("status == 'ok'").to_dict("records"):
        editor, target = bench.load_editor(run.record["methods"][edit["method"]]["spec"], generator), edit["attribute"]
        index, amount = (torch.full((LATENTS,), edit[column]) for column in ("index", "amount"))
        after, edited = read(editor.edit(plain, index, amount))
        changes = {name: after[name] - before[name] for name in steps}
        others = [metrics.side_effect_error(changes[name], changes[target], SEED) for name in steps if name != target]
        rows[edit["method"], target] = {
            "rise": np.nanmean(changes[target]),
            "side_effect": np.mean([error.value for error in others]),
            "identity": np.nanmean(metrics.identity_error(identities, edited)),
        }
    return pd.DataFrame(rows).T


def main() -> None:
    keep_freed_memory()
    run = read_results(Path(sys.argv[1]), samples=False)
    both = pd.concat({name: replay(run, f"stylegan2-{name}") for name in ("draft", "mobile")}, axis=1)
    print(both.round(2), both.groupby(level=0).mean().round(2), sep="\n")
    for error in ("side_effect", "identity"):
        print(
            f"{error}: rank correlation {spearmanr(both['draft', error], both['mobile', error])[0]:.2f} over the edits"
        )


if __name__ == "__main__":
    main()

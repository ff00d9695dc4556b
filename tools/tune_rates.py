"""Choose each unsupervised editor's learning rate under the recipe `thumbnails`, by its objective alone.

    python -m tools.tune_rates [METHOD ...]

Every step draws new latents, so a step's loss, which is taken before the step learns from them, is a held-out loss.
All trials see the same latents, and the lowest mean over their last steps wins.
"""

import sys

import pandas as pd

import bench

from .faces import WORK

RATES = (1.5e-4, 5e-4, 1.5e-3)
STEPS, COUNTED = 500, 100
SEED = 1


def held_out_loss(method: str, rate: float) -> float:
    out = WORK / "rates" / f"{method}-{rate:g}"
    try:
        bench.train(
            method=method,
            gan="stylegan2-draft",
            recipe="thumbnails",
            steps=STEPS,
            learning_rate=rate,
            seed=SEED,
            out=out,
        )
    except bench.EditorError:  # It diverged.
        return float("inf")
    return float(pd.read_csv(out / "log.csv")["loss"].tail(COUNTED).mean())


def main() -> None:
    for method in sys.argv[1:] or ["curvilinear", "warped", "linear"]:
        losses = {rate: round(held_out_loss(method, rate), 3) for rate in RATES}
        print(f"{method}: {losses}; the best rate is {min(losses, key=losses.__getitem__):g}", flush=True)


if __name__ == "__main__":
    main()

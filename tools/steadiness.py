"""Measure how far the average side effect moves with the seed on stylegan2-draft, and what the search costs.

    python -m tools.steadiness work/steadiness

There is a run folder for each seed, so the same command goes on where it stopped.
"""

import argparse
import json
from pathlib import Path

import pandas as pd

import bench

METHODS = ("curvilinear", "ganspace", "warped", "linear")
SEEDS = range(10, 15)


def _images(folder: Path) -> int:
    return json.loads((folder / "run.json").read_bytes())["images_rendered"]


def measure(root: Path, method: str, seed: int) -> dict[str, object]:
    """Return a method's average side effect under one seed, its indices, and the images that found them."""
    folder, note = root / f"{method}-{seed}", root / f"{method}-{seed}.json"
    if not note.exists():
        bench.run(method=method, gan="stylegan2-draft", seed=seed, out=folder, tests=[])
        images = _images(folder)
        frames = bench.run(method=method, gan="stylegan2-draft", seed=seed, out=folder, tests=["side-effects"])
        average = frames["averages"][["error", "low", "high"]].mean().to_dict()
        indices = " ".join(map(str, frames["normalization"]["index"]))
        note.write_text(json.dumps({"method": method, "seed": seed, **average, "images": images, "indices": indices}))
    return json.loads(note.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--methods", nargs="+", default=METHODS)
    arguments = parser.parse_args()
    rows = pd.DataFrame([measure(arguments.out, method, seed) for method in arguments.methods for seed in SEEDS])
    print(rows.sort_values(["method", "seed"]).round(1).to_string(index=False))
    print(rows.groupby("method").agg({"error": ["count", "mean", "std"], "images": ["mean", "max"]}).round(1))


if __name__ == "__main__":
    main()

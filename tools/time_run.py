"""Measure whole commands: time, memory, the share inside the networks, a kill, two workers, and tenfold jobs.

    python -m tools.time_run [first] [kill] [workers] [scale]

Each command runs in a process of its own, on `stylegan2-draft`. Fetch the weights first, and leave the machine idle.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.reporting.check import check

BENCH = [sys.executable, "-m", "bench"]
TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]
SMALL = "run --method ganspace:directions=20 --attributes yaw,gender --tests commutativity,side-effects,identity"


def measure(command: str, out: Path, launcher: list[str] = BENCH, kill_after: float | None = None) -> dict[str, Any]:
    """Return `run.json`, with the command's wall time and peak memory."""
    start, arguments = time.perf_counter(), [*launcher, *command.split(), "--gan", "stylegan2-draft", "--out", str(out)]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if kill_after:
        time.sleep(kill_after)
        process.kill()
    _, status, usage = os.wait4(process.pid, 0)
    if status and not kill_after:
        raise SystemExit(f"This failed: {' '.join(arguments)}")
    return json.loads((out / "run.json").read_bytes()) | {
        "wall": time.perf_counter() - start,
        "GB": usage.ru_maxrss / 1e6,
    }


def summary(record: dict[str, Any]) -> str:
    return f"{record['wall']:.0f} s, {record['GB']:.2f} GB, {record['images_rendered']:,} images"


def first(work: Path) -> Iterator[str]:
    for precision in ("float32", "bfloat16"):
        record = measure(f"run --method curvilinear --precision {precision}", work / precision)
        stages = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in record["seconds"].items())
        share = record["seconds_in_networks"] / record["wall"]
        yield f"{precision}: {summary(record)}, {share:.0%} in the networks ({stages})"
    verdict = check(work / "bfloat16", str(work / "float32"))
    yield f"bfloat16 against float32: {verdict.passed} rows pass and {verdict.failed} fail"
    yield from (line for line in verdict.lines if line.startswith("FAIL") or "averages" in line)


def _unbroken(work: Path) -> dict[str, Any]:
    if not (path := work / "unbroken.json").exists():
        path.write_text(json.dumps(measure(SMALL, work / "unbroken")))
    return json.loads(path.read_bytes())


def _same(work: Path, name: str) -> str:
    return f"{check(work / name, str(work / 'unbroken')).failed} rows differ from the unbroken run's"


def kill(work: Path) -> Iterator[str]:
    whole = _unbroken(work)
    before = measure(SMALL, work / "killed", kill_after=0.6 * whole["wall"])
    after = measure(SMALL, work / "killed")
    yield f"Unbroken: {summary(whole)}. Killed after {before['wall']:.0f} s, then: {summary(after)}"
    more, idle = before["wall"] + after["wall"] - whole["wall"], measure(SMALL, work / "killed")["wall"]
    yield f"{more:.1f} s more, where the command takes {idle:.1f} s with nothing left to do; {_same(work, 'killed')}"


def workers(work: Path) -> Iterator[str]:
    whole, record = _unbroken(work), measure(SMALL, work / "workers", [*TORCHRUN, "-m", "bench"])
    yield f"One: {whole['wall']:.0f} s. Two: {record['wall']:.0f} s, images {record['images_by_worker']}"
    yield _same(work, "workers")


def scale(work: Path) -> Iterator[str]:
    jobs = {
        "samples": (
            "run --method ganspace --attributes yaw --index yaw=1 --tests side-effects,identity --samples {}",
            100,
        ),
        "directions": ("identify --method ganspace:directions={} --attributes yaw", 20),
    }
    for name, (command, size) in jobs.items():
        for each in (size, 10 * size):
            yield f"{each} {name}: {summary(measure(command.format(each), work / f'{name}{each}'))}"


def main() -> None:
    parts = {part.__name__: part for part in (first, kill, workers, scale)}
    with tempfile.TemporaryDirectory() as work:
        for name in sys.argv[1:] or parts:
            for line in parts[name](Path(work)):
                print(line, flush=True)


if __name__ == "__main__":
    main()

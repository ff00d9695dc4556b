"""The tool that proves a GPU, at its tiny size on the CPU."""

import runpy
from pathlib import Path


def test_the_proof_passes_without_a_network(offline, tmp_path, capsys):
    tool = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "prove_gpu.py"))
    status = tool["main"](["--device", "cpu", "--tiny", "--out", str(tmp_path)])
    lines = capsys.readouterr().out.splitlines()[1:]
    assert (status, [line.split()[1] for line in lines]) == (0, ["tests", "training", "protocol", "speed"]), lines
    assert "3 passed" in lines[0]

import subprocess
import sys

import worlds

PEAK_MEMORY = """
import resource, sys, bench, worlds

class Large(worlds.Pixels):
    def render(self, latents):
        return super().render(latents).repeat(1, 1, 8192, 1)  # 0.3 MB an image.

class Views(worlds.Linear):
    steps = {"age": 0.1}
    def score(self, images):
        return {"age": images[:, 0, 0, 0]}  # A view keeps its whole batch alive.
    def embed(self, images):
        return images[:, 0, 0]

for samples in (200, 2000):
    bench.run(method=worlds.Axes(), gan=Large(), predictors=Views(), index={"age": 0}, device="cpu",
              samples=samples, fid_samples=samples, out=f"{sys.argv[1]}/{samples}")
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def test_memory_stays_flat_as_samples_grow_tenfold(tmp_path):
    script = f"import sys; sys.path.append({worlds.__file__.removesuffix('worlds.py')!r})\n{PEAK_MEMORY}"
    small, large = map(int, subprocess.check_output([sys.executable, "-c", script, tmp_path], cwd=tmp_path).split())
    assert large < 1.15 * small

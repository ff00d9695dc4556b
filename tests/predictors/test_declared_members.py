"""What the built-in readers of images declare to the harness."""

from importlib.metadata import entry_points

import pytest

import bench

READERS = [
    entry
    for group in ("bench.predictors", "bench.features", "bench.lpips")
    for entry in entry_points(group=group)
    if entry.module.startswith("bench_predictors.")
]


@pytest.mark.parametrize("entry", READERS, ids=lambda entry: entry.attr)
def test_every_reader_expects_pixels_from_minus_one_to_one(entry):
    reader = entry.load()
    without_weights = reader.__new__(reader)
    assert bench.ReaderTraits.of(without_weights).pixel_range == (-1.0, 1.0)

"""The seeded stand-in checkpoints of `conformance/`, and the official code's outputs on them."""

import json
import zlib
from pathlib import Path

import numpy as np
import torch

FOLDER = Path(__file__).with_name("conformance")


def random_stream(name, seed=0):
    return np.random.RandomState([seed, zlib.crc32(name.encode())])


def checkpoint(name, seed=0):
    """Each entry of a manifest gives constant `values`, or a uniform or normal distribution."""

    def tensor(key, shape, dtype, **source):
        if "values" in source:
            array = np.reshape(source["values"], shape)
        else:
            draw = random_stream(key, seed)
            array = draw.uniform(size=shape, **source) if "low" in source else draw.normal(*source.values(), shape)
        return torch.from_numpy(np.array(array, dtype))

    return {entry["key"]: tensor(**entry) for entry in json.loads((FOLDER / name / "manifest.json").read_bytes())}


def expected(name):
    with np.load(FOLDER / name / "expected.npz") as arrays:
        return {key: torch.from_numpy(array) for key, array in arrays.items()}


def assert_within(found, wanted, tolerance):
    torch.testing.assert_close(found, wanted, rtol=0, atol=tolerance, check_dtype=False)

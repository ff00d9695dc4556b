import doctest
import importlib
import pkgutil

import pytest


@pytest.mark.parametrize(("package", "fewest"), [("bench", 10), ("bench_methods", 1), ("bench_predictors", 1)])
def test_the_examples_in_docstrings_hold(package, fewest):
    found = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    results = [doctest.testmod(importlib.import_module(each.name)) for each in found if "__main__" not in each.name]
    assert sum(result.attempted for result in results) >= fewest
    assert sum(result.failed for result in results) == 0

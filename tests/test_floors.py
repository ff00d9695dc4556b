"""`tox -e floors` installs exactly the oldest releases that the package allows."""

import configparser
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def versions(lines, operator):
    requirements = map(Requirement, filter(None, lines))
    pairs = ((requirement.name, each) for requirement in requirements for each in requirement.specifier)
    return {name: Version(each.version) for name, each in pairs if each.operator == operator}


def test_every_floor_is_the_release_that_tox_tests():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    tox = configparser.ConfigParser()
    tox.read(ROOT / "tox.ini", encoding="utf-8")
    assert versions(tox["testenv:floors"]["deps"].splitlines(), "==") == versions(project["dependencies"], ">=")

"""Run a user's Python file as a script would run: its neighbours come first on the import path.

Two plug-ins may each have a `methods.py`. Python keeps one module per name, so `enter` swaps the
neighbours of one folder for those of another.
"""

import hashlib
import importlib
import pkgutil
import site
import sys
import sysconfig
import time
from collections import defaultdict
from pathlib import Path
from types import ModuleType

INSTALLED = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
    str(Path(__file__).parents[1]),
)

_neighbours: dict[Path, list[str]] = {}
_last_run: dict[Path, float] = {}
_set_aside: defaultdict[tuple[Path, str], dict[str, ModuleType]] = defaultdict(dict)


def _home(module: ModuleType) -> Path | None:
    """Return the folder from which a user's top-level module was imported; None for a library."""
    spec = getattr(module, "__spec__", None)
    if spec is None:
        return None
    places = list(spec.submodule_search_locations or []) or ([spec.origin] if spec.has_location else [])
    if not places or any(Path(places[0]).is_relative_to(root) for root in INSTALLED):
        return None
    return Path(places[0]).parent.resolve()


def _family(name: str) -> list[str]:
    return [other for other in sys.modules if other.partition(".")[0] == name]


def _forget_if_edited(folder: Path) -> None:
    """In a notebook, a neighbour may have been edited since the last run imported it."""
    own = [name for name in _neighbours[folder] if name in sys.modules and _home(sys.modules[name]) == folder]
    names = [other for name in own for other in _family(name)]
    files = [Path(file) for name in names if (file := getattr(sys.modules[name], "__file__", None))]
    if folder in _last_run and any(not file.exists() or file.stat().st_mtime > _last_run[folder] for file in files):
        for name in names:
            del sys.modules[name]
    _last_run[folder] = time.time()


def enter(folder: Path | None) -> None:
    """Make imports find the modules in `folder`, now and inside the calls that follow."""
    if folder is None:
        return
    for name in _neighbours[folder]:
        home = _home(sys.modules[name]) if name in sys.modules else None
        if home and home != folder:
            _set_aside[home, name] = {other: sys.modules.pop(other) for other in _family(name)}
        if name not in sys.modules:
            sys.modules.update(_set_aside.pop((folder, name), {}))
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]


def execute(path: Path) -> ModuleType:
    """Run the file afresh and return it as a module."""
    path = path.resolve()
    importlib.invalidate_caches()
    _neighbours[path.parent] = [
        *(found.name for found in pkgutil.iter_modules([str(path.parent)])),
        *(child.name for child in path.parent.iterdir() if child.is_dir() and any(child.glob("*.py"))),
    ]
    enter(path.parent)
    _forget_if_edited(path.parent)
    module = ModuleType(f"bench_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module

"""Tables from run folders, and from nothing else."""

from collections.abc import Mapping
from pathlib import Path

from ..files import write_text
from ..results import Results
from . import latex, terminal
from .layouts import Layouts
from .setups import sort_runs


def write_tables(runs: Mapping[str, Results], folder: Path) -> None:
    """Write each table as a `.tex` file, and `tables.tex`, a document of them all. Runs are keyed by a name to show."""
    files = Layouts(sort_runs(runs)).files()
    for stem, tables in files.items():
        write_text(folder / f"{stem}.tex", latex.fragment(tables))
    for stem in {"tableA1", "tableA2"} - files.keys():  # Of another run, beside which these would look like one set.
        (folder / f"{stem}.tex").unlink(missing_ok=True)
    write_text(folder / "tables.tex", latex.document(files))


def show_tables(runs: Mapping[str, Results]) -> None:
    terminal.show(table for tables in Layouts(sort_runs(runs)).files().values() for table in tables)

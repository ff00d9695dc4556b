"""Tables from run folders and the paper's data, and from nothing else."""

from collections.abc import Mapping
from pathlib import Path

from ...files import write_text
from ...runs.comparable import sort_runs
from ...runs.schema import Results
from . import latex, layouts, terminal
from .model import Table

SOMETIMES = {"tableA1", "tableA2", "fid", "dci", "edits"}


def all_tables(runs: Mapping[str, Results]) -> list[Table]:
    """The tables that have figures. Runs are keyed by a name to show."""
    return [
        table for tables in layouts.files(sort_runs(runs)).values() for table in tables if table.rows and table.width
    ]


def write_tables(runs: Mapping[str, Results], folder: Path) -> None:
    """Write each table as a `.tex` file, and `tables.tex`, a document of them all."""
    files = layouts.files(sort_runs(runs))
    for stem, tables in files.items():
        write_text(folder / f"{stem}.tex", latex.fragment(tables))
    for path in (folder / f"{stem}.tex" for stem in SOMETIMES - files.keys()):
        if path.exists() and path.read_bytes().startswith(latex.NEEDS.encode()):
            path.unlink()  # It is of another run, and would look like part of this set.
    write_text(folder / "tables.tex", latex.document(files))


def show_tables(runs: Mapping[str, Results]) -> None:
    terminal.show(all_tables(runs))

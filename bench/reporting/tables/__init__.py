"""Tables from run folders and the paper's data, and from nothing else."""

from collections.abc import Mapping
from pathlib import Path

from ...files import write_text
from ...runs.comparable import sort_runs
from ...runs.schema import Results
from . import contents, latex, terminal
from .model import Table


def all_tables(runs: Mapping[str, Results]) -> dict[str, Table]:
    """Return the tables that have figures, by their labels. The runs are keyed by a name to show."""
    files = contents.files(sort_runs(runs)).values()
    return {label: table for file in files for label, table in file.items() if table.rows and table.width}


def write_tables(runs: Mapping[str, Results], folder: Path) -> None:
    """Write each table as a `.tex` file, and `tables.tex`, a document of them all."""
    files = contents.files(sort_runs(runs))
    for stem, tables in files.items():
        write_text(folder / f"{stem}.tex", latex.fragment(tables))
    for stem in contents.optional_stems() - files.keys():
        path = folder / f"{stem}.tex"
        if path.exists() and path.read_bytes().startswith(latex.NEEDS.encode()):
            path.unlink()  # It is of another run, and would look like part of this set.
    write_text(folder / "tables.tex", latex.document(files))


def show_tables(runs: Mapping[str, Results]) -> None:
    terminal.show(all_tables(runs).values())

"""Print tables in the terminal."""

from collections.abc import Iterable

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from .model import Cell, Table

STYLES = {
    None: "",
    "best": "bold",
    "second": "underline",
    "target": "underline",
    "severe": "bold red",
    "missing": "dim",
}


def _cell(cell: Cell) -> Text:
    return Text(" / ").join(Text(entry.text, STYLES[entry.mark]) for entry in cell)


def _grid(table: Table) -> rich.table.Table:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False)
    grid.add_column(overflow="fold")
    for column, title in enumerate(table.header):
        grid.add_column(Text(title), justify="left" if column < table.stubs else "right", overflow="fold")
    for section in table.sections:
        if section.title:
            grid.add_row(Text(section.title, "italic"))
        for above, row in zip([None, *section.rows], section.rows, strict=False):
            grid.add_row(Text("" if above and above.method == row.method else row.method), *map(_cell, row.cells))
    return grid


def show(tables: Iterable[Table]) -> None:
    """Print the tables that have figures."""
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # A file has no edge at which to fold a number.
    for table in tables:
        if table.rows and table.header:
            console.print(Text(f"\n{table.caption}", "bold"), _grid(table), sep="\n")
            console.print(*(Text(note, "dim") for note in table.notes), sep="\n")

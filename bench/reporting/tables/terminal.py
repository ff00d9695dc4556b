"""Print tables in the terminal."""

from collections.abc import Iterable

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from .model import Cell, Section, Table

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


def _grid(section: Section, stubs: int) -> rich.table.Table:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False)
    grid.add_column(overflow="fold")
    for column, title in enumerate(section.header):
        grid.add_column(Text(title), justify="left" if column < stubs else "right", overflow="fold")
    for above, row in zip([None, *section.rows], section.rows, strict=False):
        grid.add_row(Text("" if above and above.method == row.method else row.method), *map(_cell, row.cells))
    return grid


def show(tables: Iterable[Table]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # A file has no edge at which to fold a number.
    for table in tables:
        console.print(Text(f"\n{table.caption}", "bold"))
        for section in table.sections:
            if section.title:
                console.print(Text(section.title, "italic"))
            console.print(_grid(section, table.stubs))
        console.print(*(Text(note, "dim") for note in table.notes), sep="\n")

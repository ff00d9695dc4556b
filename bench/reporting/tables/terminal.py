"""Print tables in the terminal. One that is too wide is cut into parts, so that no figure is ever folded or lost."""

from collections.abc import Iterable, Iterator

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from .model import Cell, Entry, Section, Table
from .splitting import column_sets

STYLES = {
    None: "",
    "best": "bold",
    "second": "underline",
    "passed-over": "italic",
    "target": "underline",
    "severe": "bold red",
    "missing": "dim",
}
FILE_WIDTH = 160
"""The width of a line when the output goes to a file or a pipe."""
NARROWEST, BOUNDLESS = 40, 100_000
GAP = 2
"""The spaces between two columns."""


def _entry(entry: Entry) -> Text:
    text = Text.assemble((entry.text, STYLES[entry.mark]))
    return text.append("".join(f" {part}" for part in (entry.aside, entry.superscript) if part))


def _cell(cell: Cell) -> Text:
    return Text(" / ").join(map(_entry, cell))


def _widths(section: Section, stubs: int, room: int) -> list[int]:
    """Return the width of the labels and of each column. Long names fold, and a long cell breaks between figures."""
    longest_name = room // (stubs + 2) + room // 8
    widths = [min(max(cell_len(row.label) for row in section.rows), longest_name)]
    for column, title in enumerate(section.header):
        cells = [_cell(row.cells[column]).plain for row in section.rows]
        of_cells = max(map(cell_len, cells))
        if column < stubs:
            of_cells = min(of_cells, longest_name)
        else:
            longest_word = max((cell_len(word) for cell in cells for word in cell.split()), default=1)
            left = room - sum(width + GAP for width in widths[: stubs + 1])
            of_cells = min(of_cells, max(left, longest_word))
        widths.append(max(of_cells, min(cell_len(title), longest_name), 1))
    return widths


def _grids(section: Section, stubs: int, room: int) -> Iterator[rich.table.Table]:
    of_labels, *widths = _widths(section, stubs, room)
    for columns in column_sets([width + GAP for width in widths], stubs, room - of_labels):
        # A column is parted from the next by one space of padding and by the box's own blank divider.
        grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
        grid.add_column(width=max(of_labels, 1), overflow="fold")
        for column in columns:
            justify: rich.console.JustifyMethod = "left" if column < stubs or section.has_asides(column) else "right"
            grid.add_column(Text(section.header[column]), width=widths[column], justify=justify, overflow="fold")
        for block in section.blocks:
            for row in block:
                label = Text(row.label if row is block[0] else "")
                grid.add_row(label, *(_cell(row.cells[column]) for column in columns))
        yield grid


def show(tables: Iterable[Table], closing: Iterable[str] = ()) -> None:
    """Print the tables, and then the `closing` lines. A note that several tables share is given once."""
    console = Console()
    room = max(console.width, NARROWEST) if console.is_terminal else FILE_WIDTH
    console.width = BOUNDLESS  # Otherwise rich would squeeze the columns of a grid that is a little too wide.
    given: set[str] = set()
    for table in tables:
        console.print(Text(f"\n{table.caption}", "bold"), width=room)
        for section in table.sections:
            if section.title:
                console.print(Text(section.title, "italic"), width=room)
            for number, grid in enumerate(_grids(section, table.stubs, room) if section.rows else ()):
                console.line(min(number, 1))
                console.print(grid)
        for note in table.notes:
            if note not in given:
                console.print(Text(note, "dim"), width=room)
        given.update(table.notes)
    for line in closing:
        console.print(Text(line), width=room)

"""Set tables in HTML. An entry's mark is its class."""

from collections.abc import Iterator, Sequence
from html import escape

from .model import Cell, Table


def _cell(cell: Cell) -> str:
    return " / ".join(f'<span class="{entry.mark or "plain"}">{escape(entry.text)}</span>' for entry in cell)


def _header(titles: Sequence[str]) -> str:
    return (
        '<tr class="header"><td></td>' + "".join(f'<th scope="col">{escape(title)}</th>' for title in titles) + "</tr>"
    )


def _lines(table: Table) -> Iterator[str]:
    yield f'<h3>{escape(table.caption)}</h3><div class="wide"><table>'
    if table.header:
        yield _header(table.header)
    for section in table.sections:
        if section.title:
            yield f'<tr><th colspan="{table.width + 1}"><i>{escape(section.title)}</i></th></tr>'
        if table.header is None:
            yield _header(section.header)
        for above, row in zip([None, *section.rows], section.rows, strict=False):
            label = "" if above and above.method == row.method else row.method
            yield (
                f'<tr><th scope="row">{escape(label)}</th>'
                + "".join(f"<td>{_cell(cell)}</td>" for cell in row.cells)
                + "</tr>"
            )
    yield "</table></div>"
    yield from (f'<p class="note">{escape(note)}</p>' for note in table.notes)


def fragment(table: Table) -> str:
    return "\n".join(_lines(table))

"""Set a table's rows as booktabs tabulars, each of which fits a page of a two-column paper."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .escape import breakable, escape
from .model import Cell, Entry, Row, Section, Table
from .splitting import column_sets, even_parts
from .type_sizes import GAP, PAGE, cell_width, lines, text_width

MARKS = {
    None: "{}",
    "best": r"\textbf{{{}}}",
    "second": r"\underline{{{}}}",
    "passed-over": r"\textit{{{}}}",
    "target": r"\underline{{{}}}",
    "severe": r"\textcolor{{red}}{{\textbf{{{}}}}}",
    "missing": "--",
}
ASIDE_TYPE = r"\fontsize{7}{9.5}\selectfont"
WIDEST_NAME, WIDEST_CELL, NARROWEST_TITLE = 15.0, 26.0, 22.0
"""In ems. A longer name or cell is broken into lines, and a section's title is given at least so much room."""
RULE = 0.6
"""The height of a rule with the space around it, in lines."""


class Block(NamedTuple):
    """A piece of LaTeX that cannot be split, with its width in ems and its height in lines."""

    source: str
    width: float
    height: float
    gaps: int = 0
    """The number of spaces between its columns, which `width` counts at their narrowest."""


def _entry(entry: Entry, is_folded: bool) -> str:
    text = MARKS[entry.mark].format((breakable if is_folded else escape)(entry.text))
    if entry.aside:
        text += rf" {{{ASIDE_TYPE} {escape(entry.aside)}}}"
    return rf"{text}\textsuperscript{{{escape(entry.superscript)}}}" if entry.superscript else text


def _cell(cell: Cell, room: float, anchor: str = "t") -> Block:
    """Set a cell on one line, or else in a box of the width `room` whose top or bottom line is the row's."""
    width = cell_width(cell)
    source = " / ".join(_entry(entry, is_folded=width > room) for entry in cell)
    if width > room:
        source = rf"\parbox[{anchor}]{{{room:g}em}}{{\raggedright {source}\strut}}"
    return Block(source, min(width, room), lines(width, room))


def _row(row: Row, stubs: int, has_label: bool = True) -> list[Block]:
    label = _cell([Entry(row.label)] if has_label else [], WIDEST_NAME)
    rooms = [WIDEST_NAME / stubs if column < stubs else WIDEST_CELL for column in range(len(row.cells))]
    return [label, *map(_cell, row.cells, rooms)]


def _header(section: Section) -> list[Block]:
    return [_cell([Entry(title)], WIDEST_NAME, anchor="b") for title in ["", *section.header]]


def _height(cells: Sequence[Block]) -> float:
    return max(cell.height for cell in cells)


def _line(cells: Sequence[Block]) -> Block:
    return Block(" & ".join(cell.source for cell in cells) + r" \\", 0, _height(cells))


def _widths(sections: Sequence[Section], stubs: int) -> list[float]:
    """Return the width of the labels and of each column, in sections that have equally many."""
    rows = [_row(row, stubs) for section in sections for row in section.rows]
    rows += map(_header, sections)
    return [max(cell.width for cell in column) for column in zip(*rows, strict=True)]


def _body(sections: Sequence[Section], stubs: int, title_width: float) -> Iterator[Block]:
    """Yield the lines between the outer rules. Sections that have the same header share it."""
    rule = Block(r"\midrule", 0, RULE)
    share_header = all(section.header == sections[0].header for section in sections)
    if share_header:
        yield _line(_header(sections[0]))
    for section in sections:
        if share_header or section is not sections[0]:
            yield rule
        if section.title:
            title = rf"\parbox{{{title_width:.0f}em}}{{\raggedright\emph{{{breakable(section.title)}}}\strut}}"
            source = rf"\multicolumn{{{len(section.header) + 1}}}{{@{{}}l@{{}}}}{{{title}}} \\"
            yield Block(source, 0, lines(text_width(section.title), title_width))
        if not share_header:
            yield _line(_header(section))
        for number, block in enumerate(section.blocks):
            if number and len(block) > 1:
                yield rule
            for row in block:
                yield _line(_row(row, stubs, has_label=row is block[0]))


def _alignment(sections: Sequence[Section], column: int, stubs: int) -> str:
    if column < stubs or any(section.has_asides(column) for section in sections):
        return "l"
    cells = [row.cells[column] for section in sections for row in section.rows]
    return "c" if any(len(cell) > 1 for cell in cells) else "r"


def _tabular(sections: Sequence[Section], stubs: int) -> Block:
    widths = _widths(sections, stubs)
    width = sum(widths) + GAP * (len(widths) - 1)
    title_width = max(0.85 * width, NARROWEST_TITLE)
    body = list(_body(sections, stubs, title_width))
    alignments = "".join(_alignment(sections, column, stubs) for column in range(len(widths) - 1))
    source = [
        rf"\begin{{tabular}}{{@{{}}l{alignments}@{{}}}}",
        r"\toprule",
        *(line.source for line in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return Block("\n".join(source), width, sum(line.height for line in body) + 3 * RULE, len(widths) - 1)


def _pages(sections: Sequence[Section], stubs: int, height: float) -> Iterator[list[Section]]:
    """Share the rows out over pages. Those of one method stay together if they fit on one."""
    heads = [_tabular([Section(each.title, each.header, each.rows[:1])], stubs).height for each in sections]
    room = height - max(heads)
    runs: list[tuple[Section, list[Row]]] = []
    heights: list[float] = []
    for section, head in zip(sections, heads, strict=True):
        first = len(heights)
        for block in section.blocks:
            of_rows = [_height(_row(row, stubs, has_label=row is block[0])) for row in block]
            for part in even_parts(of_rows, room):
                runs.append((section, [block[row] for row in part]))
                heights.append(sum(of_rows[row] for row in part) + RULE * (len(part) > 1))
        if first:
            heights[first] += head
    for part in even_parts(heights, room):
        page: dict[int, Section] = {}
        for section, rows in (runs[run] for run in part):
            page.setdefault(id(section), Section(section.title, section.header, [])).rows.extend(rows)
        yield list(page.values())


def tabulars(table: Table, height: float) -> Iterator[Block]:
    """Cut a table into parts of at most `height` lines that each fit the width of a page, and set them."""
    sections = [section for section in table.sections if section.rows and section.header]
    if not sections:
        return
    padded = [section.with_columns(list(range(table.width))) for section in sections]
    of_labels, *widths = _widths(padded, table.stubs)
    parts = column_sets([width + GAP for width in widths], table.stubs, PAGE - of_labels)
    for page in _pages(padded, table.stubs, height):
        for columns in parts:
            cut = [section.with_columns(columns) for section in page]
            if filled := [section for section in cut if any(section.header[table.stubs :])]:
                yield _tabular(filled, table.stubs)

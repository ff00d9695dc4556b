"""Set tables in booktabs LaTeX, cut so that each part fits a page."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from .escape import escape
from .model import Cell, Entry, Row, Section, Table

LINE_LETTERS = 88
LABEL_LETTERS = 30
PAGE_ROWS = 40
NEEDS = r"% Needs \usepackage{booktabs,xcolor} and \usepackage[T1]{fontenc}."

MARKS = {
    None: "{}",
    "best": r"\textbf{{{}}}",
    "second": r"\underline{{{}}}",
    "target": r"\underline{{{}}}",
    "severe": r"\textcolor{{red}}{{\textbf{{{}}}}}",
    "missing": "--",
}
FITTED = r"\ifdim\wd0>\linewidth\ifdefined\resizebox\setbox0\hbox{\resizebox{\linewidth}{!}{\box0}}\fi\fi\box0"
"""Set the table, shrunk to a narrow column if the paper has loaded graphicx."""
PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[a4paper,margin=2cm]{geometry}
\usepackage{booktabs}
\usepackage{xcolor}
\extrafloats{500}
"""


def _entry(entry: Entry) -> str:
    return MARKS[entry.mark].format(escape(entry.text))


def _cell(cell: Cell) -> str:
    return " / ".join(map(_entry, cell))


def _letters(cell: Cell) -> int:
    return len("/ ".join(entry.text for entry in cell))


def _column_sets(table: Table) -> Iterator[list[int]]:
    """Share the columns out over as many parts as the width of a page needs. Each part repeats the stubs."""
    widths = [
        3
        + max(
            [
                *(len(part.header[column]) for part in table.sections),
                *(_letters(row.cells[column]) for row in table.rows),
            ]
        )
        for column in range(table.width)
    ]
    room = LINE_LETTERS - min(max((len(row.method) for row in table.rows), default=0), LABEL_LETTERS)
    stubs = list(range(table.stubs))
    columns = stubs.copy()
    for column in range(table.stubs, len(widths)):
        if columns != stubs and sum(widths[other] for other in (*columns, column)) > room:
            yield columns
            columns = stubs.copy()
        columns.append(column)
    yield columns


def _by_method(rows: Iterable[Row]) -> list[list[Row]]:
    return [list(block) for _, block in groupby(rows, lambda row: row.method)]


def _pages(table: Table) -> list[list[Section]]:
    """Share the rows out over pages, keeping each method's together where they fit on one."""
    pages: list[list[Section]] = [[]]
    for section in table.sections:
        for block in _by_method(section.rows):
            for start in range(0, len(block), PAGE_ROWS):
                rows = block[start : start + PAGE_ROWS]
                if sum(len(part.rows) for part in pages[-1]) + len(rows) > PAGE_ROWS:
                    pages.append([])
                if not pages[-1] or pages[-1][-1].title != section.title:
                    pages[-1].append(Section(section.title, section.header, []))
                pages[-1][-1].rows.extend(rows)
    return pages


def _label(method: str) -> str:
    if len(method) <= LABEL_LETTERS:
        return escape(method)
    return rf"\parbox[t]{{14em}}{{\raggedright {escape(method)}\strut}}"


def _header(titles: Sequence[str], columns: Sequence[int]) -> str:
    return " & ".join(["", *(escape(titles[column]) for column in columns)]) + r" \\"


def _body(sections: Sequence[Section], columns: Sequence[int], header: Sequence[str] | None) -> Iterator[str]:
    if header is not None:
        yield _header(header, columns)
    for section in sections:
        if header is not None or section is not sections[0]:
            yield r"\midrule"
        if section.title:
            title = rf"\parbox{{0.5\linewidth}}{{\raggedright\emph{{{escape(section.title)}}}\strut}}"
            yield rf"\multicolumn{{{len(columns) + 1}}}{{l}}{{{title}}} \\"
        if header is None:
            yield _header(section.header, columns)
        for number, block in enumerate(_by_method(section.rows)):
            if number and len(block) > 1:
                yield r"\midrule"
            for row in block:
                label = _label(row.method) if row is block[0] else ""
                yield " & ".join([label, *(_cell(row.cells[column]) for column in columns)]) + r" \\"


def _floats(table: Table) -> Iterator[str]:
    parts = [(page, columns) for page in _pages(table) for columns in _column_sets(table)]
    for number, (page, columns) in enumerate(parts):
        aligns = "".join(
            "l" if column < table.stubs else "c" if any(len(row.cells[column]) > 1 for row in table.rows) else "r"
            for column in columns
        )
        yield r"\begin{table}[htbp]"
        yield r"\centering\small"
        if number:
            yield r"\addtocounter{table}{-1}"
        yield rf"\caption{{{escape(table.caption)}{' Continued.' if number else ''}}}"
        if page:
            yield r"\smallskip\leavevmode"
            yield rf"\setbox0\hbox{{\begin{{tabular}}{{l{aligns}}}"
            yield r"\toprule"
            yield from _body(page, columns, table.header)
            yield r"\bottomrule"
            yield r"\end{tabular}}%"
            yield FITTED
        yield from (rf"\par\smallskip{{\footnotesize {escape(note)}\par}}" for note in table.notes)
        yield r"\end{table}"


def fragment(tables: Iterable[Table]) -> str:
    r"""Return floats for a paper to `\input`."""
    lines = [NEEDS, *(line for table in tables for line in _floats(table))]
    return "\n".join(lines) + "\n"


def document(stems: Iterable[str]) -> str:
    """Return a document that includes the fragments beside it. The paper's tables keep its numbers."""
    numbers = {stem: stem.removeprefix("table") for stem in stems}
    lines = [
        rf"\renewcommand{{\thetable}}{{{number}}}\input{{{stem}.tex}}"
        for stem, number in numbers.items()
        if number != stem
    ]
    lines.append(r"\setcounter{table}{0}\renewcommand{\thetable}{B\arabic{table}}")
    lines += [rf"\input{{{stem}.tex}}" for stem, number in numbers.items() if number == stem]
    return PREAMBLE + "\n".join([r"\begin{document}", *lines, r"\end{document}", ""])

"""Put tables into floats that a paper can input as they are, and into a document of their own."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping

from .escape import breakable
from .model import Table
from .tabular import Block, tabulars
from .type_sizes import COLUMN, GAP, PAGE, PAGE_LINES, WIDEST_GAP, lines, text_width

NEEDS = r"% Needs \usepackage{booktabs,xcolor} and \usepackage[T1]{fontenc}."
TYPE = r"\fontsize{8}{9.5}\selectfont"
"""The size does not follow the paper's, so that a table is as wide in every format."""
FITTED = r"\ifdim\wd0>\linewidth\ifdefined\resizebox\setbox0\hbox{\resizebox{\linewidth}{!}{\box0}}\fi\fi\box0\par"
"""Sets a tabular. On a page that is narrower than those of two-column formats, graphicx shrinks it to fit."""
PARAGRAPH_LETTERS = 1000
"""Longer notes are set as several paragraphs, between which a page may end."""
FLOATS_AT_ONCE = 10
"""LaTeX can hold back only so many floats, so a table of more has them printed in between."""
PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[a4paper,margin=2cm]{geometry}
\usepackage{booktabs}
\usepackage{xcolor}
\extrafloats{200}
\maxdeadcycles=1000
"""


def _boxed(tabular: Block, room: float) -> Block:
    """Space a tabular's columns out as far as `room` allows, and set it."""
    spare = max(room - tabular.width, 0) / tabular.gaps
    half_gap = min(GAP + spare, WIDEST_GAP) / 2
    source = [
        rf"\smallskip\leavevmode\setlength{{\tabcolsep}}{{{half_gap:.3f}em}}%",
        rf"\setbox0\hbox{{{tabular.source}}}%",
        FITTED,
    ]
    return tabular._replace(source="\n".join(source))


def _notes(table: Table, width: float) -> Iterator[Block]:
    for paragraph in textwrap.wrap(" ".join(table.notes), PARAGRAPH_LETTERS, break_on_hyphens=False):
        source = rf"\smallskip{{\raggedright {breakable(paragraph)}\par}}"
        yield Block(source, width, lines(text_width(paragraph), width))


def _height(blocks: Iterable[Block]) -> float:
    return sum(block.height for block in blocks)


def _fill_floats(boxes: list[Block], notes: list[Block]) -> list[list[Block]]:
    """Put as much into each float as a page holds. The last tabular stays with the notes, if a page holds both."""
    end = boxes[-1:] + notes
    groups = [[box] for box in boxes[:-1]]
    groups += [end] if _height(end) <= PAGE_LINES else [[block] for block in end]
    floats: list[list[Block]] = [[]]
    for group in groups:
        if floats[-1] and _height(floats[-1] + group) > PAGE_LINES:
            floats.append([])
        floats[-1] += group
    return floats


def _floats(label: str, table: Table) -> Iterator[str]:
    """Yield the lines of a table's floats. They span both columns if the table is wider than one."""
    parts = list(tabulars(table, PAGE_LINES))
    is_wide = any(part.width > COLUMN for part in parts)
    room = PAGE if is_wide else COLUMN
    notes = list(_notes(table, room))
    beside_notes = PAGE_LINES - _height(notes)
    if parts and parts[-1].height > beside_notes > PAGE_LINES / 2:
        parts = list(tabulars(table, beside_notes))  # Otherwise the notes would stand in a float by themselves.
    environment, places = ("table*", "tp") if is_wide else ("table", "tbp")
    boxes = [_boxed(part, room) for part in parts]
    for number, own in enumerate(_fill_floats(boxes, notes)):
        if number and number % FLOATS_AT_ONCE == 0:
            yield r"\clearpage"
        yield rf"\begin{{{environment}}}[{places}]"
        yield r"\centering\sloppy"
        if number:
            yield r"\addtocounter{table}{-1}"
        yield rf"\caption{{{breakable(table.caption)}{' Continued.' if number else ''}}}"
        yield rf"\label{{tab:{label}{f'-{number + 1}' if number else ''}}}"
        yield TYPE
        yield from (block.source for block in own)
        yield rf"\end{{{environment}}}"


def fragment(tables: Mapping[str, Table]) -> str:
    r"""Return floats for a paper to `\input`, given the tables by their labels."""
    source = [NEEDS, *(line for label, table in tables.items() for line in _floats(label, table))]
    return "\n".join(source) + "\n"


def document(stems: Iterable[str]) -> str:
    """Return a document that includes the fragments beside it. The paper's tables keep its numbers."""
    of_paper, others = [], []
    for stem in stems:
        if numbered := re.fullmatch(r"table(A?\d)", stem):
            of_paper.append(rf"\renewcommand{{\thetable}}{{{numbered[1]}}}\input{{{stem}.tex}}")
        else:
            others.append(rf"\input{{{stem}.tex}}")
    renumber = r"\setcounter{table}{0}\renewcommand{\thetable}{B\arabic{table}}"
    return PREAMBLE + "\n".join([r"\begin{document}", *of_paper, renumber, *others, r"\end{document}", ""])

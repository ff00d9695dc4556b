"""The one table for a paper that has room for one: each method's averages, with intervals, ties and success."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_lowercase

from ...protocol.declarations import Stage
from ...protocol.tests import TESTS
from ...runs.comparable import Setup
from ..standings import Standings, standings
from .entries import Measured, entry, marked
from .layouts import SUCCESS_NOTE, success_cell
from .model import MISSING, Cell, Row, Section, Table
from .notes import Subject, caveats, lost_faces
from .ranking import averaged_attributes
from .sections import LOWEST, title_of

FIRST_TEST = "side-effects"
"""The test whose column comes first, and by which the methods are ordered."""
NOTES = [
    "Brackets hold 95% intervals. Methods are compared on the latents that all of them have kept.",
    LOWEST,
    "Methods that share a letter in a column tie: the interval of their paired difference holds zero.",
]
SUCCESS = "Success [%]"


def tie_letters(found: Standings) -> dict[str, str]:
    """Give letters to the methods, so that two share a letter exactly if they tie.

    Ties are not transitive, so a method may need several. Each letter stands for a group in which all pairs tie.
    """
    ties = {label: set(found.ties(label)) for label in found.averages}
    groups: list[set[str]] = []
    for first, second in found.differences:
        if second in ties[first] and not any({first, second} <= group for group in groups):
            group = {first, second}
            for label in found.averages:
                if group <= ties[label]:
                    group.add(label)
            groups.append(group)
    has_enough_letters = len(groups) <= len(ascii_lowercase)
    symbols = ascii_lowercase if has_enough_letters else [str(number + 1) for number in range(len(groups))]
    separator = "" if has_enough_letters else ","
    return {
        label: separator.join(symbol for symbol, group in zip(symbols, groups, strict=False) if label in group)
        for label in found.averages
    }


def _averages(found: Standings, digits: int) -> dict[str, Cell]:
    """Print each ranked method's average with its interval and its letters."""
    figures = marked([Measured(average.value, average.n) for average in found.averages.values()], digits)
    letters, cells = tie_letters(found), {}
    for (label, average), figure in zip(found.averages.items(), figures, strict=True):
        low, high = entry(average.low, digits), entry(average.high, digits)
        interval = "" if low == MISSING else f"[{low.text}, {high.text}]"
        cells[label] = [replace(figure, aside=interval, superscript=letters[label])]
    return cells


def _section(setup: Setup, found: Mapping[Stage, Standings], title: str) -> Section:
    columns: dict[str, dict[str, Cell]] = {}
    for test, own in found.items():
        if test.ranking and own.averages:
            columns[f"{setup.title_of(test)} {test.ranking.unit}".strip()] = _averages(own, test.ranking.digits)
    in_order_of_rank = [label for column in columns.values() for label in column]
    labels = list(dict.fromkeys([*in_order_of_rank, *(label for test in found for label in setup.tested(test.name))]))
    if len(setup.frames["success"]):
        attributes = found[TESTS[FIRST_TEST]].attributes or setup.attributes
        shares = setup.lookup("success", "target")
        columns[SUCCESS] = {label: success_cell(shares, label, attributes) for label in labels}
    rows = [Row(setup.shown(label), [column.get(label, [MISSING]) for column in columns.values()]) for label in labels]
    return Section(title, list(columns), rows)


def summary(setups: Sequence[Setup]) -> Table:
    """Make a section of each setup in which any method has an average."""
    ranked = sorted((test for test in TESTS.values() if test.ranking), key=lambda test: test.name != FIRST_TEST)
    sections, doubts, is_alone = [], [], len(setups) == 1
    for setup in setups:
        found = {test: standings(setup, test) for test in ranked if setup.tested(test.name)}
        if not found:
            continue
        subjects = [Subject(setup, test.name, test.tables[0].name, "samples") for test in found]
        section = _section(setup, found, title_of(subjects, is_alone))
        if any(cell != [MISSING] for row in section.rows for cell in row.cells):
            sections.append(section)
            notes = [averaged_attributes(setup, own) for own in found.values()]
            notes += [caveat for subject in subjects for caveat in caveats(subject, apart_from=lost_faces)]
            notes.append(lost_faces(*subjects))
            where = "" if is_alone else f"In {', '.join(setup.sources)}. "
            doubts += [where + note for note in notes if note]

    caption = "Averages over the edited attributes"
    if len(sections) == 1:
        caption = f"{caption} on {sections[0].title}"
        sections = [replace(sections[0], title="")]
    has_success = any(SUCCESS in section.header for section in sections)
    return Table(f"{caption}.", sections, [*NOTES, *[SUCCESS_NOTE] * has_success, *dict.fromkeys(doubts)])

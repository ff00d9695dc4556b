"""`bench report`: one page that needs no other file, and each of its figures as a PDF."""

import base64
import io
import re
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from pathlib import Path

from PIL import Image

from ...files import write_text
from ...runs.comparable import Setup, sort_runs
from ...runs.read import read_results
from ...runs.schema import FIGURES, Results
from ..tables import all_tables, html
from ..tables.ranking import rankings
from . import plots, sheets
from .sheets import Strip
from .style import as_svg, save, styled

PAGE = "report.html"
PLOTS = {
    "side_effects": (
        plots.side_effects,
        "Side effects",
        "How far an edit moves each other attribute, against how far it moves its own.",
    ),
    "identity": (plots.identity, "Identity against edit strength", "On the first test latents, with 95% intervals."),
    "fid": (plots.distances, "Distance against edit strength", "With 95% intervals. At strength 0 it is the floor."),
    "covariance": (
        plots.covariances,
        "Covariance by index",
        "The winner is red. In a race, the others' are estimates.",
    ),
}
NO_PICTURES = "This folder holds no pictures. To add them, repeat its `bench run` command with --tests figures."


def _sheet(strips: list[Strip]) -> Iterator[str]:
    yield '<div class="wide"><table class="sheet">'
    for before, strip in zip([None, *strips], strips, strict=False):
        if before is None or before.captions != strip.captions:
            yield "<tr><td></td>" + "".join(f'<th scope="col">{escape(text)}</th>' for text in strip.captions) + "</tr>"
        yield f'<tr><th scope="row">{escape(strip.label)}</th>'
        for frame, caption in zip(strip.frames, strip.captions, strict=True):
            Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=90)
            address = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
            yield f'<td><img alt="{escape(caption)}" src="{address}"></td>'
        yield "</tr>"
    yield "</table></div>"


def _heading(title: str, stem: str, note: str) -> str:
    return f'<h3>{escape(title)}</h3><p class="note">{escape(note)} For a paper: {FIGURES}/{stem}.pdf</p>'


def _plots(folder: Path, setup: Setup) -> Iterator[str]:
    for stem, (plot, title, note) in PLOTS.items():
        if figure := plot(setup):
            save(figure, folder / FIGURES / f"{stem}.pdf")
            yield _heading(title, stem, note) + as_svg(figure, stem)


def _pictures(folder: Path, setup: Setup) -> Iterator[str]:
    by_attribute, trips = sheets.stored_sheets(folder, setup)
    shown = {
        f"strip_{setup.attributes.index(name)}_{re.sub('[^A-Za-z0-9]+', '_', name)[:40]}": (
            name,
            "Edits in normalised units: 0.1 is one step.",
            strips,
        )
        for name, strips in by_attribute.items()
    }
    if trips:
        shown["round_trip"] = (
            "There and back",
            "Each edit is undone in the order in which it was made, which returns to the start only if edits commute.",
            trips,
        )
    for stem, (title, note, strips) in shown.items():
        save(sheets.draw(strips), folder / FIGURES / f"{stem}.pdf")
        yield _heading(title, stem, note)
        yield from _sheet(strips)
    if not shown:
        yield f"<p>{escape(NO_PICTURES)}</p>"


def _settings(results: Results) -> Iterator[str]:
    record = results.record
    facts = {role: component.spec for role, component in record.components.items()}
    facts |= {f"method {label}": method.spec for label, method in record.methods.items()}
    facts |= {
        name: value for name, value in record.settings.as_json().items() if not isinstance(value, list | dict | None)
    }
    facts |= {"device": record.device, **record.versions}
    rows = (
        f'<tr><th scope="row">{escape(name)}</th><th scope="row">{escape(str(value))}</th></tr>'
        for name, value in facts.items()
    )
    yield f'<div class="wide"><table>{"".join(rows)}</table></div>'


def write_distance_plot(folder: Path, results: Results) -> None:
    with styled():
        if figure := plots.distances(sort_runs({folder.name: results})[0]):
            save(figure, folder / FIGURES / "fid.pdf")


def write_report(folder: Path) -> Path:
    runs = {folder.name: (results := read_results(folder))}
    (setup,) = sort_runs(runs)
    with styled():
        parts = {
            "Rankings": [html.fragment(table) for table in rankings([setup])],
            "Plots": list(_plots(folder, setup)),
            "Pictures": list(_pictures(folder, setup)),
            "Tables": [html.fragment(table) for table in all_tables(runs)],
            "Setup": list(_settings(results)),
        }
    title = escape(f"latent-edit-bench: {setup.title}")
    lines = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title>',
        f"<style>{(files(__package__) / 'page.css').read_text(encoding='utf-8')}</style></head><body><h1>{title}</h1>",
        "<nav>" + "".join(f'<a href="#{name}">{name}</a> ' for name, part in parts.items() if part) + "</nav>",
        *(line for name, part in parts.items() if part for line in (f'<h2 id="{name}">{name}</h2>', *part)),
        "</body></html>\n",
    ]
    write_text(folder / PAGE, "\n".join(lines))
    return folder / PAGE

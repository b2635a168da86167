"""A PowerPoint file as HTML, through python-pptx: a heading for each slide, then its shapes and its notes."""

import contextlib
import io
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.package import Package
from pptx.shapes.group import GroupShape

from duracrawl.parse.office.package import parse_xml

_ON_EVERY_SLIDE = (PP_PLACEHOLDER.DATE, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.SLIDE_NUMBER)
_BULLETED = (PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.OBJECT)


def as_html(file: io.BytesIO) -> Iterator[str]:
    # `pptx.Presentation` would refuse slide shows and templates.
    for number, slide in enumerate(Package.open(file).main_document_part.presentation.slides, 1):
        title = slide.shapes.title
        words = title.text_frame.text.strip() if title is not None and title.has_text_frame else ""
        yield f"<h2>{escape(words) or f'Slide {number}'}</h2>"
        yield from _shapes(shape for shape in slide.shapes if not (words and shape == title))
        yield from _diagrams(slide)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text.strip():
            yield f"<blockquote><p><b>Notes</b></p>{_paragraphs(notes)}</blockquote>"


def _shapes(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        role = shape.placeholder_format.type if shape.is_placeholder else None
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame and role not in _ON_EVERY_SLIDE:
            yield _bullets(shape.text_frame) if role in _BULLETED else _paragraphs(shape.text_frame)
        elif getattr(shape, "has_table", False):
            yield _table([_paragraphs(cell.text_frame) for cell in row.cells] for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)


def _paragraphs(frame: Any) -> str:
    return "".join(f"<p>{_line(paragraph)}</p>" for paragraph in frame.paragraphs)


def _bullets(frame: Any) -> str:
    html, depth = "", 0
    for paragraph in frame.paragraphs:
        level = min(paragraph.level, depth) + 1
        html += "<ul>" * (level - depth) + "</ul>" * (depth - level) + f"<li>{_line(paragraph)}"
        depth = level
    return html + "</ul>" * depth


def _line(paragraph: Any) -> str:
    """`runs` lacks line breaks and fields, so they are taken from the whole text."""
    html, rest = "", paragraph.text
    for run in paragraph.runs:
        if run.text and (address := _address(run)):
            before, words, rest = rest.partition(run.text)
            html += f'{escape(before)}<a href="{escape(address)}">{escape(words)}</a>'
        elif run.text:
            before, words, rest = rest.partition(run.text)
            html += escape(before + words)
    return (html + escape(rest)).replace("\v", "<br>")


def _address(run: Any) -> str | None:
    with contextlib.suppress(KeyError):  # An action, such as going to the next slide, has none.
        address: str = run.hyperlink.address or ""
        return address if ":" in address else None
    return None


def _chart(chart: Any) -> Iterator[str]:
    if chart.has_title and chart.chart_title.has_text_frame:
        yield _paragraphs(chart.chart_title.text_frame)
    with contextlib.suppress(ValueError, NotImplementedError):  # python-pptx does not know every kind.
        for plot in chart.plots:
            rows = [["", *plot.categories]] + [[series.name, *series.values] for series in plot.series]
            yield _table([escape(_figure(value)) for value in row] for row in rows)


def _figure(value: str | float | None) -> str:
    return f"{value:.15g}" if isinstance(value, float) else value or ""


def _diagrams(slide: Any) -> Iterator[str]:
    """SmartArt, whose words are in a part of their own."""
    for relation in slide.part.rels.values():
        if relation.reltype.endswith("/diagramData") and not relation.is_external:
            for paragraph in parse_xml(relation.target_part.blob).iter("{*}p"):
                yield f"<p>{escape(''.join(run.text or '' for run in paragraph.iter('{*}t')))}</p>"


def _table(rows: Iterable[list[str]]) -> str:
    lines = ("<tr>" + "".join(f"<{'td' if at else 'th'}>{cell}" for cell in row) for at, row in enumerate(rows))
    return f"<table>{''.join(lines)}</table>"

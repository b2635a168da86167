"""A Word file as HTML, through mammoth."""

import io
import re
from collections.abc import Iterator
from typing import Any

import mammoth

from duracrawl.parse.office.package import TextMissing

_STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name='Quote'] => blockquote > p:fresh
p[style-name='Intense Quote'] => blockquote > p:fresh
p[style-name='List Bullet'] => ul > li:fresh
p[style-name='List Number'] => ol > li:fresh
p[style-name='List Bullet 2'] => ul|ol > li > ul > li:fresh
p[style-name='List Number 2'] => ul|ol > li > ol > li:fresh
p[style-name='Code'] => pre:separator('\\n')
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
"""
_FIRST_ROW = re.compile(r"<table>(<tr>.*?</tr>)", re.DOTALL)


def as_html(file: io.BytesIO) -> Iterator[str]:
    result = mammoth.convert_to_html(
        file, style_map=_STYLES, include_embedded_style_map=False, external_file_access=False, convert_image=_described
    )
    # Word marks a header row only if it is to be repeated on each page.
    yield _FIRST_ROW.sub(r"<table><thead>\1</thead>", result.value)
    if any("oMath" in warning.message for warning in result.messages):
        raise TextMissing("its equations cannot be read")


def _described(image: Any) -> list[Any]:
    """A picture has no address to link to."""
    return [mammoth.html.text(f" {image.alt_text} ")] if image.alt_text else []

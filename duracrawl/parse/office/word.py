"""A Word file as HTML, through mammoth."""

import io
import re
from collections.abc import Iterator
from typing import Any

import mammoth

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
    html = mammoth.convert_to_html(
        file, style_map=_STYLES, include_embedded_style_map=False, external_file_access=False, convert_image=_described
    ).value
    # Word marks a header row only if it is to be repeated on each page.
    yield _FIRST_ROW.sub(r"<table><thead>\1</thead>", html)


def _described(image: Any) -> list[Any]:
    """A picture has no address to link to."""
    return [mammoth.html.text(f" {image.alt_text} ")] if image.alt_text else []

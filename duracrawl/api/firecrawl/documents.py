"""A page as Firecrawl's clients expect it."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from duracrawl.markup.cleaning import cleaned
from duracrawl.model.records import Record
from duracrawl.model.settings import CrawlSettings

FROM_HTML = frozenset({"html", "rawHtml", "images"})
_MAKES_NO_DIFFERENCE = re.compile(r"^https?://(?:www\.)?|/(?:index\.(?:html?|php))?(?=\?|$)")


def as_document(record: Record, html: str | None, formats: Sequence[str], settings: CrawlSettings) -> dict[str, Any]:
    values: dict[str, Any] = {"markdown": record.text or "", "links": record.links, "rawHtml": html}
    if html is not None and {"html", "images"} & {*formats}:
        values["html"], values["images"] = cleaned(html, record.url, settings.content, settings.remove)
    metadata = {
        **{to_camel(name.replace(":", "_")): text for name, text in record.open_graph.items()},
        "ogLocaleAlternate": [other] if (other := record.open_graph.get("og:locale:alternate")) else None,
        "modifiedTime": record.open_graph.get("article:modified_time"),
        "title": record.title,
        "description": record.description,
        "language": record.language,
        "publishedTime": record.published,
        "sourceURL": record.linked_as or record.url,
        "url": record.url,
        "statusCode": record.status,
        "contentType": record.content_type,
    }
    return _without_nulls({**{name: values.get(name) for name in formats}, "metadata": _without_nulls(metadata)})


def is_a_similar_url(record: Record) -> bool:
    """It has the content of another page, whose URL differs only in such as `www.` or `index.html`."""
    original = record.duplicate_of
    return original is not None and _MAKES_NO_DIFFERENCE.sub("", original) == _MAKES_NO_DIFFERENCE.sub("", record.url)


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}

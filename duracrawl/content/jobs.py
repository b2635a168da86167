"""What goes into and comes out of a parser process. Light to import, unlike the parser."""

from dataclasses import dataclass, field

from duracrawl.settings import TextFormat


@dataclass(frozen=True, kw_only=True)
class ParseJob:
    url: str
    body: bytes
    content_type: str | None = None
    content_language: str | None = None
    text_format: TextFormat = "markdown"


@dataclass(frozen=True, kw_only=True)
class ParsedPage:
    title: str | None = None
    text: str | None = None
    language: str | None = None
    published: str | None = None
    links: list[str] = field(default_factory=list)

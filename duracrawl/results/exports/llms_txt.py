"""A site's index for language models, in the form that llmstxt.org proposes."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from duracrawl.model.records import Record
from duracrawl.model.wording import printable
from duracrawl.results.chunking.outline import blocks_of, without_markup
from duracrawl.results.chunking.prose import Room, split_prose
from duracrawl.results.exports.scratch import scratch_table
from duracrawl.results.records import RECORDS_AT_ONCE

_LONGEST_NOTE = 200
_LOOKED_AT = 4000  # Of a page's text, for its first sentences.
_MARKUP = re.compile(r"[\\`*\[\]<]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|~(?=~)|^[#>]|^[-+](?= )|(?<= )#+$")
_LINK = re.compile(r"\[(?:\\.|[^\\\[\]])*+\]\([^\s()]*+\)")
_SENTENCE = re.compile(r"\w[\"'”’)*`]{0,3}[.!?:](?:\s|$)|[。！？]")

# Of copies of a page, the one with the shortest URL. A description that several pages share tells none of them apart.
_ENTRIES = """
    SELECT section, url, title, CASE WHEN description = '' OR (sharing > 1 AND opening != '') THEN opening
        ELSE description END
    FROM (
        SELECT *, section_of(url, noindex) AS section, count(*) OVER (PARTITION BY description) AS sharing
        FROM (SELECT *, row_number() OVER (PARTITION BY content, title ORDER BY length(url), url) AS copy FROM pages)
        WHERE copy = 1
    )
    ORDER BY noindex, section != 'Pages', section, depth > 0, url
"""


class _Entry(NamedTuple):
    url: str
    depth: int
    content: str
    noindex: bool
    title: str
    site_name: str
    description: str
    opening: str


def as_llms_txt(stretches: Iterable[list[Record]], *, is_plain: bool) -> Iterator[tuple[bytes, int]]:
    """Each part comes with the number of pages that it lists. They are sorted, so fetch order does not show."""
    with scratch_table(f"pages ({', '.join(_Entry._fields)})") as pages:
        for records in stretches:
            entries = (_entry(record, is_plain=is_plain) for record in records)
            pages.executemany(f"INSERT INTO pages VALUES ({', '.join('?' * len(_Entry._fields))})", entries)
            yield b"", 0
        ends = pages.execute("SELECT min(url), max(url) FROM pages").fetchone()
        root = os.path.commonprefix([url or "" for url in ends]).partition("?")[0].rpartition("/")[0]  # noqa: RUF071
        pages.create_function("section_of", 2, lambda url, noindex: "Optional" if noindex else _section(url, root))
        yield _top(pages).encode(), 0
        rows, latest = pages.execute(_ENTRIES), None
        while stretch := rows.fetchmany(RECORDS_AT_ONCE):
            lines = []
            for section, url, title, note in stretch:
                if section != latest:
                    lines.append(f"\n## {_escaped(latest := section)}\n\n")
                address = quote(url, safe="%/:?=&@!$'*+,;[]")
                lines.append(f"- [{_escaped(title or _name_of(url))}]({address}){note and ': '}{_escaped(note)}\n")
            yield "".join(lines).encode(), len(stretch)


def _entry(record: Record, *, is_plain: bool) -> _Entry:
    return _Entry(
        url=record.url,
        depth=record.depth,
        content=record.hash or record.url,
        noindex=record.noindex,
        title=_line(record.title or ""),
        site_name=_line(record.open_graph.get("og:site_name", "")),
        description=_line(record.description or ""),
        opening=_line(_opening(next(split_prose(record.text or "", Room(_LOOKED_AT)), ""), is_plain=is_plain)),
    )


def _opening(text: str, *, is_plain: bool) -> str:
    """The first paragraph that has a sentence outside its links, as a table of contents has not."""
    if is_plain:
        return next(filter(_has_sentence, text.split("\n\n")), "")
    paragraphs = (block.text for block in blocks_of(text) if block.kind == "paragraph")
    return next((without_markup(each) for each in paragraphs if _has_sentence(_LINK.sub("x", each))), "")


def _has_sentence(paragraph: str) -> bool:
    return _SENTENCE.search(paragraph, 15) is not None


def _top(pages: sqlite3.Connection) -> str:
    """The name and summary are those of the page that the crawl began with."""
    query = "SELECT * FROM pages WHERE depth = (SELECT min(depth) FROM pages) ORDER BY length(url), url LIMIT 100"
    if not (first := [_Entry(*row) for row in pages.execute(query)]):
        return "# No pages\n"
    if len(hosts := sorted({urlsplit(entry.url).netloc for entry in first})) > 1:
        return f"# {_escaped(_line(', '.join(hosts)))}\n"
    name, summary = first[0].site_name or first[0].title or hosts[0], first[0].description or first[0].opening
    return f"# {_escaped(name)}\n" + (f"\n> {_escaped(summary)}\n" if summary else "")


def _section(url: str, root: str) -> str:
    """The first folder below what all URLs share, or the host if they share none."""
    if root.count("/") < 2:
        return urlsplit(url).netloc
    folder, slash, _ = url[len(root) + 1 :].partition("?")[0].partition("/")
    name = _line(unquote(folder)) if slash else ""
    return f"{name}/" if name.lower() == "optional" else name or "Pages"  # That name means "may be skipped".


def _name_of(url: str) -> str:
    return _line(unquote(url.rstrip("/").rpartition("/")[2])) or url


def _line(text: str) -> str:
    text = " ".join(printable(text).split())
    return text if len(text) <= _LONGEST_NOTE else text[:_LONGEST_NOTE].rsplit(" ", 1)[0] + "…"


def _escaped(text: str) -> str:
    """The format is made to be read by simple patterns, which end a name at any `]`, escaped or not."""
    return _MARKUP.sub(r"\\\g<0>", text.replace("[", "(").replace("]", ")"))

"""How whole the text of Debian's manuals is, against the container that each one's generator puts its content in.

Usage, with nothing else running: .venv/bin/python -m benchmarks.manual_text [--every N] [--show] [MANUAL...]
It needs postgresql-doc-15, python3.11-doc, apache2-doc, debian-handbook, sqlite3-doc and git-doc.
The Markdown is rendered by a CommonMark library, so a code block or heading counts only if a viewer would show one.
"""

import argparse
import re
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser, LexborNode

from duracrawl.model.parsing import ParsedPage, ParseJob
from duracrawl.parse.page import parse
from duracrawl.parse.text.tree import BLOCKS


@dataclass(frozen=True)
class Manual:
    folder: str
    content: str
    without: str = "title"  # Navigation that the generator puts inside that.


MANUALS = {
    "postgresql": Manual("postgresql-doc-15/html", "body", ".navheader, .navfooter"),
    "python": Manual("python3.11/html", "div.body"),
    "apache": Manual("apache2-doc/manual/en", "#page-content", ".toplang"),
    "handbook": Manual("debian-handbook/html", "body", "#banner, #title, .docnav"),
    "sqlite": Manual("sqlite3", "body", "body > .nosearch:has(.mainmenu)"),
    "git": Manual("git-doc", "#header, #content"),
}
HEADINGS = "h1, h2, h3, h4, h5, h6"
NOT_SHOWN = "script, style, svg, noscript, select, [hidden], [style*='display:none'], [style*='display: none']"
VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def words_in(parts: list[LexborNode]) -> Counter[str]:
    return Counter(word for part in parts for word in re.findall(r"[^\W_]+", part.text()))


def letters_of(parts: list[LexborNode], selector: str) -> Counter[str]:
    found = (re.sub(r"[\W_]+", "", node.text()) for part in parts for node in part.css(selector))
    return Counter(filter(None, found))


def parts_of(document: LexborHTMLParser, content: str, without: str) -> list[LexborNode]:
    for node in reversed(document.css(f"{without}, {NOT_SHOWN}")):
        node.decompose()
    for node in document.css(", ".join([*BLOCKS - {"body"}, "br", "sup"])):
        node.insert_before(" ")
        node.insert_after(" ")
    return document.css(content)


def measure(name: str, manual: Manual, every: int, *, show: bool) -> None:
    totals: Counter[str] = Counter()
    seconds = 0.0
    for path in sorted(Path("/usr/share/doc", manual.folder).rglob("*.html"))[::every]:
        body = path.read_bytes()
        if not (expected := parts_of(LexborHTMLParser(body, encoding=True), manual.content, manual.without)):
            continue
        started = time.process_time()
        page = parse(ParseJob(url=f"http://manual.test{path}", body=body))
        seconds += time.process_time() - started
        assert isinstance(page, ParsedPage) and not page.problem, (path, page)
        shown = VIEWER.render(re.sub(r"(?m)^(\s*)\[\^(\w+)\]:", r"\1\2 ", page.text or ""))
        found = parts_of(LexborHTMLParser(shown), "body", "title")
        wanted, got = words_in(expected), words_in(found)
        totals.update(pages=1, words=wanted.total(), written=got.total())
        totals.update(lost=(wanted - got).total(), extra=(got - wanted).total())
        for kind, selector in (("code", "pre"), ("headings", HEADINGS)):
            blocks = letters_of(expected, selector)
            missing = blocks - letters_of(found, selector)
            totals.update({kind: blocks.total(), f"lost {kind}": missing.total()})
            if show and missing:
                print(f"{path}: no {kind} {[text[:40] for text in missing][:3]}")
        if show and max((wanted - got).total(), (got - wanted).total()) > 30:
            print(f"{path}: {(wanted - got).total()} lost, as {list(wanted - got)[:8]}; extra {list(got - wanted)[:8]}")
    print(
        f"{name}: {totals['pages']:,} pages, {1 - totals['lost'] / totals['words']:.2%} of the words, "
        f"{totals['extra'] / totals['written']:.2%} others, "
        + "".join(
            f"{totals[kind] - totals[f'lost {kind}']:,} of {totals[kind]:,} {kind}, " for kind in ("code", "headings")
        )
        + f"{1000 * seconds / totals['pages']:.1f} ms a page",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manuals", nargs="*", metavar="MANUAL", help=f"Of {', '.join(MANUALS)}. Default: all.")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="Take only every Nth page.")
    parser.add_argument("--show", action="store_true", help="Name the pages that differ.")
    arguments = parser.parse_args()
    for name in arguments.manuals or MANUALS:
        measure(name, MANUALS[name], arguments.every, show=arguments.show)


if __name__ == "__main__":
    main()

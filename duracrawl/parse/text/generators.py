"""Programs that make manuals and wikis, each with the place where it puts a page's content."""

import re
from typing import NamedTuple

from duracrawl.parse.text.tree import Node, Tree, outermost


class Generator(NamedTuple):
    name: str
    content: str  # Selectors.
    furniture: str = ""  # What it puts inside the content.
    says: str = ""  # A pattern for its <meta name=generator>, where `content` is too common to know it by.


_GENERATORS = (
    Generator("Publican", "body", "#banner, #title, .docnav, #tocdiv", says="publican"),
    Generator("DocBook", "body", ".navheader, .navfooter, table.navigation, .footer", says="docbook|gtk-doc"),
    Generator("AsciiDoc", "body > #header, body > #content, body > #footnotes", "#toc", says="asciidoc"),
    Generator("Texinfo", "body", ".header, .nav-panel", says="makeinfo|texi2"),
    Generator("Doxygen", ".headertitle, div.contents", says="doxygen"),
    Generator(
        "Sphinx",
        "div.body[role=main], .bodywrapper > .body, [role=main] > [itemprop=articleBody], article#furo-main-content, "
        "article.bd-article",
        ".viewcode-link, .prev-next-area",
    ),
    Generator("MkDocs", "article.md-content__inner", ".md-content__button, .md-source-file, .md-feedback, .md-tags"),
    Generator("Docusaurus", ".theme-doc-markdown"),
    Generator("VitePress and VuePress", ".VPDoc .vp-doc, .theme-default-content", "span.lang, button.copy"),
    Generator("Starlight", "main h1#_top, .sl-markdown-content", says="starlight|astro"),
    Generator("Antora", "article.doc", "nav.pagination, aside.toc"),
    Generator("mdBook", "#content.content > main, #mdbook-content > main"),
    Generator("rustdoc", "#main-content", ".src, .hideme, rustdoc-toolbar, .out-of-band", says="rustdoc"),
    Generator(
        "MediaWiki",
        "#firstHeading, #mw-content-text",
        "#toc, .toc, .navbox, .printfooter, .noprint, .sidebar, .vertical-navbox, .mw-empty-elt",
    ),
)
# Most generators are known by an id or a class. Looking for those first spares every page most of the selectors.
_NAME = re.compile(r"[#.]([\w-]+)")


def generated_content(tree: Tree) -> list[Node]:
    """Empty unless a known generator made the page."""
    said = " ".join(tag.attributes.get("content") or "" for tag in tree.document.css("head meta[name=generator i]"))
    for generator in _GENERATORS:
        if re.search(generator.says, said, re.IGNORECASE) and _may_match(tree, generator.content):
            parts = outermost(tree.body, tree.select(generator.content))
            if any(part.size and part.tag != "h1" for part in parts):
                for node in tree.select(generator.furniture) if generator.furniture else ():
                    node.remove()
                return parts
    return []


def _may_match(tree: Tree, selectors: str) -> bool:
    return any(all(map(tree.has_name, _NAME.findall(selector))) for selector in selectors.split(","))

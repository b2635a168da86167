"""Where a page's content is: by the program that made it, by its own marks, or else by trafilatura."""

import re

from duracrawl.parse.text.articles import PRODUCT_TYPES, article_in, is_an_article, longest_text
from duracrawl.parse.text.furniture import Kind, remove_buttons, remove_furniture
from duracrawl.parse.text.generators import generated_content
from duracrawl.parse.text.threads import find_posts, tidy_posts
from duracrawl.parse.text.tree import Node, Tree, outermost
from duracrawl.parse.text.unmarked import find_with_trafilatura

_MAIN_ID = re.compile(r"^ (?:main|main-?content|content-?main|content|page-content|page-body|primary) $")
_LEAST_IN_MAIN = 0.3  # Of the page's text. With less, the mark is on the wrong element.


def find_content(tree: Tree, url: str) -> list[Node]:
    """Takes the furniture out of `tree`, and returns the parts that are left to write."""
    if parts := generated_content(tree):
        remove_buttons(tree)
        return parts
    types, title, core = _types_of(tree), _title(tree), longest_text(tree.body)
    mains = _mains(tree, title, core)
    posts = find_posts(tree, url, types, core)
    kind: Kind = "other"
    if posts is not None:
        kind = "thread"
    elif is_an_article(types, core, next((main for main in mains if core and core.is_in(main)), tree.body)):
        kind = "article"
    elif types & PRODUCT_TYPES:
        kind = "product"

    remove_buttons(tree)
    remove_furniture(tree, kind, certain=filter(None, (core, title, *mains[:1], *(posts or ()))))
    main = next((node for node in mains if node.tag and node.unlinked > _LEAST_IN_MAIN * tree.body.unlinked), None)
    if posts is not None:
        parts = [tidy_posts(tree, posts, core) or main or tree.body]
    elif kind == "article":
        parts = article_in(main or tree.body, title, types, url)
    else:
        parts = [main or find_with_trafilatura(tree.body)]
    return outermost(tree.body, filter(None, (*parts, title)))


def _types_of(tree: Tree) -> set[str]:
    """What the page says that it is or has, in JSON-LD, microdata and Open Graph."""
    scripts = " ".join(script.text() for script in tree.document.css("script[type^='application/ld+json' i]"))
    types = set(re.findall(r'"@type"\s*:\s*\[?\s*"(\w+)"', scripts))
    types.update(node["itemtype"].rpartition("/")[2] for node in tree.having("itemtype"))
    return types | {tag.attributes.get("content") or "" for tag in tree.document.css("meta[property='og:type']")}


def _title(tree: Tree) -> Node | None:
    """The heading that has the most in common with the <title>."""

    def words_in(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.lower()))

    def is_on_the_page(heading: Node) -> bool:
        is_elsewhere = any(
            up.tag in ("footer", "nav", "dialog") or up["role"] == "dialog" for up in heading.ancestors()
        )
        return 0 < heading.size < 400 and heading.is_in(tree.body) and not is_elsewhere

    said = words_in(tag.text()[:1000] if (tag := tree.document.css_first("title")) else "")
    headings = filter(is_on_the_page, tree.tagged("h1")[:50])
    best = max(headings, key=lambda heading: (len(said & words_in(heading.text)), -heading.linked), default=None)
    if best and 3 * len(said & words_in(best.text)) < len(words_in(best.text)):  # It is the site's, or a teaser's.
        for heading in filter(is_on_the_page, tree.tagged("h2")[:20]):
            if len(words := words_in(heading.text)) > 4 and words <= said:
                return heading
    return best


def _mains(tree: Tree, *certain: Node | None) -> list[Node]:
    """The elements that call themselves the main part, the likeliest first."""
    marked = tree.tagged("main") + [node for node in tree.having("role") if node["role"] == "main"]
    marked.sort(key=lambda node: ([not (part and part.is_in(node)) for part in certain], -node.size))
    return marked + sorted(tree.with_id(_MAIN_ID), key=lambda node: -node.size)

"""A page's HTML without its scripts, its styles and the parts that are not wanted."""

from collections.abc import Sequence

from selectolax.lexbor import LexborHTMLParser

from duracrawl.markup.elements import base_of, whole_page
from duracrawl.urls.normal_form import join, resolve

_FRAME = ":is(header, footer, nav, aside, [role=navigation]):not(main *, article *, [role=main] *)"


def cleaned(html: str, url: str, content: Sequence[str], remove: Sequence[str]) -> tuple[str, list[str]]:
    """The HTML of `content`, or else of all but the site's frame, with absolute addresses. And those of its images."""
    document = LexborHTMLParser(html)
    base = base_of(document, url)
    document.strip_tags(["head", "script", "style", "noscript", "template"])
    for selector in (*remove, *(() if content else (_FRAME,))):
        for node in whole_page(document).nodes(selector):
            if node.tag != "html":
                node.remove(recursive=False)
    for node in document.css("[href], [src]"):
        for name in {"href", "src"} & node.attributes.keys():
            node.attrs[name] = join(node.attributes[name] or "", base)
    page = whole_page(document)
    chosen = {node.mem_id for selector in content or ["body"] for node in page.nodes(selector)}
    parts, waiting = [], [page.node]
    while waiting:
        if (node := waiting.pop()).mem_id in chosen:
            parts.append(node)
        else:
            waiting += reversed([child for child in node.iter() if child.is_element_node])
    images = (resolve(image.attributes["src"] or "") for part in parts for image in part.css("img[src]"))
    return "\n".join(part.html or "" for part in parts), [*dict.fromkeys(filter(None, images))]

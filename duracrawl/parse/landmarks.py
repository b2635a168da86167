"""The elements that every page is asked for. One search finds them all, since each search walks the whole document."""

from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

Attributes = dict[str, str | None]

_WANTED = (
    "a[href], meta, link[href][rel], h1, area[href], frame[src], iframe[src], embed[src], object[data], base[href], "
    "script[type^='application/ld+json' i], template[id]"
)


@dataclass(slots=True)
class Landmarks:
    """Each list is in the page's order."""

    title: LexborNode | None
    h1: LexborNode | None = None
    base: str | None = None
    has_templates: bool = False
    linking: list[tuple[str | None, Attributes]] = field(default_factory=list)  # What may lead elsewhere, with its tag.
    anchors: list[tuple[LexborNode, Attributes]] = field(default_factory=list)  # Each `a` among those.
    metas: list[Attributes] = field(default_factory=list)
    json_ld: list[str] = field(default_factory=list)


def address_of_link(attributes: Attributes) -> str:
    return attributes.get("href") or attributes.get("xlink:href") or ""  # The second is SVG's.


def find_landmarks(document: LexborHTMLParser) -> Landmarks:
    found = Landmarks(document.css_first("title:not(svg title)"))  # That search ends within a few elements.
    for node in document.css(_WANTED):
        match tag := node.tag:
            case "a":
                found.linking.append((tag, attributes := node.attributes))
                found.anchors.append((node, attributes))
            case "meta":
                found.metas.append(attributes := node.attributes)
                if "http-equiv" in attributes:
                    found.linking.append((tag, attributes))
            case "h1":
                found.h1 = found.h1 or node
            case "base":
                found.base = (node.attributes.get("href") or "") if found.base is None else found.base
            case "script":
                found.json_ld.append(node.text())
            case "template":
                found.has_templates = True
            case _:
                found.linking.append((tag, node.attributes))
    return found

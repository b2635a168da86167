"""Where the links and images in a page's text lead."""

import re
from urllib.parse import quote

from duracrawl.markup.base import Base
from duracrawl.parse.text.tree import Node

_WEB = ("http://", "https://")
_HARMLESS = (*_WEB, "mailto:", "tel:", "ftp://")
_CREDENTIALS = re.compile(r"^(\w+://)[^/]*@")
_NEEDS_QUOTING = re.compile(r"[^!#-'*-;=?-\[\]-_a-{}~]")  # All but visible ASCII, and ()<>\`"|
_LONGEST = 2000
_ROOM = 20 * 1024 * 1024  # For all addresses of a page, which one long <base> could make huge.
# A page that loads its images late has a stand-in as their `src`.
IMAGE_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "data-srcset", "srcset")
_LARGEST_ICON = 24


class Addresses:
    def __init__(self, base: Base, *, links: bool, images: bool) -> None:
        self._base, self._links, self._images, self._room = base, links, images, _ROOM

    def of_link(self, link: Node) -> str | None:
        reference = link["href"].strip()
        return self._absolute(reference, _HARMLESS) if self._links and reference not in ("", "#") else None

    def of_image(self, image: Node) -> str | None:
        if not self._images or _is_decoration(image):
            return None
        for name in IMAGE_SOURCES:
            reference = image[name].strip()
            if reference and name.endswith("srcset"):
                reference = reference.split()[0].rstrip(",")
            if reference and (address := self._absolute(reference, _WEB)):
                return address
        return None

    def _absolute(self, reference: str, schemes: tuple[str, ...]) -> str | None:
        if len(reference) > _LONGEST or self._room < 0:
            return None
        address = self._base.join(reference)
        self._room -= max(len(address), len(self._base.url))
        if len(address) > _LONGEST or not address.startswith(schemes):
            return None
        address = _CREDENTIALS.sub(r"\1", address) if "@" in address else address
        return _NEEDS_QUOTING.sub(lambda match: quote(match[0], errors="replace"), address)


def _is_decoration(image: Node) -> bool:
    sides = [int(side) for side in (image["width"], image["height"]) if re.fullmatch("[0-9]{1,5}", side)]
    is_icon = bool(sides) and max(sides) <= _LARGEST_ICON
    return not image["alt"].strip() and (is_icon or image["role"] in ("presentation", "none"))

"""The ZIP file that an Office document is."""

import io
import re
import zipfile

from lxml import etree

from duracrawl.model.wording import printable

_PLACEHOLDER_TITLES = ("PowerPoint Presentation", "Word Document")
_TEXT_PART = re.compile(r"\.(?:xml|rels)$", re.IGNORECASE)


class TextMissing(Exception):
    """Its text is the problem to note. What was read before it is kept."""


def unpacked(body: bytes, most_mebibytes: int) -> io.BytesIO:
    """A copy without compression, and with pictures and the like emptied.

    The libraries read a part in one go, and zipfile then inflates all there is, whatever size the part claims.
    """
    with zipfile.ZipFile(io.BytesIO(body)) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        parts = {part.filename: part for part in source.infolist()}
        if sum(part.file_size for name, part in parts.items() if _TEXT_PART.search(name)) > most_mebibytes << 20:
            raise TextMissing(f"it unpacks to more than {most_mebibytes} MiB")
        for name, part in parts.items():
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # Only these stop at a limit.
                raise zipfile.BadZipFile(name)
            with source.open(part) as file:
                target.writestr(name, file.read(part.file_size) if _TEXT_PART.search(name) else b"")
    return copy


def title_of(file: io.BytesIO) -> str | None:
    try:
        properties = parse_xml(zipfile.ZipFile(file).read("docProps/core.xml"))
    except (KeyError, etree.XMLSyntaxError):
        return None
    title = printable(" ".join((properties.findtext("{*}title") or "").split()), 1000)
    return title if title and title not in _PLACEHOLDER_TITLES else None


def parse_xml(data: bytes) -> etree._Element:
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False))

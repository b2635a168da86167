"""What a browser would send for a form."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from selectolax.lexbor import LexborHTMLParser, LexborNode

from duracrawl.markup.base import Base
from duracrawl.markup.decoding import codec_for
from duracrawl.urls.normal_form import without_fragment

_CONTROLS = "input, select, textarea, button"
_NOT_TYPED_INTO = ("hidden", "submit", "image", "button", "reset", "checkbox", "radio", "file")
_BOUNDARY = "duracrawl-7f3a9c1e5b2d48a6"  # Always the same, so that equal forms make equal requests.


@dataclass(frozen=True)
class Submission:
    method: str
    url: str
    headers: dict[str, str]
    body: bytes


class Form:
    def __init__(self, node: LexborNode, document: LexborHTMLParser) -> None:
        self.node, own_id = node, node.attributes.get("id")
        inside = {control.mem_id for control in node.css(_CONTROLS)}
        self._controls = [
            control
            for control in document.css(_CONTROLS)
            if (own_id == owner if (owner := control.attributes.get("form")) else control.mem_id in inside)
        ]

    @property
    def names(self) -> set[str]:
        return {name for control in self._controls if (name := control.attributes.get("name"))}

    @property
    def boxes(self) -> dict[str, str]:
        """The type of each input that a person types into, by its name."""
        inputs = (each for each in self._controls if each.tag == "input" and _type_of(each) not in _NOT_TYPED_INTO)
        return {name: _type_of(each) for each in inputs if (name := each.attributes.get("name"))}

    @property
    def passwords(self) -> int:
        return [*self.boxes.values()].count("password")

    def submit(self, values: Mapping[str, Any], url: str, base: Base) -> Submission:
        """With `values` in the place of its own, by its first button unless they name another. None leaves one out."""
        buttons = [each for each in self._controls if _type_of(each) in ("submit", "image")]
        named = [each for each in buttons if each.attributes.get("name") in values]
        button = next(iter(named or buttons), None)
        pairs = [pair for pair in self._own_values(button) if pair[0] not in values]
        for name, value in values.items():
            pairs += [(name, str(each)) for each in (value if isinstance(value, list) else [value]) if each is not None]

        def setting(name: str) -> str:
            return ((button and button.attributes.get(f"form{name}")) or self.node.attributes.get(name) or "").strip()

        action = without_fragment(base.join(setting("action")) if setting("action") else url)
        encoding = base.encoding
        is_utf8 = encoding.startswith(("utf-", "replacement", "x-user")) or "utf-8" in setting("accept-charset").lower()
        codec = "utf-8" if is_utf8 else codec_for(encoding).name
        query = urlencode(pairs, encoding=codec, errors="xmlcharrefreplace")
        if setting("method").lower() != "post":
            return Submission("GET", f"{action.partition('?')[0]}?{query}", {}, b"")
        if setting("enctype").lower() != "multipart/form-data":
            return Submission("POST", action, {"content-type": "application/x-www-form-urlencoded"}, query.encode())
        import httpx

        headers = {"content-type": f"multipart/form-data; boundary={_BOUNDARY}"}
        parts = [(name, (None, value.encode(codec, "xmlcharrefreplace"))) for name, value in pairs]
        return Submission("POST", action, headers, httpx.Request("POST", "/", headers=headers, files=parts).read())

    def _own_values(self, button: LexborNode | None) -> Iterator[tuple[str, str]]:
        for control in self._controls:
            attributes, kind = control.attributes, _type_of(control)
            name, value = attributes.get("name"), attributes.get("value")
            is_pressed = button is not None and control.mem_id == button.mem_id
            if not name or "disabled" in attributes or kind in ("button", "reset", "file"):
                continue
            if kind == "select":
                yield from ((name, each) for each in _chosen_in(control))
            elif kind == "textarea":
                yield name, control.text().replace("\n", "\r\n")
            elif kind == "image":
                yield from [(f"{name}.x", "1"), (f"{name}.y", "1")] * is_pressed
            elif kind in ("checkbox", "radio"):
                yield from [(name, (value or "") if "value" in attributes else "on")] * ("checked" in attributes)
            elif kind != "submit" or is_pressed:
                yield name, value or ""


def forms_of(document: LexborHTMLParser) -> list[Form]:
    return [Form(node, document) for node in document.css("form")[:100]]


def _type_of(control: LexborNode) -> str:
    if control.tag in ("select", "textarea"):
        return control.tag
    return (control.attributes.get("type") or ("submit" if control.tag == "button" else "text")).strip().lower()


def _chosen_in(select: LexborNode) -> list[str]:
    options = select.css("option:not([disabled])")
    chosen = [option for option in options if "selected" in option.attributes]
    chosen = chosen if "multiple" in select.attributes else chosen[-1:] or options[:1]
    return [
        (each.attributes["value"] or "") if "value" in each.attributes else " ".join(each.text().split())
        for each in chosen
    ]

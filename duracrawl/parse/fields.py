"""The user's own fields, and what a page says about itself for machines."""

import json
import math
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from duracrawl.model.field_rules import FieldRule, parse_field_rule
from duracrawl.parse.landmarks import Landmarks
from duracrawl.urls.normal_form import join

_URL_ATTRIBUTES = ("href", "src", "action", "poster")
_OPEN_GRAPH_PREFIXES = ("og:", "article:", "product:", "book:", "profile:", "music:", "video:")
_BREAKS = "br, p, div, li, td, th, dt, dd, h1, h2, h3, h4, h5, h6"
_DEEPEST = 50


def select_fields(document: LexborHTMLParser, base: str, rules: Iterable[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for rule in map(parse_field_rule, rules):
        found = (_value(node, rule, base) for node in document.css(rule.selector))
        values = (value for value in found if value is not None)
        fields[rule.name] = list(values) if rule.is_list else next(values, None)
    return fields


def no_fields(rules: Iterable[str]) -> dict[str, Any]:
    return {rule.name: [] if rule.is_list else None for rule in map(parse_field_rule, rules)}


def read_metadata(landmarks: Landmarks) -> dict[str, Any]:
    """`description`, `open_graph` and `json_ld`. Of a tag that is repeated, the first counts."""
    tags: dict[str, str] = {}
    for meta in landmarks.metas:
        for name in (meta.get("property"), meta.get("name")) if "content" in meta else ():
            if name and ((name := name.strip().lower()) == "description" or name.startswith(_OPEN_GRAPH_PREFIXES)):
                tags.setdefault(name, " ".join((meta["content"] or "").split()))
    blocks = []
    for script in landmarks.json_ld:
        try:
            block = as_plain_data(json.loads(_unwrapped(script), strict=False))
        except (ValueError, RecursionError):
            continue
        blocks += block if isinstance(block, list) else [block]
    return {
        "description": tags.get("description") or tags.get("og:description") or None,
        "open_graph": {name: value for name, value in tags.items() if name.startswith(_OPEN_GRAPH_PREFIXES)},
        "json_ld": blocks,
    }


def as_plain_data(value: Any, depth: int = 0) -> Any:
    """What JSON, both databases and every export can hold. Raises `ValueError` for anything else."""
    if depth > _DEEPEST:
        raise ValueError(f"it is nested more than {_DEEPEST} deep")
    match value:
        case None | bool():
            return value
        case int():
            return int(value) if abs(value) < 2**63 else str(value)
        case float():
            return float(value) if math.isfinite(value) else None
        case str():
            return str(value).encode(errors="replace").decode().replace("\0", "\ufffd")
        case Decimal():
            return str(value)
        case date():
            return value.isoformat()
        case Mapping():
            return {as_plain_data(str(key)): as_plain_data(item, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [as_plain_data(item, depth + 1) for item in value]
    raise ValueError(f"a {type(value).__name__} cannot be stored")


def _unwrapped(script: str) -> str:
    """Templates put comments and CDATA marks around it."""
    padding = " \t\r\n/*;"
    script = script.strip(padding).removeprefix("<!--").removeprefix("<![CDATA[")
    return script.removesuffix("-->").removesuffix("]]>").strip(padding)


def _value(node: LexborNode, rule: FieldRule, base: str) -> str | None:
    if rule.attribute is None:
        return _text_of(node)
    if rule.attribute not in node.attributes:
        return None
    value = (node.attributes[rule.attribute] or "").strip()
    return join(value, base) if rule.attribute in _URL_ATTRIBUTES else value


def _text_of(node: LexborNode) -> str:
    if node.tag not in ("script", "style") and node.css_first(f"{_BREAKS}, script, style"):
        node = node.clone()
        node.strip_tags(["script", "style"])
        for block in node.css(_BREAKS):  # Or the last word of one would run into the first of the next.
            if block.mem_id != node.mem_id:
                block.insert_before(" ")
                block.insert_after(" ")
    return " ".join(node.text().split())

"""The user's own fields and items, and what a page says about itself for machines."""

import json
from collections.abc import Iterable
from typing import Any

from duracrawl.markup.elements import Element
from duracrawl.model.field_rules import parse_field_rule
from duracrawl.model.parsing import ParseChoices
from duracrawl.model.plain_data import as_plain_data
from duracrawl.parse.landmarks import Landmarks

_OPEN_GRAPH_PREFIXES = ("og:", "article:", "product:", "book:", "profile:", "music:", "video:")


def read_fields(page: Element, choices: ParseChoices) -> dict[str, Any]:
    """`fields` for the page, or with --item its `items`."""
    if not choices.item:
        return {"fields": _fields_in(page, choices.fields)}
    return {"items": [_fields_in(item, choices.fields or ["text=::text"]) for item in page.select(choices.item)]}


def _fields_in(part: Element, rules: Iterable[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for rule in map(parse_field_rule, rules):
        values = part.values(rule.selector, rule.attribute)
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


def _unwrapped(script: str) -> str:
    """Templates put comments and CDATA marks around it."""
    padding = " \t\r\n/*;"
    script = script.strip(padding).removeprefix("<!--").removeprefix("<![CDATA[")
    return script.removesuffix("-->").removesuffix("]]>").strip(padding)

"""The page that a hook is given."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from duracrawl.markup.base import Base
from duracrawl.markup.decoding import decode_html
from duracrawl.markup.elements import Element, base_of, whole_page
from duracrawl.markup.forms import Form
from duracrawl.model.responses import Response
from duracrawl.plugins.requests import Request


@dataclass(frozen=True, kw_only=True)
class FetchedPage:
    url: str
    headers: dict[str, str]  # By lower-case name.
    body: bytes  # For a rendered page, its document after the scripts have run.
    html: str  # Empty for a file that is not HTML.
    title: str | None
    text: str | None
    json_ld: list[Any]
    fields: dict[str, Any]  # From --field, and from the hooks before this one.
    status: int = 200
    items: list[dict[str, Any]] = field(default_factory=list)  # From --item, and from the hooks before.
    links: list[str] = field(default_factory=list)  # Those that would be followed.
    context: dict[str, Any] = field(default_factory=dict)  # Of the request that asked for it.

    @cached_property
    def tree(self) -> LexborHTMLParser:
        return LexborHTMLParser(self.html)

    def json(self) -> Any:
        return json.loads(self.body)

    def get(self, selector: str) -> Any:
        """The text or the attribute of the first match, or None. A selector is written as for --field."""
        return self._whole.get(selector)

    def all(self, selector: str) -> list[Any]:
        return self._whole.all(selector)

    def select(self, selector: str) -> list[Element]:
        return self._whole.select(selector)

    def form(
        self, selector: str, values: Mapping[str, Any] | None = None, *, context: Mapping[str, Any] | None = None
    ) -> Request:
        """The request that submits this form, with its own values unless `values` has others."""
        forms = [each.node for each in self.select(selector) if each.node.tag == "form"]
        if not forms:
            raise ValueError(f"there is no form {selector!r} on {self.url}")
        request = submission(self, Form(forms[0], self.tree), values or {})
        request.context = dict(context or {})
        return request

    @cached_property
    def _base(self) -> Base:
        encoding = decode_html(self.body, self.headers.get("content-type"))[1] if self.html and self.body else "utf-8"
        return Base(base_of(self.tree, self.url), encoding)

    @cached_property
    def _whole(self) -> Element:
        return whole_page(self.tree, self._base)


def submission(page: FetchedPage, form: Form, values: Mapping[str, Any]) -> Request:
    sent = form.submit(values, page.url, page._base)
    return Request(sent.url, method=sent.method, headers=sent.headers, body=sent.body)


def unparsed_page(url: str, response: Response, context: Mapping[str, Any] | None = None) -> FetchedPage:
    """Straight from the network. Of a large file that is not HTML, it has the first MiB."""
    body = b"".join(response.pieces()) if response.is_html else response.body
    return FetchedPage(
        title=None,
        text=None,
        json_ld=[],
        fields={},
        url=url,
        status=response.status,
        headers={name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.headers},
        body=body,
        html=decode_html(body, response.header(b"content-type"))[0] if response.is_html else "",
        context=dict(context or {}),
    )

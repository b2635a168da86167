"""A request that a hook asks for or changes, and the form in which a row of the frontier keeps it."""

import json as json_module
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from duracrawl.model.plain_data import as_plain_data
from duracrawl.urls.normal_form import resolve_with_route, without_fragment
from duracrawl.urls.requests import Details, marked

_MOST_BYTES = 64 * 1024
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~\w-]+", re.ASCII)
_OUR_HEADERS = ("host", "content-length", "transfer-encoding", "connection")


@dataclass(init=False)
class Request:
    """`form` and `json` make the body, and the method is then POST. `context` comes back as the page's."""

    url: str
    method: str
    headers: dict[str, str]
    body: bytes
    context: dict[str, Any]

    def __init__(
        self,
        url: str,
        *,
        method: str | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes | str | None = None,
        form: Mapping[str, Any] | None = None,
        json: Any = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        if sum(each is not None for each in (body, form, json)) > 1:
            raise ValueError("a request takes only one of body, form and json")
        self.url, self.headers, self.context = url, {}, dict(context or {})
        if form is not None:
            body, self.headers["content-type"] = urlencode(form, doseq=True), "application/x-www-form-urlencoded"
        if json is not None:
            body, self.headers["content-type"] = json_module.dumps(json), "application/json"
        self.headers |= {name.lower(): value for name, value in (headers or {}).items()}
        self.method = method or ("GET" if body is None else "POST")
        self.body = body.encode() if isinstance(body, str) else body or b""


def checked(request: Request) -> Request:
    """A copy in one spelling, since a hook may have changed its parts. Raises `ValueError`, which quotes no value."""
    headers = {name: str(value) for name, value in request.headers.items()}
    copy = Request(request.url, method=request.method.upper(), headers=headers, body=request.body)
    if not _TOKEN.fullmatch(copy.method) or copy.method == "CONNECT":
        raise ValueError(f"{copy.method[:20]!r} is no method for a request")
    for name, value in copy.headers.items():
        if name in _OUR_HEADERS or not _TOKEN.fullmatch(name) or re.search(r"[\r\n\0]", value):
            raise ValueError(f"a request cannot have that header {name[:60]!r}")
    copy.context = as_plain_data(request.context)
    return copy


def header_bytes(headers: Mapping[str, str]) -> dict[bytes, bytes]:
    return {name.encode(): value.encode(errors="replace") for name, value in headers.items()}


def for_the_frontier(wanted: Request | str, base: str, *, has_routes: bool) -> tuple[str, Details] | None:
    """Its row's URL and details. None for a link that is not http(s)."""
    if not isinstance(wanted, Request | str):
        raise TypeError(f"it gave a {type(wanted).__name__}, not a URL or a Request")
    request = checked(wanted) if isinstance(wanted, Request) else Request(wanted)
    if (url := resolve_with_route(request.url, base)) is None:
        return None
    values = vars(request) | {"url": "", "body": request.body.decode("latin-1")}
    details = {name: value for name, value in values.items() if value and (name, value) != ("method", "GET")}
    if details and len(request.body) + len(json_module.dumps([request.headers, request.context])) > _MOST_BYTES:
        raise ValueError(f"a request's body, headers and context can have {_MOST_BYTES >> 10} KiB in all")
    return marked(url if has_routes else without_fragment(url), details), details


def request_of(url: str, details: Details | None) -> Request:
    values = {"method": "GET", **(details or {})}
    return Request(without_fragment(url), **values | {"body": values.get("body", "").encode("latin-1")})

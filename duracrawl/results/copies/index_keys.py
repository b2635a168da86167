"""The keys under which replay tools look a request up in a CDXJ index.

Both turn a URL into its SURT form, but not in the same way: `/a%2Cb/` is `/a,b` to pywb, and stays as it is for
ReplayWeb.page. So a record gets a line under each key.
"""

import base64
import json
import re
import string
from collections import Counter
from collections.abc import Iterator
from email import message_from_bytes
from typing import Any
from urllib.parse import quote_from_bytes, unquote_plus, unquote_to_bytes, urlencode

from duracrawl.urls.normal_form import resolve, split

_LONGEST_QUERY = 4096  # pywb reads no more of a body.
_WWW = re.compile(r"^www\d*\.")
_LEFT_AS_THEY_ARE = string.punctuation.replace("#", "").replace("%", "")
_SESSION_IN_QUERY = re.compile(
    r"(?:(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}|aspsessionid[a-z]{8}=[a-z]{24}|cfid=[^&]+&cftoken=[^&]+)(?:&|$)"
)
_SESSION_IN_PATH = re.compile(r"(?<=/)\((?:(?:[a-z]\([0-9a-z]{24}\))+|[0-9a-z]{24})\)/(?=[^?]+\.aspx)")


def index_keys(url: str, method: str = "GET", body_query: str = "") -> set[str]:
    if not url.startswith("http"):  # A screenshot.
        return {url}
    if method == "GET":
        return {_key_of_pywb(url), _key_of_replay_web_page(url)}
    url += f"{'&' if '?' in url else '?'}__wb_method={method}"
    decoded = re.sub(r"[\t\r\n]", "", unquote_plus(body_query)[:_LONGEST_QUERY])
    as_a_browser_has_it = resolve(f"{url}&{body_query[:_LONGEST_QUERY]}") or url
    return {_key_of_pywb(f"{url}&{decoded}" if decoded else url), _key_of_replay_web_page(as_a_browser_has_it)}


def body_as_query(content_type: str, body: bytes) -> str:
    """By Webrecorder's Request Body Canonicalization."""
    if not body:
        return ""
    try:
        if content_type.startswith("application/x-www-form-urlencoded"):
            return body.decode()
        if content_type.startswith(("application/json", "text/plain")):
            return urlencode(list(_numbered(_leaves(json.loads(body)))))
        if content_type.startswith("multipart/"):
            parts = [*message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body).walk()][1:]
            if parts:
                names = (str(part.get_param("name", "", "content-disposition")) for part in parts)
                return urlencode([*zip(names, (part.get_payload(decode=True) for part in parts), strict=True)])
    except (ValueError, RecursionError):
        if content_type.startswith("application/json"):
            return ""
    return "__wb_post_data=" + base64.b64encode(body).decode()


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield from _leaves(inner, inner_name)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    elif name:
        yield name, value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def _numbered(pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    counts = Counter[str]()
    for name, value in pairs:
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name}.{counts[name]}_", value


def _key_of_replay_web_page(url: str) -> str:
    parts = split(url.lower())
    path, _, query = parts.target.partition("?")
    return _key(parts.host, parts.port, path, sorted(query.split("&")))


def _key_of_pywb(url: str) -> str:
    parts = split(url)
    path, _, query = map(_escaped_once, parts.target.partition("?"))
    steps: list[str] = []
    for step in path.split("/")[1:]:
        if step == ".." and steps:
            steps.pop()
        elif step != ".":
            steps.append(step)
    path = _SESSION_IN_PATH.sub("", "/" + "/".join(filter(None, steps)))
    pairs = sorted(_SESSION_IN_QUERY.sub("", query).split("&"), key=lambda pair: pair.split("=", 1))
    return _key(parts.host.strip(".[]"), parts.port, path, pairs)


def _escaped_once(text: str) -> str:
    raw = text.encode(errors="replace")
    while raw != (raw := unquote_to_bytes(raw)):
        pass
    return quote_from_bytes(raw, _LEFT_AS_THEY_ARE).lower()


def _key(host: str, port: str, path: str, pairs: list[str]) -> str:
    query = "&".join(pairs)
    return f"{','.join(reversed(_WWW.sub('', host).split('.')))}{port}){path}{query and '?'}{query}"

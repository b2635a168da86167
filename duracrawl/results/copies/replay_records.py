"""The records of a WARC file that can be replayed: each response, and the request that asked for it."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from duracrawl.model.identity import USER_AGENT
from duracrawl.model.responses import PAGE_ACCEPT
from duracrawl.results.copies.contents import Stored
from duracrawl.results.exports.scratch import scratch_table
from duracrawl.results.exports.warc import Members
from duracrawl.store.warc import fields_of, open_response, readdressed, request_record, screenshot_address
from duracrawl.urls.normal_form import split, without_fragment
from duracrawl.urls.requests import mark_of

# Any other header of a hook or a script may be a credential, whatever its name.
_HARMLESS_HEADERS = ("accept", "content-type", "referer")


class Request(NamedTuple):
    method: str
    headers: dict[str, str]
    body: bytes


class Answer(NamedTuple):
    """What an index says of a record."""

    url: str
    date: str
    status: int
    media_type: str
    digest: str
    request: Request | None


class ReplayRecord(NamedTuple):
    member: Iterable[bytes]
    answer: Answer | None = None


def replay_records(chosen: Iterable[Stored], members: Members, user_agent: str | None) -> Iterator[ReplayRecord]:
    with scratch_table("written (url TEXT PRIMARY KEY) WITHOUT ROWID") as written:
        for stored in chosen:
            if stored.segment is None:
                continue
            # The routes of an application are one response to a server.
            is_new = written.execute("INSERT OR IGNORE INTO written VALUES (?)", (asked_as(stored.url),)).rowcount
            if is_new:
                yield from _exchange(stored, members, user_agent or USER_AGENT)
            if stored.screenshot_offset and stored.screenshot_length:
                address = screenshot_address(stored.url)
                picture = [
                    *members.checked(address, stored.segment, stored.screenshot_offset, stored.screenshot_length)
                ]
                fields = fields_of(picture)
                answer = Answer(address, fields["WARC-Date"], 200, "image/png", fields["WARC-Block-Digest"], None)
                yield ReplayRecord(picture, answer)


def asked_as(url: str) -> str:
    return url if mark_of(url) else without_fragment(url)


def _exchange(stored: Stored, members: Members, user_agent: str) -> Iterator[ReplayRecord]:
    """The response comes first, and the request names it. That is how indexers pair the two."""
    rest = stored.response_in(members)
    start, url, request = next(rest), without_fragment(stored.url), _request_of(stored, user_agent)
    fields, response, member = fields_of([start]), open_response([start])[0], chain([start], rest)
    media_type = response.declared_type or stored.media_type or "unk"
    answer = Answer(url, fields["WARC-Date"], response.status, media_type, fields["WARC-Payload-Digest"], request)
    # No browser sends a fragment, so no replay would find a record that has one.
    yield ReplayRecord(member if url == stored.url else readdressed(member, url), answer)
    yield ReplayRecord([request_record(url, *request, response_fields=fields)])


def _request_of(stored: Stored, user_agent: str) -> Request:
    """Requests are not stored, so that their credentials never reach a segment. This is what the row still tells."""
    details, parts = json.loads(stored.request), split(stored.url)
    method, body = details.get("method") or "GET", details.get("body", "").encode("latin-1")
    given = {name.lower(): value for name, value in details.get("headers", {}).items()}
    headers = {"Host": parts.host + parts.port, "User-Agent": user_agent}
    headers["Accept"] = PAGE_ACCEPT if method == "GET" else "*/*"
    headers |= {name.title(): given[name] for name in _HARMLESS_HEADERS if name in given}
    if body or method in ("POST", "PUT"):
        headers["Content-Length"] = str(len(body))
    return Request(method, headers, body)

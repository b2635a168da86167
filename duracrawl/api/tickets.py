"""A browser cannot send a token with a download. A ticket in the address stands for it, for that one file."""

import hmac
import re
import time
from urllib.parse import parse_qsl, urlencode

SECONDS = 60
_AT_THE_END = re.compile(rb"(?:^|&)ticket=(\d{1,12})\.([0-9a-f]{64})$")


def with_ticket(token: str, path: str, query: str) -> str:
    """The query with one. It is signed and not stored, so any server with the token honours it."""
    query = urlencode(parse_qsl(query, keep_blank_values=True))  # In a form that browsers leave as it is.
    until = int(time.time()) + SECONDS
    return f"{query}{'&' * bool(query)}ticket={until}.{_signature(token, path, query.encode(), until)}"


def redeem(token: str, path: str, query: bytes) -> tuple[bytes, bool]:
    """The query without its ticket, and whether it had a good one."""
    if not (ticket := _AT_THE_END.search(query)):
        return query, False
    query, until = query[: ticket.start()], int(ticket[1])
    return query, time.time() <= until and hmac.compare_digest(
        ticket[2].decode(), _signature(token, path, query, until)
    )


def _signature(token: str, path: str, query: bytes, until: int) -> str:
    return hmac.new(token.encode(), repr(("download", path, query, until)).encode(), "sha256").hexdigest()

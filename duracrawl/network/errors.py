"""What went wrong with a request, in words, and whether the site or the proxy is to blame. No secret is quoted."""

import errno
import os
import re
import socket
from typing import NamedTuple

import httpx
import pycurl  # type: ignore[import-untyped]

from duracrawl.model.responses import FetchError
from duracrawl.model.states import Cause

HTTP2_ERRORS = (16, 92)  # CURLE_HTTP2 and CURLE_HTTP2_STREAM. pycurl has no names for some codes.
_SOCKS_FAILED, _HEAD_TOO_LARGE, _WEIRD_REPLY = 97, 100, 8
_NOT_HTTP = (_WEIRD_REPLY, _HEAD_TOO_LARGE, pycurl.E_UNSUPPORTED_PROTOCOL, pycurl.E_BAD_CONTENT_ENCODING)
# What a SOCKS proxy says of the site, as CURLproxycode.
_SOCKS_REPLIES = {19: errno.ECONNREFUSED, 21: errno.EHOSTUNREACH, 22: errno.ENETUNREACH, 24: errno.ETIMEDOUT}
_SITE_NOT_REACHED = (502, 503, 504)
_MAY_BE_SECRET = re.compile(rb"(^\s*[\w-]+(?=\s*:)|(?:cookie|authoriz|authentic)[\w-]*).*", re.IGNORECASE)


class Route(NamedTuple):
    origin: str
    proxy: str | None

    @property
    def host(self) -> str:
        return self.origin.partition("://")[2]

    @property
    def has_tls(self) -> bool:
        return self.origin.startswith("https:") or (self.proxy or "").startswith("https:")

    @property
    def is_forwarded(self) -> bool:
        """The proxy gets the request itself, and opens no tunnel."""
        return self.origin.startswith("http:") and (self.proxy or "").startswith("http")


def explain(code: int, text: str, curl: pycurl.Curl, route: Route, head: list[bytes], *, was_sent: bool) -> FetchError:
    """`head` has the lines that libcurl took before it gave up."""
    text = text.partition(", value:")[0]  # Of a header that HTTP/2 forbids.
    if code == pycurl.E_URL_MALFORMAT:
        return FetchError(Cause.CONNECTION, "cannot be requested (its host is not valid)", transient=False)
    if route.proxy and not was_sent and (failure := _at_the_proxy(code, text, curl, route)):
        return failure
    if code in _NOT_HTTP:
        text = "a header is too long" if code == _HEAD_TOO_LARGE else text
        # libcurl does not hand out a line that it refuses.
        return not_http(f"{text}, in the line after {_last_name(head)}" if head else _without_head(code, text))
    return _of_connection(code, text, curl, route.host, was_sent=was_sent)


def explain_os_error(error: OSError, route: Route) -> FetchError:
    if isinstance(error, socket.gaierror):
        return FetchError(Cause.DNS, f"the name {route.host} does not resolve")
    return _of_errno(errno.ECONNREFUSED if isinstance(error, ConnectionRefusedError) else error.errno or 0, route.host)


def refusal_by_proxy(response: httpx.Response, route: Route) -> FetchError | None:
    """Taken for the site's, such an answer to robots.txt would mean that it has no rules."""
    if not route.is_forwarded or response.status_code not in (403, 407):
        return None
    is_own = "x-squid-error" in response.headers or "http_request_denied" in response.headers.get("proxy-status", "")
    return _proxy_answered(response.status_code, route) if is_own or response.status_code == 407 else None


def lacks_close_notify(code: int, text: str) -> bool:
    """Only the text tells it from a reset or a damaged record. It is libcurl's, or in older versions OpenSSL's."""
    return code == pycurl.E_RECV_ERROR and bool(re.search(r"(?i)unexpected (tls )?eof", text))


def unreadable_authorities() -> FetchError:
    return FetchError(Cause.TLS, "the certificate authorities cannot be read; see SSL_CERT_FILE")


def not_http(fact: str) -> FetchError:
    return FetchError(Cause.BAD_RESPONSE, f"the answer is not valid HTTP: {fact}", transient=False)


def quoted(data: bytes) -> str:
    """Its first line that is not empty, with what comes before it. Of a header, only the name."""
    start = data[:100]
    blank = start[: len(start) - len(start.lstrip())]
    line = blank + b"".join(start.lstrip().splitlines()[:1])
    return repr(_MAY_BE_SECRET.sub(rb"\1 ...", line))[1:]


def _last_name(head: list[bytes]) -> str:
    """Any header's value may be a secret, and so may a line that continues one."""
    names = [line.partition(b":")[0] for line in head[1:] if not line[:1].isspace()]
    return repr(names[-1][:100])[1:] if names else "the status line"


def _without_head(code: int, text: str) -> str:
    return "its status line is not like 'HTTP/1.1 200 OK'" if code == pycurl.E_UNSUPPORTED_PROTOCOL else text


def _at_the_proxy(code: int, text: str, curl: pycurl.Curl, route: Route) -> FetchError | None:
    """None if the proxy has opened the way to the site."""
    assert route.proxy
    proxy, status = f"the proxy {route.proxy.rpartition('@')[2].split('://')[-1].rstrip('/')}", 0
    if code == pycurl.E_COULDNT_RESOLVE_PROXY:  # libcurl's text may quote its password.
        return FetchError(Cause.PROXY, f"the name of {proxy} does not resolve")
    if route.proxy.startswith("socks"):
        if code == _SOCKS_FAILED and (number := _SOCKS_REPLIES.get(curl.getinfo(pycurl.PROXY_ERROR))):
            return _of_errno(number, route.host)
        if code not in (_SOCKS_FAILED, pycurl.E_COULDNT_CONNECT):
            return None
    elif 200 <= (status := curl.getinfo(pycurl.HTTP_CONNECTCODE)) < 300:
        return None
    if status in _SITE_NOT_REACHED:
        return FetchError(Cause.CONNECTION, f"the proxy could not reach {route.host} (HTTP {status})")
    if status:
        return _proxy_answered(status, route)
    return FetchError(Cause.PROXY, _of_connection(code, text, curl, proxy, was_sent=False).reason)


def _proxy_answered(status: int, route: Route) -> FetchError:
    if status == 407:
        return FetchError(Cause.PROXY, "the proxy wants a valid user and password (HTTP 407); see --proxy")
    return FetchError(Cause.PROXY, f"the proxy refused the request for {route.host} (HTTP {status})")


def _of_connection(code: int, text: str, curl: pycurl.Curl, peer: str, *, was_sent: bool) -> FetchError:
    if code == pycurl.E_COULDNT_CONNECT:
        return _of_errno(curl.getinfo(pycurl.OS_ERRNO), peer)
    if code == pycurl.E_PEER_FAILED_VERIFICATION:
        detail = text.rpartition(": ")[2]
        return FetchError(Cause.TLS, f"the certificate of {peer} is not trusted ({detail}); see --ca-bundle")
    if code == pycurl.E_SSL_CACERT_BADFILE:
        return unreadable_authorities()
    if code == pycurl.E_SSL_CONNECT_ERROR:
        detail = text.rpartition("::")[2] if "::" in text and "eof" not in text else "it broke off"
        return FetchError(Cause.TLS, f"no TLS connection to {peer}: {detail}")
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return FetchError(Cause.TIMEOUT, f"the connection to {peer} timed out")
    if was_sent and code in (pycurl.E_GOT_NOTHING, pycurl.E_ABORTED_BY_CALLBACK):
        text = "it was closed without an answer"
    return FetchError(Cause.CONNECTION, f"the connection to {peer} failed: {text or pycurl.easy_strerror(code)}")


def _of_errno(number: int, peer: str) -> FetchError:
    if number == errno.ECONNREFUSED:
        return FetchError(Cause.REFUSED, f"{peer} refused the connection")
    detail = os.strerror(number) if number else "it cannot be reached"
    return FetchError(Cause.CONNECTION, f"the connection to {peer} failed: {detail}")

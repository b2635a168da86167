"""Tracking parameters and session ids, which give one page many addresses."""

import re
from collections.abc import Collection

from duracrawl.model.states import Cause
from duracrawl.urls.normal_form import split

_TRACKING = re.compile(
    r"(?:utm_\w+|gclid|gclsrc|dclid|gbraid|wbraid|fbclid|msclkid|yclid|twclid|ttclid|igshid|mc_cid|mc_eid|_ga|_gl"
    r"|_hsenc|_hsmi|mkt_tok|pk_campaign|pk_kwd|mtm_\w+)(?:=.*)?",
    re.IGNORECASE,
)
# Names such as `sid` also number stories and sections, so they count only with a value that looks random.
_AMBIGUOUS_NAMES = "(?:sid|sessid|session|session_?id)"
_AMBIGUOUS_SESSION = re.compile(f"[?&]{_AMBIGUOUS_NAMES}=", re.IGNORECASE)
_SESSION = re.compile(
    r"(?:phpsessid|jsessionid|aspsessionid\w*|cfid|cftoken|oscsid|zenid)=.*"
    rf"|{_AMBIGUOUS_NAMES}=(?=.*\d)(?=.*[a-z])(?:[a-z0-9]{{26}}|[a-z0-9]{{32,}})",
    re.IGNORECASE,
)
_SESSION_IN_PATH = re.compile(r";jsessionid=[^/;]*|/\(S\([a-z0-9]{24}\)\)", re.IGNORECASE)


def without_noise(url: str, guards_off: Collection[str]) -> tuple[str, Cause]:
    """The URL without session ids and tracking parameters, and which of them it had."""
    address, mark, fragment = url.partition("#")
    base, _, query = address.partition("?")
    parameters, cause = query.split("&") if query else [], Cause.NONE
    if "tracking" not in guards_off and any(map(_TRACKING.fullmatch, parameters)):
        parameters, cause = [part for part in parameters if not _TRACKING.fullmatch(part)], Cause.TRACKING
    if "session-ids" not in guards_off and (any(map(_SESSION.fullmatch, parameters)) or _SESSION_IN_PATH.search(base)):
        parameters, cause = [part for part in parameters if not _SESSION.fullmatch(part)], Cause.SESSION_ID
        parts = split(base)
        base = parts.origin + (_SESSION_IN_PATH.sub("", parts.target) or "/")
    return (f"{base}?{'&'.join(parameters)}".removesuffix("?") + mark + fragment if cause else url), cause


def has_ambiguous_session(url: str) -> bool:
    return "=" in url and _AMBIGUOUS_SESSION.search(url) is not None

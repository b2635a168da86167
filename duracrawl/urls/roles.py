"""What an address by itself says about its page."""

import re

from duracrawl.urls.normal_form import split

_LOGIN_PATH = re.compile(
    r"/(?:(?:wp-|user[-_]?|account[-_]?|service)?(?:log|sign)[-_]?(?:in|on)(?:[-_]?(?:form|page))?|sessions?/new|sso"
    r"|saml2?|anmeld(?:en|ung)|connexion|oauth2?/(?:v[\d.]+/)?auth(?:orize)?|openid-connect/auth)"
    r"(?:(?:\.\w+|/|;.*)?$|[/.][^?]*\?|\?)",  # Anything may follow, if it is given parameters.
    re.IGNORECASE,
)
_LOGIN_QUERY = re.compile(r"[?&](?:action|do|mode|view|route|title)=(?:[\w:%]*?(?:/|user))?log[-_]?in(?:&|$)", re.I)
_LOGIN_HOSTS = ("login.", "signin.", "sso.", "auth.", "accounts.")
NOT_FOUND_PATH = re.compile(
    r"/(?:(?:error|page)[-_/]?)?(?:404|not[-_]?found)(?:[-_]?(?:error|page))?(?:\.\w+|/)?$", re.I
)
_LANGUAGE = r"(?:/[a-z]{2}(?:[-_][a-z]{2})?)?"
_HOME = re.compile(rf"{_LANGUAGE}(?:/(?:index|default|home|start|main)(?:\.\w+)*)?/*", re.IGNORECASE)
_INDEX = re.compile(r"(?:index|default)\.\w+$", re.IGNORECASE)

_PAGE_NUMBER = re.compile(r"[\w-]*(?:page|seite|pagina)\S*|pg|pn|p|part")
_OFFSET = re.compile(r"start|st|offset|skip|from|limitstart|startindex|cursor|after|before")
_NUMBERED_PATH = re.compile(r"[-_/,](?:(?:comment-page|page|p|part|index|seite)[-_/]?)?(\d{1,5})")
_FIRST_PAGE = re.compile(r"[-_/](?:page|seite|p)[-_/]?1$", re.IGNORECASE)
_ENDING = re.compile(r"(?:/index)?\.\w{2,5}$|/+$")


def is_login_address(url: str, *, seen_from: str | None = None) -> bool:
    """A host's name counts only for a visitor who is sent there from another."""
    parts = split(url)
    is_elsewhere = seen_from is not None and split(seen_from).host != parts.host
    return bool(_LOGIN_PATH.search(parts.target) or _LOGIN_QUERY.search(url)) or (
        is_elsewhere and parts.host.startswith(_LOGIN_HOSTS)
    )


def is_named_not_found(url: str) -> bool:
    return NOT_FOUND_PATH.search(split(url).path) is not None


def is_home(url: str) -> bool:
    return _HOME.fullmatch(split(url).path) is not None


def is_a_way_into(url: str, page: str) -> bool:
    """Whether `url` would rightly show `page`, as its folder or the home page does."""
    path = _INDEX.sub("", split(url).path).rstrip("/") + "/"
    return is_home(url) or (split(page).path + "/").startswith(path)


def is_later_page(url: str, first: str) -> bool:
    """Whether `url` is `first` with a page number or an offset, or with another one."""
    (path, parameters), (first_path, first_parameters) = _parts(url), _parts(first)
    for name, value in sorted(parameters - first_parameters):
        if _PAGE_NUMBER.fullmatch(name) and value.isdecimal() and value.strip("0"):  # Some count from 0.
            return path == first_path or name != "p"  # WordPress has the id of a post there.
        if _OFFSET.fullmatch(name) and value.strip("0"):
            return True
    stem = first_path if path.startswith(first_path) else re.sub(_NUMBERED_PATH.pattern + "$", "", first_path)
    number = _NUMBERED_PATH.fullmatch(path.removeprefix(stem)) if path != first_path else None
    return number is not None and int(number[1]) > 1


def without_first_page(url: str) -> str:
    """A list's first page often has a second address, which says so: `?page=1`, `?offset=0` or `/page/1/`."""
    address, mark, fragment = url.partition("#")
    path, _, query = address.partition("?")

    def says_first(parameter: str) -> bool:
        name, _, value = parameter.lower().partition("=")
        return bool(_PAGE_NUMBER.fullmatch(name) and value in ("0", "1")) or bool(
            _OFFSET.fullmatch(name) and value == "0"
        )

    parameters = sorted(parameter for parameter in query.split("&") if parameter and not says_first(parameter))
    return f"{_FIRST_PAGE.sub('', _ENDING.sub('', path))}?{'&'.join(parameters)}{mark}{fragment}"


def _parts(url: str) -> tuple[str, set[tuple[str, str]]]:
    path, _, query = split(url.lower()).target.partition("?")
    return _ENDING.sub("", path), {(name, value) for name, _, value in (p.partition("=") for p in query.split("&"))}

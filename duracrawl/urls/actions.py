"""Links that do something when they are requested, such as logging out, and lead to no page of their own."""

import re
from urllib.parse import unquote

from duracrawl.urls.normal_form import split

_LOG_OUT = r"(?:user|account|customer|wp)?(?:log|sign)(?:out|off)|deconnexion|ausloggen"
_LISTS = r"(?:shopping)?(?:cart|basket|bag)|wishlist|(?:product)?compare|favou?rites?|warenkorb|panier"
_CHANGE = r"(?:add|remove|delete|empty|clear)(?:item|product)?"
_FILL = rf"(?:add|remove|delete|move)(?:to|from)?(?:{_LISTS})(?:item)?|(?:{_LISTS}){_CHANGE}|(?:empty|clear)cart"
_FILLS = "changes a cart or a list"
_DELETE = r"(?:delete|destroy|remove|trash)(?:item|post|comment|user|account|file|product|message|entry)?"
_MARK = r"(?:up|down)vote|like|un(?:like|follow|watch|subscribe)|mark(?:as)?(?:read|spam)"
_SWITCH = r"(?:set|switch|change|submit)(?:lang|language|locale|currency|country)|(?:lang|language|locale)switch(?:er)?"

_WORDS = {
    "logs out": re.compile(_LOG_OUT),
    _FILLS: re.compile(_FILL),
    "switches the language or currency": re.compile(_SWITCH),
}
# These are ordinary words too, so they count only with a thing to act on.
_VERBS = {"deletes something": re.compile(_DELETE), "casts a vote or sets a mark": re.compile(_MARK)}
_HINT = re.compile(
    r"out|off|add|remov|move|delet|destr|trash|empty|clear|vote|un[lfws]|like|mark|set|switch|change|submit|deconn"
    r"|auslog|abmeld|update|nonce|buy"
)
_NAMES_THE_ACTION = re.compile(r"action|act|do|op|mode|task|cmd|route|controller|mainpage")
_NAMES_A_THING = re.compile(r"\w*id|pk|item|token|nonce")
_AN_ID = re.compile(r"\d+|[0-9a-f-]{24,36}")
_PLAINLY = re.compile(
    r"special:userlogout|/(?:articles?|topics?|posts?|comments?|blog|news)/\d+/(?:delete|destroy)/?$|^/logout/[0-9a-f]{6,}$"
    r"|^/(?:cart|basket)/(?:\d+/(?:add|remove)|change|update)/?$|^/abmelden/?$"
)
_A_SCRIPT = re.compile(r"\.(?:php|aspx?|ashx|jsp|do|action|cgi|pl|cfm)$")
# Where a word is a subject, and no command.
_FOR_READING = re.compile(
    r"docs?|documentation|wiki|help|support|faq|kb|manual|guides?|howto|learn|tutorials?|reference|ref|commands?|cli"
    r"|methods?|functions?|blog|news|articles?|tags?|topics?|category|glossary|dictionary|words?|blob|tree|latest"
    r"|sdks?|components|plugins|features|products|services"
)


def what_it_does(url: str) -> str | None:
    """As the end of a sentence that begins with "it". None for a link that only leads somewhere."""
    target = split(url).target.lower()
    if not _HINT.search(target):
        return None
    path, _, query = unquote(target).partition("?")
    segments = [segment for segment in _A_SCRIPT.sub("", path).split("/") if segment]
    parameters = [(_joined(name), value) for name, _, value in (part.partition("=") for part in query.split("&"))]
    has_a_thing = any(_NAMES_A_THING.fullmatch(name) and value for name, value in parameters)
    if deed := _by_parameters(parameters):
        return deed
    if len(segments) <= 3 and any(re.fullmatch(_LISTS, _joined(segment)) for segment in segments[-1:]):
        verbs = {
            word for name, value in parameters for word in (name, value if _NAMES_THE_ACTION.fullmatch(name) else "")
        }
        if any(re.fullmatch(_CHANGE, verb) for verb in verbs):
            return _FILLS
    if _PLAINLY.search(path):
        deed = "logs out" if re.search("logout|abmelden", path) else "deletes something"
        return _FILLS if re.match(_LISTS, segments[0]) else deed
    is_for_reading = "." in path.rpartition("/")[2] and not _A_SCRIPT.search(path)
    return None if is_for_reading or any(map(_FOR_READING.fullmatch, segments)) else _by_path(segments, has_a_thing)


def _by_parameters(parameters: list[tuple[str, str]]) -> str | None:
    for name, value in parameters:
        if name == "wpnonce":
            return "carries a token that only commands need"
        if value in ("0", "false", "no"):
            continue
        is_named = _NAMES_THE_ACTION.fullmatch(name)
        words = [_joined("".join(value.split("/")[-last:])) for last in (1, 2)] if is_named else [name]
        if is_named and words[0] in ("buynow", "addproduct"):
            return _FILLS
        for deed, pattern in (
            _WORDS | (_VERBS if is_named or (_AN_ID.fullmatch(value) and value != "1") else {})
        ).items():
            if any(map(pattern.fullmatch, words)):
                return deed
    return None


def _by_path(segments: list[str], has_a_thing: bool) -> str | None:
    """What may follow a command is its object, such as a number or a language."""
    words = [_joined(segment) for segment in segments]
    for at, word in enumerate(words):
        rest, pair = segments[at + 1 :], words[at - 1] + word if at else word
        for deed, pattern in _WORDS.items():
            is_last = not rest or deed != "logs out"
            if is_last and (pattern.fullmatch(word) or pattern.fullmatch(pair)):
                return deed
        acts_on = rest[0] if len(rest) == 1 else segments[at - 1] if at > 1 and not rest else ""
        if _AN_ID.fullmatch(acts_on) or (has_a_thing and not rest):
            for deed, pattern in _VERBS.items():
                if pattern.fullmatch(word):
                    return deed
    return None


def _joined(words: str) -> str:
    return re.sub(r"[-_.]", "", words)

"""Telling a bot check or a maintenance page from a page: the site says "not now", whatever its status.

This is judged while fetching, so that the host is left alone at once. No parser runs here, where a page that crashed
it would take the worker along. A page with something of its own to say is never one, whatever its subject.
"""

import html
import re
from collections.abc import Collection
from typing import NamedTuple

from duracrawl.model.parsing import Refused
from duracrawl.model.responses import Response
from duracrawl.model.states import Cause

_LARGEST_BYTES = 400_000  # Such pages often carry their fonts and pictures inline.
_SMALL_BYTES = 12_000  # A larger page is only read on if its title, heading or scripts give cause.
_A_NOTICE = 600  # Characters, without links and navigation.
_A_LINE = 40
_MOST_PARAGRAPHS = 12
_IF_WRONG = "if it is a page, use --no-guard"
_ENDS_FOR_GOOD = (401, 404, 410)

_CHECK_HEADERS = (b"cf-mitigated", b"x-amzn-waf-action", b"x-vercel-mitigated")
# Only in the checks themselves. Their makers put other scripts on every page.
_CHECK_SCRIPTS = (
    *(b"_cf_chl_opt", b"cf-browser-verification", b"captcha-delivery.com", b"px-captcha", b"AwsWafIntegration.check"),
    *(b"anubis_challenge", b"sec-if-cpt-container", b"Incapsula incident", b"sucuri_cloudproxy_js", b"/sgcaptcha/"),
    b"/.well-known/ddos-guard/js-challenge",
)
_CHECK_TITLE = re.compile(
    r"just a moment|one moment(?:,? please)?|please wait|attention required|security (?:check(?:point)?|verification)"
    r"|(?:human|bot|browser) (?:verification|check)|captcha|robot check|client challenge|ddos-guard"
    r"|(?:nur )?einen moment(?:,? bitte)?|un (?:instant|momento)|um momento|even geduld|один момент"
    r"|请稍候|しばらくお待ちください"
)
_CHECK_WORDS = re.compile(
    r"(?:checking|verifying) (?:your browser|if the site connection is secure)|pardon our interruption"
    r"|(?:verify(?:ing)?|confirm|prove|making sure|make sure)(?: that)? you(?: are|'re) "
    r"(?:a |not a )?(?:human|bot|robot)"
    r"|are you (?:a )?(?:human|robot)|enable javascript and cookies to continue|unusual traffic from your"
    r"|your request is being verified|complete the (?:security check|captcha)|press (?:&|and) hold to confirm"
    r"|dass sie (?:ein mensch|kein roboter) sind|vous (?:êtes (?:un )?humain|n'êtes pas un robot)"
    r"|que (?:eres|usted es) (?:un ser )?humano|что вы не робот"
)
_MAINTENANCE_TITLE = re.compile(
    r"(?:(?:web)?site |scheduled |planned )?maintenance(?: mode)?|(?:service )?(?:temporarily )?unavailable"
    r"|wartung(?:smodus|sarbeiten)?|mantenimiento|manutenzione|manutenção|onderhoud|технические работы"
)
_WHOLE_SITE = r"(?:site|website|shop|store|service|forum|server|system|portal|app|we|we're)"
_MAINTENANCE_WORDS = re.compile(
    rf"(?:^|\b{_WHOLE_SITE}(?: (?:is|are))? )(?:(?:currently|temporarily|briefly) )?"
    r"(?:(?:down|offline|closed|unavailable) (?:for|due to)|under(?:going)?|performing|doing|in)"
    r" (?:some )?(?:(?:scheduled|planned|routine|essential) )?maintenance"
    rf"|\b{_WHOLE_SITE} is (?:currently |temporarily )(?:unavailable|offline|down)"
    r"|^(?:we'll|we will) be (?:right )?back(?: soon| shortly)?$|maintenance mode is on|maintenance in progress"
    r"|wegen wartungsarbeiten.{0,40}nicht (?:erreichbar|verfügbar)|(?:führen|finden).{0,20} wartungsarbeiten"
    r"|im wartungsmodus|sit(?:e|io|o)(?: web)?(?: \w+){0,2} (?:en|in|em) (?:cours de )?"
    r"(?:maintenance|mantenimiento|manutenzione|manutenção)|メンテナンス中|维护中|ведутся технические работы"
)
_COMING_BACK = re.compile(
    r"be back|back (?:soon|shortly|online|in)|(?:check|come) back|try again|in kürze|später|bientôt|pronto|em breve"
)
_GIVES_CAUSE = (_CHECK_TITLE, _CHECK_WORDS, _MAINTENANCE_TITLE, _MAINTENANCE_WORDS)
_BOILERPLATE = re.compile(
    r"browser|javascript|cookies|security|connection|seconds|minutes|redirect|request|ray id|reference|\bip\b|automat"
    r"|sorry|apolog|inconvenien|patience|thank|contact|support|team|upgrad|updat|improv|maintenance|©|verständnis|bitte"
    r"|merci|gracias|disculp|grazie|obrigad|извин|お願い|申し訳"
)
_OF_A_NOTICE = (_BOILERPLATE, _COMING_BACK, _CHECK_WORDS, _MAINTENANCE_WORDS)
_ANOTHER_TIME = re.compile(r"\b(?:on|next|last|this) (?:\w+day|week|\d)|\b(?:was|were|will)\b(?! be (?:right )?back)")
_HINTS = (
    *(b"maintenance", b"mantenim", b"manuten", b"wartung", "メンテナンス".encode(), "维护".encode(), b"unavailable"),
    *(b"your browser", b"human", b"a robot", b"a bot", b"mensch", b"javascript and cookies", b"unusual traffic"),
)

_HEADING = re.compile(rb"<(?:title|h1)\b[^>]{0,300}>(.{0,400}?)</(?:title|h1)", re.I | re.S)
_TAG = re.compile(r"<(/?)([a-z][a-z0-9]*|!--|!)[^<>]*>", re.I)
_UNREAD = frozenset({"script", "style", "svg", "template", "title", "a", "nav", "footer", "select"})
_INLINE = frozenset({"b", "i", "em", "strong", "span", "small"})
_OF_A_REAL_PAGE = re.compile(rb"<(?:pre|textarea|blockquote)\b|datePublished|published_time", re.I)


class _Notice(NamedTuple):
    headings: list[str]
    sentences: list[str]  # The rest of what it says.


def says_not_now(response: Response, guards_off: Collection[str] = ()) -> Refused | None:
    """The failure to record, with its reason."""
    judges_checks, judges_maintenance = "bot-checks" not in guards_off, "maintenance" not in guards_off
    if judges_checks and (name := next(filter(response.header, _CHECK_HEADERS), None)):
        return _bot_check(f"its {name.decode()} header says so")
    body = response.body
    if not (response.is_html and len(body) <= _LARGEST_BYTES) or response.status in _ENDS_FOR_GOOD:
        return None
    if body.count(b"</p>") > _MOST_PARAGRAPHS:
        return None
    headings = [part for found in _HEADING.findall(body[:100_000])[:3] for part in _parts(_TAG.sub(" ", _text(found)))]
    script = next((mark.decode() for mark in _CHECK_SCRIPTS if mark in body), None)
    gives_cause = script or any(pattern.search(part) for part in headings for pattern in _GIVES_CAUSE)
    if not (gives_cause or (len(body) <= _SMALL_BYTES and any(map(body.lower().__contains__, _HINTS)))):
        return None
    if (notice := _notice(body, headings)) is None or _OF_A_REAL_PAGE.search(body):
        return None
    if judges_checks and (sign := _sign_of_a_check(notice, body, script)):
        return _bot_check(sign)
    if judges_maintenance and response.is_success and (words := _words_of_maintenance(notice)):
        return Refused(
            Cause.MAINTENANCE,
            f"maintenance page: it says '{words}' and little else; {_IF_WRONG} maintenance",
            transient=True,
        )
    return None


def _bot_check(sign: str) -> Refused:
    return Refused(Cause.BOT_CHECK, f"bot check: {sign}; {_IF_WRONG} bot-checks", transient=True)


def _sign_of_a_check(notice: _Notice, body: bytes, script: str | None) -> str | None:
    if script:
        return f"it has the script of one ({script}) and no content"
    if not re.search(rb"<(?:script|form|iframe)\b|http-equiv=.?refresh", body, re.I):
        return None
    title = next(filter(_CHECK_TITLE.fullmatch, notice.headings), None)
    words = title if title and sum(map(len, notice.sentences)) <= _A_LINE else _all_it_says(notice, _CHECK_WORDS)
    return words and f"it says '{words}' and has no content"


def _words_of_maintenance(notice: _Notice) -> str | None:
    title = next(filter(_MAINTENANCE_TITLE.fullmatch, notice.headings), None)
    if title and any(map(_COMING_BACK.search, notice.sentences)) and _is_all_boilerplate(notice):
        return title
    return _all_it_says(notice, _MAINTENANCE_WORDS)


def _all_it_says(notice: _Notice, pattern: re.Pattern[str]) -> str | None:
    """The words, if the page begins with them and goes on as such notices do."""
    words = next(filter(None, map(pattern.search, [*notice.headings, *notice.sentences[:3]])), None)
    return (
        words[0].strip() if words and _is_all_boilerplate(notice) and not _ANOTHER_TIME.search(words.string) else None
    )


def _is_all_boilerplate(notice: _Notice) -> bool:
    own = (line for line in notice.sentences if not any(pattern.search(line) for pattern in _OF_A_NOTICE))
    return sum(map(len, own)) <= 2 * _A_LINE


def _notice(body: bytes, headings: list[str]) -> _Notice | None:
    """None for a page that says more than a notice does."""
    source, pieces, size, position, inside = _text(body), [], 0, 0, ""
    for tag in _TAG.finditer(source):
        name = tag[2].lower()
        if not inside:
            pieces += [text := " ".join(source[position : tag.start()].split()), " " if name in _INLINE else "\n"]
            if (size := size + len(text)) > _A_NOTICE:
                return None
            inside = name if name in _UNREAD and not tag[1] else ""
        elif tag[1] and name == inside:
            inside = ""
        position = tag.end()
    if size + len(rest := "" if inside else source[position:].strip()) > _A_NOTICE:
        return None
    return _Notice(headings, [part for part in _parts("".join(pieces) + rest) if part not in headings])


def _text(markup: bytes) -> str:
    return markup.decode(errors="replace")


def _parts(text: str) -> list[str]:
    """Sentences, and the parts of a title, in one spelling."""
    parts = re.split(r"[|·•–—…!?。\n]|\.+(?:\s|$)|\s-\s", html.unescape(text).lower().replace("’", "'"))
    return [words for part in parts if (words := " ".join(part.split()))]

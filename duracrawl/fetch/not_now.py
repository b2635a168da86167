"""Telling a bot check or a maintenance page from a page: the site says "not now", whatever its status.

This is judged while fetching, so that the host is left alone at once. A page about such things uses the same words, so
they count only as a heading or at the start of a sentence, on a page that has next to nothing else.
"""

import re
from collections.abc import Collection

from duracrawl.fetch.notices import Notice, headings_of, read_notice
from duracrawl.model.parsing import Refused
from duracrawl.model.responses import Response
from duracrawl.model.states import Cause

_LARGEST_BYTES = 400_000  # Such pages often carry their fonts and pictures inline.
_SMALL_BYTES = 12_000  # A larger page is only read on if its title, heading or scripts give cause.
_MOST_PARAGRAPHS = 12
_LINKS_OF_A_CHECK = 8
_WORDS_OF_ITS_OWN = 80  # Characters, in sentences that are none of the usual ones.
_ENDS_FOR_GOOD = (401, 404, 410)

_CHECK_HEADERS = (b"cf-mitigated", b"x-amzn-waf-action", b"x-vercel-mitigated")
# Only in the checks themselves. Their makers put other scripts on every page.
_CHECK_SCRIPTS = (
    *(b"_cf_chl_opt", b"cf-browser-verification", b"captcha-delivery.com", b"px-captcha", b"AwsWafIntegration.check"),
    *(b"anubis_challenge", b"sec-if-cpt-container", b"Incapsula incident", b"sucuri_cloudproxy_js", b"/sgcaptcha/"),
    *(b"/.well-known/ddos-guard/js-challenge", b"/errors/validateCaptcha", b"/.within.website/x/cmd/anubis/"),
)
_RUNS_A_TEST = re.compile(rb"<(?:script|form|iframe)\b|http-equiv=.?refresh", re.I)
_CHECK_TITLE = re.compile(
    r"just a moment|one moment(?:,? please)?|please wait|attention required|one more step|verifying|captcha"
    r"|(?:security|human|bot|robot|browser) (?:verification|check(?:point)?)|verification required|client challenge"
    r"|ddos-guard|(?:nur )?einen moment(?:,? bitte)?|un (?:instant|momento)|um momento|even geduld|один момент"
    r"|请稍候|しばらくお待ちください"
)
_CHECK_WORDS = re.compile(
    r"(?:(?:please|we(?: are|'re| need to| must| have| just need to)?|our systems have|to continue,?|wait while we) )*"
    r"(?:(?:check|verify)(?:ing)? (?:your (?:browser|connection)|if the site connection)|pardon our interruption"
    r"|(?:verify(?:ing)?|confirm|prove|mak(?:ing|e) sure)(?: that)? you(?: are|'re) (?:a |not a )?(?:human|bot|robot)"
    r"|are you (?:a )?(?:human|robot)|enable javascript and cookies to continue|detected (?:unusual|automated) traffic"
    r"|your request is being verified|(?:complete|solve) the (?:security check|captcha)|press (?:&|and) hold to confirm"
    r"|the requested url was rejected|.{0,30}(?:dass sie (?:ein mensch|kein roboter) sind|vous êtes (?:un )?humain"
    r"|vous n'êtes pas un robot|que (?:eres|usted es) (?:un ser )?humano|что вы не робот))"
)
_MAINTENANCE_TITLE = re.compile(
    r"(?:(?:web)?site|scheduled|planned) maintenance|maintenance mode|(?:503 )?(?:service |temporarily )+unavailable"
    r"|(?:we'll |we will )?be (?:right )?back(?: soon| shortly)?|wartung(?:smodus|sarbeiten)|технические работы"
    r"|(?:429 )?too many requests|waiting room"
)
_FOR_MAINTENANCE = (
    r"(?:(?:currently|temporarily|briefly) )?(?:(?:down|offline|closed|unavailable) (?:for|due to)|under(?:going)?{})"
    r" (?:some )?(?:(?:scheduled|planned|routine|essential) )?maintenance"
)
_THE_SITE = r"(?:(?:our|the|this) )?(?:(?:web ?)?site|page|online (?:shop|store)|service|forum|server|system|portal)"
_SAID_OF_THE_SITE = re.compile(
    rf"(?:sorry[^,]*(?:,| but) )?(?:(?:{_THE_SITE} (?:is )?|we are |we're )"
    + _FOR_MAINTENANCE.format("|performing|doing|carrying out|in")
    + rf"|{_THE_SITE} is (?:currently |temporarily )+(?:unavailable|offline|down))"
    r"|error establishing a database connection"
    r"|.{0,40}wegen wartungsarbeiten.{0,40}nicht (?:erreichbar|verfügbar)|.{0,20}(?:führen|finden).{0,20} wartungsarb"
    r"|.{0,40}im wartungsmodus|.{0,10}sit(?:e|io|o)(?: web)?(?: \w+){0,2} (?:en|in|em) (?:cours de )?"
    r"(?:maintenance|mantenimiento|manutenzione|manutenção)|.{0,20}(?:メンテナンス中|维护中|ведутся технические работы)"
)
# Under a heading of its own, this could be about a lift or a pool.
_SAID_OF_ANYTHING = re.compile(
    rf"(?:\S+ is )?{_FOR_MAINTENANCE.format('')}|maintenance (?:mode is on|(?:is )?in progress)"
)
_COMING_BACK = re.compile(
    r"be back|back (?:soon|shortly|online|in)|(?:check|come) back|try again|available soon|we(?: are|'re) (?:up|mak)"
    r"|is being up|in kürze|später|bientôt|pronto|em breve|you are (?:now )?in (?:line|the queue)"
)
_BOILERPLATE = re.compile(
    r"browser|javascript|cookies|security|connection|seconds|minutes|redirect|request|ray id|reference|\bip\b|continue"
    r"|sorry|apolog|inconvenien|patience|thank|contact|support|upgrad|updat|improv|maintenance|©|verständnis|bitte"
    r"|merci|gracias|disculp|grazie|obrigad|извин|お願い|申し訳|^[\w-]+(?:\.[\w-]+)+$|^access denied$"
)
_ANOTHER_TIME = re.compile(r"\b(?:on|next|last|this) (?:\w+day|week|\d)|\bwas\b|will be (?:down|offline|unavailable)")
_NOTICES = (_CHECK_TITLE, _CHECK_WORDS, _MAINTENANCE_TITLE, _SAID_OF_THE_SITE, _SAID_OF_ANYTHING)
_ANY_NOTICE = re.compile("|".join(pattern.pattern for pattern in _NOTICES))
_HINTS = (
    *(b"maintenance", b"mantenim", b"manuten", b"wartung", "メンテナンス".encode(), "维护".encode(), b"unavailable"),
    *(b"your browser", b"human", b"a robot", b"a bot", b"mensch", b"and cookies", b" traffic", b"was rejected"),
    b"database connection",
)


def says_not_now(response: Response, guards_off: Collection[str] = ()) -> Refused | None:
    """The failure to record, with its reason."""
    judges_checks, judges_maintenance = "bot-checks" not in guards_off, "maintenance" not in guards_off
    if judges_checks and (name := next(filter(response.header, _CHECK_HEADERS), None)):
        return _refusal(Cause.BOT_CHECK, f"its {name.decode()} header says so", "bot-checks")
    body = response.body
    if not (response.is_html and len(body) <= _LARGEST_BYTES) or response.status in _ENDS_FOR_GOOD:
        return None
    if body.count(b"</p>") > _MOST_PARAGRAPHS:
        return None
    has_a_frame = body.count(b"<a ") > _LINKS_OF_A_CHECK  # Spares most pages a search for each script.
    script = None if has_a_frame else next((mark.decode() for mark in _CHECK_SCRIPTS if mark in body), None)
    headings = headings_of(body)
    gives_cause = script or any(map(_ANY_NOTICE.match, headings.title + headings.h1))
    if not (gives_cause or (len(body) <= _SMALL_BYTES and any(map(body.lower().__contains__, _HINTS)))):
        return None
    if (notice := read_notice(body, headings)) is None:
        return None
    if judges_checks and script:
        return _refusal(Cause.BOT_CHECK, f"it has the script of one ({script}) and no content", "bot-checks")
    if judges_checks and (words := _words_of_a_check(notice, runs_a_test=_RUNS_A_TEST.search(body) is not None)):
        return _refusal(Cause.BOT_CHECK, f"it says '{words}' and has no content", "bot-checks")
    if judges_maintenance and response.is_success and (words := _words_of_maintenance(notice)):
        return _refusal(Cause.MAINTENANCE, f"it says '{words}' and little else", "maintenance")
    return None


def _refusal(cause: Cause, sign: str, guard: str) -> Refused:
    return Refused(cause, f"{cause}: {sign}; if it is a page, use --no-guard {guard}", transient=True)


def _words_of_a_check(notice: Notice, *, runs_a_test: bool) -> str | None:
    """A check comes from in front of the site, so one in the site's frame must have nothing else at all."""
    own = _own_words(notice) + _WORDS_OF_ITS_OWN * notice.tags["img"] * notice.tags["nav"]
    if own > (0 if notice.tags["nav"] else _WORDS_OF_ITS_OWN) or _has_a_subject(notice):
        return None
    headings = notice.headings.title + notice.headings.h1
    names = notice.headings.title if notice.tags["img"] else headings  # A heading may be a picture's.
    title = next(filter(_CHECK_TITLE.fullmatch, names), None) if runs_a_test else None
    sentences = [] if notice.has_fields else notice.sentences[:3]  # Any form may ask that.
    return title or _first(_CHECK_WORDS, [*headings, *sentences])


def _words_of_maintenance(notice: Notice) -> str | None:
    headings = notice.headings.title + notice.headings.h1
    lines = [*headings, *notice.sentences[:3]]
    if _own_words(notice) > _WORDS_OF_ITS_OWN or any(map(_ANOTHER_TIME.search, [*headings, *notice.sentences])):
        return None
    if _has_a_subject(notice):
        return _first(_SAID_OF_THE_SITE, lines) if all(len(part.split()) <= 3 for part in notice.headings.h1) else None
    titles = [part for part in headings if _MAINTENANCE_TITLE.fullmatch(part)]
    is_titled = titles and (
        (len(titles) > 1 and titles[0] != titles[1]) or any(map(_COMING_BACK.search, notice.sentences))
    )
    return _first(_SAID_OF_THE_SITE, lines) or _first(_SAID_OF_ANYTHING, lines) or (titles[0] if is_titled else None)


def _first(pattern: re.Pattern[str], lines: list[str]) -> str | None:
    return next((found[0].strip() for line in lines if (found := pattern.match(line))), None)


def _has_a_subject(notice: Notice) -> bool:
    """Its heading is neither a notice nor a host's name."""
    usual = (_BOILERPLATE.fullmatch, _COMING_BACK.match, *(pattern.match for pattern in _NOTICES))
    return not all(any(match(part) for match in usual) for part in notice.headings.h1)


def _own_words(notice: Notice) -> int:
    usual = (_BOILERPLATE, _COMING_BACK, *_NOTICES)
    return sum(len(line) for line in notice.sentences if not any(pattern.search(line) for pattern in usual))

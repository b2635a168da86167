"""What a page itself says about its links: `nofollow`, and the traps that only show beside the page they are on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlmodel import select

from duracrawl.frontier.ledger import Ledger
from duracrawl.model.states import Cause
from duracrawl.store.tables import Calendar, Page, Url
from duracrawl.urls import traps
from duracrawl.urls.normal_form import MAX_URL_LENGTH
from duracrawl.urls.scope import site_key
from duracrawl.urls.tracking_and_sessions import has_ambiguous_session, without_noise

_REPEATS_ON_A_DUPLICATE = 3
_REPEATS_ANYWHERE = 5
# Pages of one calendar in a row that say nothing new. A year of empty days does not end it, unless it is far off.
_BARREN_PAGES = 400
_BARREN_PAGES_FAR_OFF = 30
_SHAPES_KEPT = 128  # Enough for every month's name with every weekday's.


class Link(NamedTuple):
    url: str
    barrier: str = Cause.NONE  # Why this link is not to be followed. Another link to the same URL may be.


def screen(ledger: Ledger, finder: Url, links: Sequence[str], *, nofollow: bool = False) -> Iterator[Link]:
    if nofollow and not ledger.settings.ignore_robots:
        yield from (Link(link, Cause.NOFOLLOW) for link in links)
        return
    guards_off = ledger.settings.no_guard
    is_dated = "calendars" not in guards_off and traps.calendar_template(finder.url) is not None
    suspects = (link for link in links if len(link) <= MAX_URL_LENGTH and (is_dated or not traps.is_plain(link)))
    cleaned = {link: without_noise(link, guards_off) for link in suspects}
    # One visitor has one session, so links that differ in nothing but such an id are different pages.
    sessions = Counter(clean for clean, noise in cleaned.values() if noise == Cause.SESSION_ID)
    for link in links:
        if link not in cleaned:
            yield Link(link)
            continue
        clean, noise = cleaned[link]
        is_an_id = noise == Cause.SESSION_ID and sessions[clean] > 1 and has_ambiguous_session(link)
        if noise and not is_an_id and ledger.site_named(site_key(link, ledger.settings.scope)):
            yield Link(link, noise)
            link = clean
        if "growing" not in guards_off and _is_growing(ledger, finder, link):
            yield Link(link, Cause.GROWING)
        elif is_dated and _is_in_a_barren_calendar(ledger, finder, link):
            yield Link(link, Cause.CALENDAR)
        else:
            yield Link(link)


def watch_calendar(ledger: Ledger, row: Url, shape: str | None, links: Sequence[str]) -> None:
    """Count how many pages of a calendar in a row differ from earlier ones in nothing but their dates."""
    template = traps.calendar_template(row.url) if shape else None
    if not (template and shape) or template not in (traps.calendar_template(link[:MAX_URL_LENGTH]) for link in links):
        return
    calendar = ledger.session.get(Calendar, (row.site_id, template)) or Calendar(site_id=row.site_id, template=template)
    if shape in calendar.shapes:
        calendar.barren += 1
    else:
        calendar.barren, calendar.shapes = 0, [shape, *calendar.shapes][:_SHAPES_KEPT]
    ledger.session.add(calendar)


def _is_growing(ledger: Ledger, finder: Url, link: str) -> bool:
    repeats = traps.repetitions(link)
    if repeats < _REPEATS_ON_A_DUPLICATE or repeats <= traps.repetitions(finder.url):
        return False
    return repeats >= _REPEATS_ANYWHERE or _is_a_copy(ledger, finder)


def _is_a_copy(ledger: Ledger, row: Url) -> bool:
    """Relative links give each copy another text, so the response that led to it is compared too."""
    own = select(Page.hash, Page.signature).where(Page.url_id == row.id).subquery()
    same_text = select(Page.url_id).where(Page.crawl_id == row.crawl_id, Page.hash == own.c.hash, Page.url_id != row.id)
    same_response = select(Page.url_id).where(Page.url_id == row.found_on_id, Page.signature == own.c.signature)
    return any(ledger.session.exec(twins.limit(1)).first() is not None for twins in (same_text, same_response))


def _is_in_a_barren_calendar(ledger: Ledger, finder: Url, link: str) -> bool:
    template = traps.calendar_template(link)
    calendar = ledger.session.get(Calendar, (finder.site_id, template)) if template else None
    enough = _BARREN_PAGES_FAR_OFF if calendar and traps.is_improbable_date(link) else _BARREN_PAGES
    return calendar is not None and calendar.barren >= enough

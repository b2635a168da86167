"""Which of a crawl's sites run.

--max-sites of them do. While others wait, a site gives up its slot at the end of its turn, or before a long sleep.
"""

from typing import Any

from sqlalchemy import update
from sqlmodel import col, select

from duracrawl.frontier import events, limits
from duracrawl.frontier.admission import readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.states import OPEN_SITE_STATES, SiteState, UrlState
from duracrawl.store.rows import urls_where
from duracrawl.store.tables import Site, Url

TURN_SECONDS = 120
WAKE_AHEAD_SECONDS = 10
STARTS_AT_ONCE = 50  # Keeps one workflow task short.
_LONG_SLEEP_SECONDS = 2 * WAKE_AHEAD_SECONDS

HAS_TURN = col(Site.turn_started_at).is_not(None)


def is_over(ledger: Ledger, site: Site) -> bool:
    return ledger.now > (site.turn_started_at or ledger.now) + TURN_SECONDS and _is_anyone_waiting(ledger)


def should_sleep_elsewhere(ledger: Ledger, site: Site, wake_in: float | None) -> bool:
    """The crawl's workflow then keeps its timer, and starts it again when its time is near."""
    return bool(site.waiting_until) and (wake_in or 0) > _LONG_SLEEP_SECONDS and _is_anyone_waiting(ledger)


def end(ledger: Ledger, site: Site) -> None:
    site.turn_started_at, site.place = None, ledger.now
    if site.state == SiteState.RUNNING and not site.waiting_until:
        site.state = SiteState.PENDING


def choose(ledger: Ledger, running: list[str], slots: int) -> tuple[list[str], float | None]:
    """The sites to start, and the seconds until that can change by time alone."""
    wanted = min(slots, STARTS_AT_ONCE)
    stopped = (Site.crawl_id == ledger.crawl.id, col(Site.key).not_in(running))
    sleepers = select(Site.key, Site.waiting_until).where(*stopped, col(Site.waiting_until).is_not(None))
    time_left = limits.seconds_left(ledger.crawl, ledger.settings, ledger.now)
    due_in = {
        key: min((until or 0) - ledger.now, time_left) - WAKE_AHEAD_SECONDS
        for key, until in ledger.session.exec(sleepers.order_by(col(Site.waiting_until)).limit(wanted + 1))
    }
    # One line for all, which a sleeper joins when it is due. Ahead of the others, slow hosts would fill every slot.
    line = [(ledger.now + seconds, key) for key, seconds in due_in.items() if seconds <= 1]
    for state in (SiteState.RUNNING, SiteState.PENDING):
        ready = select(Site.place, Site.key).where(*stopped, Site.state == state, col(Site.waiting_until).is_(None))
        line += ledger.session.exec(ready.order_by(col(Site.place), col(Site.id)).limit(wanted))
    start = [key for _, key in sorted(line, key=lambda entry: entry[0])[:wanted]]
    if len(start) == wanted < slots:
        return start, 0
    return start, min((seconds for seconds in due_in.values() if seconds > 1), default=None)


def asleep_in_a_wanted_slot(ledger: Ledger) -> list[str]:
    """They fell asleep before anyone waited."""
    asleep = select(Site.key).where(
        Site.crawl_id == ledger.crawl.id, HAS_TURN, col(Site.waiting_until) > ledger.now + 2 * _LONG_SLEEP_SECONDS
    )
    keys = list(ledger.session.exec(asleep))
    return keys if keys and _is_anyone_waiting(ledger) else []


def end_stopped_sites(ledger: Ledger, running: list[str]) -> None:
    """At a limit, which would otherwise take a workflow for each of them to notice."""
    stopped: tuple[Any, ...] = (
        Site.crawl_id == ledger.crawl.id,
        col(Site.state).in_(OPEN_SITE_STATES),
        col(Site.key).not_in(running),
    )
    of_stopped = col(Url.site_id).in_(select(Site.id).where(*stopped))
    for row in urls_where(ledger.session, of_stopped, Url.state == UrlState.RETRYING):
        readmit(ledger, row)
    ledger.flush()
    for site in ledger.session.exec(select(Site).where(*stopped, Site.announced != "")).all():
        site.state, site.reason, site.waiting_until = SiteState.COMPLETED, "", None
        events.announce_site(ledger.session, site)
    ledger.session.exec(update(Site).where(*stopped).values(state=SiteState.COMPLETED, reason="", waiting_until=None))


def _is_anyone_waiting(ledger: Ledger) -> bool:
    without_turn = select(Site.id).where(Site.crawl_id == ledger.crawl.id, col(Site.turn_started_at).is_(None))
    is_due = col(Site.waiting_until) < ledger.now + WAKE_AHEAD_SECONDS + 1
    return any(
        ledger.session.exec(without_turn.where(condition).limit(1)).first()
        for condition in (Site.state == SiteState.PENDING, is_due)
    )

"""The database's side of a crawl's own workflow: which sites to run."""

import dataclasses
from typing import Any

from sqlalchemy import update
from sqlmodel import Session, col, select

from duracrawl.checkpoint.lost_batches import free_all_batches
from duracrawl.crawls.seeding import admit_waiting_seeds
from duracrawl.frontier import events, limits, matches, slots
from duracrawl.frontier.crawl_state import progress_of_crawl, review_crawl
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.messages import DELETED, Plan, PlanInput, Progress
from duracrawl.model.states import ACTIVE_CRAWL_STATES, ENDED_CRAWL_STATES, CrawlState, SiteState
from duracrawl.store.database import Database
from duracrawl.store.row_locks import lock_crawl
from duracrawl.store.tables import (
    Crawl,
    Site,
)

_SEED_SECONDS = 1  # For which a plan admits seeds of a long list, and so keeps a pause waiting.


def plan(database: Database, request: PlanInput, default_max_sites: int) -> Plan:
    chosen = matches.write(database, lambda session: _plan(session, request, default_max_sites))
    if chosen.progress.state in ACTIVE_CRAWL_STATES and admit_waiting_seeds(database, request.crawl_id, _SEED_SECONDS):
        return dataclasses.replace(chosen, wake_in=0)
    return chosen


def _plan(session: Session, request: PlanInput, default_max_sites: int) -> Plan:
    crawl, running = lock_crawl(session, request.crawl_id), request.running
    if crawl is None:
        return Plan(progress=Progress(state=DELETED), wake=running, ended=True)
    is_a_new_run = crawl.workflow_run not in ("", request.run)
    is_taken_over = (is_a_new_run or request.had_ended) and crawl.state not in ENDED_CRAWL_STATES
    crawl.workflow_run = request.run
    ledger = Ledger(session, crawl, request.now)
    if crawl.state == CrawlState.PENDING and (seconds := (crawl.start_at or 0) - ledger.now) > 0:
        return Plan(progress=progress_of_crawl(session, crawl), wake_in=seconds)
    max_sites = ledger.settings.max_sites or default_max_sites
    with_turn = (Site.crawl_id == crawl.id, slots.HAS_TURN)
    strays = _take_back_turns(ledger, *with_turn, col(Site.key).not_in(running))
    is_at_limit = limits.must_stop(crawl, ledger.settings, ledger.now)
    if is_at_limit or crawl.state not in ACTIVE_CRAWL_STATES:
        free_all_batches(ledger, except_of=running)
    if is_at_limit and crawl.state in ACTIVE_CRAWL_STATES:
        slots.end_stopped_sites(ledger, running)
    review_crawl(ledger)
    events.publish(session, crawl)
    alerted = select(Site.key, Site.has_new_settings).where(*with_turn, Site.state == SiteState.PENDING)
    has_new_settings = dict(session.exec(alerted).all())
    wake = list(has_new_settings)
    interrupt = [key for key in wake if has_new_settings[key] or crawl.state not in ACTIVE_CRAWL_STATES]
    start: list[str] = []
    wake_in = None
    if crawl.state in ACTIVE_CRAWL_STATES:
        start, wake_in = slots.choose(ledger, running, max(max_sites - len(running), 0))
        if len(running) + len(start) >= max_sites:
            wake += slots.asleep_in_a_wanted_slot(ledger)
    return Plan(
        progress=progress_of_crawl(session, crawl),
        start=start,
        wake=wake,
        interrupt=interrupt,
        dismiss=strays + running[max_sites:],
        wake_in=wake_in,
        ended=crawl.state in ENDED_CRAWL_STATES,
        is_taken_over=is_taken_over,
    )


def _take_back_turns(ledger: Ledger, *conditions: Any) -> list[str]:
    """From sites that the crawl's workflow does not know of. Theirs may have outlived one that was terminated."""
    sites = ledger.session.exec(select(Site).where(*conditions)).all()
    for site in sites:
        slots.end(ledger, site)
    return [site.key for site in sites]


def stop_clocks(database: Database) -> None:
    """After the stack was down, so that the time in between does not count toward --max-time."""
    with database.write() as session:
        session.exec(update(Crawl).where(col(Crawl.clock_at).is_not(None)).values(clock_at=None))

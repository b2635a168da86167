"""The database's side of a crawl's own workflow: which sites to run."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import update
from sqlmodel import col, select

from duracrawl.frontier import events, limits, turns
from duracrawl.frontier.interrupting import free_batches
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.politeness import lock_hosts
from duracrawl.frontier.progress import progress_of, review_crawl
from duracrawl.messages import DELETED, Plan, PlanInput, Progress
from duracrawl.states import ACTIVE_CRAWL_STATES, ENDED_CRAWL_STATES, CrawlState, SiteState
from duracrawl.store.database import Database
from duracrawl.store.locking import lock_crawl
from duracrawl.store.tables import (
    Batch,
    Crawl,
    Site,
)


def plan(database: Database, request: PlanInput, default_max_sites: int) -> Plan:
    with database.write() as session:
        crawl, running = lock_crawl(session, request.crawl_id), request.running
        if crawl is None:
            return Plan(progress=Progress(state=DELETED), wake=running, ended=True)
        ledger = Ledger(session, crawl, request.now)
        if crawl.state == CrawlState.PENDING and (seconds := (crawl.start_at or 0) - ledger.now) > 0:
            return Plan(progress=progress_of(crawl), wake_in=seconds)
        max_sites = ledger.settings.max_sites or default_max_sites
        with_turn = (Site.crawl_id == crawl.id, turns.HAS_TURN)
        strays = _take_back_turns(ledger, *with_turn, col(Site.key).not_in(running))
        is_at_limit = bool(limits.limit_reached(crawl, ledger.settings, ledger.now))
        if is_at_limit or crawl.state not in ACTIVE_CRAWL_STATES:
            free_all_batches(ledger, except_of=running)
        if is_at_limit and crawl.state in ACTIVE_CRAWL_STATES:
            turns.end_stopped_sites(ledger, running)
        review_crawl(ledger)
        events.publish(session, crawl)
        wake = list(session.exec(select(Site.key).where(*with_turn, Site.state == SiteState.PENDING)))
        start: list[str] = []
        wake_in = None
        if crawl.state in ACTIVE_CRAWL_STATES:
            start, wake_in = turns.choose(ledger, running, max(max_sites - len(running), 0))
            if len(running) + len(start) >= max_sites:
                wake += turns.asleep_in_a_wanted_slot(ledger)
        return Plan(
            progress=progress_of(crawl),
            start=start,
            wake=wake,
            dismiss=strays + running[max_sites:],
            wake_in=wake_in,
            ended=crawl.state in ENDED_CRAWL_STATES,
        )


def _take_back_turns(ledger: Ledger, *conditions: Any) -> list[str]:
    """From sites that the crawl's workflow does not know of. Theirs may have outlived one that was terminated."""
    sites = ledger.session.exec(select(Site).where(*conditions)).all()
    for site in sites:
        turns.end(ledger, site)
    return [site.key for site in sites]


def free_all_batches(ledger: Ledger, except_of: Sequence[str] = ()) -> None:
    """For the sites that no workflow is running."""
    stopped = (Site.crawl_id == ledger.crawl.id, col(Site.key).not_in(except_of))
    batches = ledger.session.exec(
        select(Batch.site_id, Batch.host).join(Site, col(Site.id) == Batch.site_id).where(*stopped)
    ).all()
    lock_hosts(ledger.session, (host for _, host in batches))
    for site_id in {site_id for site_id, _ in batches}:
        free_batches(ledger, ledger.site(site_id))


def stop_clocks(database: Database) -> None:
    """After the stack was down, so that the time in between does not count toward --max-time."""
    with database.write() as session:
        session.exec(update(Crawl).where(col(Crawl.clock_at).is_not(None)).values(clock_at=None))

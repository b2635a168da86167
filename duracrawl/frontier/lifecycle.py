"""The database's side of a crawl's own workflow: which sites to run, and cleaning up at the end."""

from collections.abc import Sequence

from sqlalchemy import delete
from sqlmodel import col, select

from duracrawl.frontier import limits
from duracrawl.frontier.control import free_batches
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.progress import progress_of, review_crawl
from duracrawl.messages import Plan, PlanInput, Progress
from duracrawl.states import ACTIVE_CRAWL_STATES, ENDED_CRAWL_STATES, SiteState
from duracrawl.store.database import Database
from duracrawl.store.rows import CHUNK, site_ids_of
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import (
    Batch,
    Calendar,
    Crawl,
    FailedAttempt,
    Page,
    QueueEntry,
    RobotsFile,
    SeedHost,
    Site,
    Url,
)

SITES_AT_ONCE = 50
WAKE_AHEAD_SECONDS = 10
DELETED = "deleted"


def plan(database: Database, request: PlanInput) -> Plan:
    with database.write() as session:
        crawl = session.get(Crawl, request.crawl_id)
        if crawl is None:
            return Plan(progress=Progress(state=DELETED), wake=request.running, ended=True)
        ledger = Ledger(session, crawl, request.now)
        review_crawl(ledger)
        keys = select(Site.key).where(Site.crawl_id == crawl.id).order_by(col(Site.id))
        wake = session.exec(keys.where(Site.state == SiteState.PENDING, col(Site.key).in_(request.running))).all()
        start: list[str] = []
        wake_in = None
        if crawl.state in ACTIVE_CRAWL_STATES:
            start, wake_in = _sites_to_start(ledger, request.running)
        else:
            free_all_batches(ledger, except_of=request.running)
        ended = crawl.state in ENDED_CRAWL_STATES
        return Plan(progress=progress_of(crawl), start=start, wake=list(wake), wake_in=wake_in, ended=ended)


def _sites_to_start(ledger: Ledger, running: list[str]) -> tuple[list[str], float | None]:
    """And the seconds until a site that gave up its slot to sleep needs one again."""
    slots = max(SITES_AT_ONCE - len(running), 0)
    stopped = select(Site).where(Site.crawl_id == ledger.crawl.id, col(Site.key).not_in(running))
    sleepers = stopped.where(Site.state == SiteState.RETRYING).order_by(col(Site.waiting_until)).limit(slots)
    time_left = limits.seconds_left(ledger.crawl, ledger.settings, ledger.now)
    due_in = {
        site.key: min((site.waiting_until or 0) - ledger.now, time_left) - WAKE_AHEAD_SECONDS
        for site in ledger.session.exec(sleepers)
    }
    start = [key for key, seconds in due_in.items() if seconds <= 1]
    others = stopped.where(col(Site.state).in_((SiteState.PENDING, SiteState.RUNNING))).order_by(col(Site.id))
    start += (site.key for site in ledger.session.exec(others.limit(slots - len(start))))
    return start, min((seconds for seconds in due_in.values() if seconds > 1), default=None)


def free_all_batches(ledger: Ledger, except_of: Sequence[str] = ()) -> None:
    """For the sites that no workflow is running."""
    busy = select(Batch.site_id).where(col(Batch.site_id).in_(site_ids_of(ledger.crawl.id))).distinct()
    for site_id in ledger.session.exec(busy).all():
        if (site := ledger.site(site_id)).key not in except_of:
            free_batches(ledger, site)


def close(database: Database, segments: SegmentStore, crawl_id: str) -> None:
    """Delete the segments that no page refers to: those of attempts that were cut short."""
    # Listed first. If the crawl is still over after that, nothing in the list can be a batch's that is yet to commit.
    keys = set(segments.keys(crawl_id))
    with database.read() as session:
        crawl = session.get(Crawl, crawl_id)
        if crawl is None or crawl.state not in ENDED_CRAWL_STATES:
            return
        in_use = select(Page.segment).where(Page.crawl_id == crawl_id)
        keys.difference_update(session.exec(in_use.distinct()))
    segments.delete(keys)
    with database.write() as session:
        if (crawl := session.get(Crawl, crawl_id)) and crawl.state in ENDED_CRAWL_STATES:
            crawl.closed = True


def stop_clocks(database: Database) -> None:
    """After the stack was down, so that the time in between does not count toward --max-time."""
    with database.write() as session:
        for crawl in session.exec(select(Crawl).where(col(Crawl.clock_at).is_not(None))):
            crawl.clock_at = None


def erase(database: Database, segments: SegmentStore, crawl_id: str) -> None:
    """Delete a crawl that has ended. The crawl's own row goes last, so that a delete cut short can be repeated."""
    segments.delete_folder(crawl_id)
    while True:
        with database.write() as session:  # In small steps, so that other crawls get their turn to write.
            execute = session.connection().execute
            if url_ids := session.exec(select(Url.id).where(Url.crawl_id == crawl_id).limit(CHUNK)).all():
                execute(delete(Page).where(col(Page.url_id).in_(url_ids)))
                execute(delete(FailedAttempt).where(col(FailedAttempt.url_id).in_(url_ids)))
                execute(delete(Url).where(col(Url.id).in_(url_ids)))
                continue
            for table in (QueueEntry, RobotsFile, Calendar, Batch):
                execute(delete(table).where(col(table.site_id).in_(site_ids_of(crawl_id))))
            execute(delete(SeedHost).where(col(SeedHost.crawl_id) == crawl_id))
            execute(delete(Site).where(col(Site.crawl_id) == crawl_id))
            execute(delete(Crawl).where(col(Crawl.id) == crawl_id))
            return

"""Cleaning up after a crawl, and deleting one.

A recrawl's unchanged pages refer to the segments of the crawl that fetched them, so a segment goes only with the last
crawl that needs it.
"""

from sqlalchemy import delete, true
from sqlmodel import Session, col, select

from duracrawl.frontier.queue import FrontierQueue
from duracrawl.hosts.forgetting import forget_idle_hosts
from duracrawl.model.states import ENDED_CRAWL_STATES
from duracrawl.store.database import Database
from duracrawl.store.row_locks import lock_crawl
from duracrawl.store.rows import CHUNK, in_chunks, segments_of, site_ids_of
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import (
    Batch,
    Calendar,
    Capture,
    Crawl,
    EventGroup,
    FailedAttempt,
    Page,
    QueueEntry,
    RobotsFile,
    SeedChunk,
    SeedHost,
    Site,
    SitemapFile,
    Url,
)

_IS_BORROWED = col(Page.is_unchanged) == true()
_EVENT_GROUPS_AT_ONCE = 100


def close(database: Database, segments: SegmentStore, queue: FrontierQueue | None, crawl_id: str) -> None:
    """Delete the outside queues, and the segments that no row refers to: those of attempts that were cut short."""
    # Listed first. If the crawl is still over after that, nothing in the list can be a batch's that is yet to commit.
    keys = set(segments.keys(crawl_id))
    with database.read() as session:
        crawl = session.get(Crawl, crawl_id)
        if crawl is None or crawl.state not in ENDED_CRAWL_STATES:
            return
        keys.difference_update(session.scalars(segments_of([crawl_id])))
        keys -= borrowed(session, keys)  # From a deleted crawl that had the same id.
    segments.delete(keys)
    _clear_outside_queues(database, queue, crawl_id)
    forget_idle_hosts(database)
    with database.write() as session:
        if (current := lock_crawl(session, crawl_id)) and current.finished_at == crawl.finished_at:
            current.closed = True


def erase(database: Database, segments: SegmentStore, queue: FrontierQueue | None, crawl_id: str) -> None:
    """Delete a crawl that has ended. The crawl's own row goes last, so that a delete cut short can be repeated."""
    _detach_recrawls(database, crawl_id)
    keys = set(segments.keys(crawl_id))
    with database.read() as session:
        taken_over = select(Page.segment).where(Page.crawl_id == crawl_id, _IS_BORROWED, Page.segment != "").distinct()
        keys |= _without_owner(session, set(session.exec(taken_over)))
        kept = borrowed(session, keys)
    segments.delete(keys - kept)
    for folder in {key.partition("/")[0] for key in keys} | {crawl_id}:
        segments.tidy(folder)
    _clear_outside_queues(database, queue, crawl_id)
    with database.search_index(crawl_id) as index:
        index.drop()
    while _erase_some_rows(database, crawl_id):
        pass


def _detach_recrawls(database: Database, crawl_id: str) -> None:
    """After this, no crawl takes over another of its pages."""
    with database.write() as session:
        if crawl := lock_crawl(session, crawl_id):
            crawl.is_being_deleted = True
        recrawls = session.exec(select(Crawl.id).where(Crawl.since == crawl_id)).all()
    for recrawl_id in recrawls:
        with database.write() as session:
            if recrawl := lock_crawl(session, recrawl_id):
                recrawl.since = None


def borrowed(session: Session, keys: set[str]) -> set[str]:
    """Those of the segments that a recrawl's unchanged pages lie in."""
    staying = select(Crawl.id).where(~col(Crawl.is_being_deleted))
    query = select(Page.segment).where(_IS_BORROWED, col(Page.crawl_id).in_(staying)).distinct()
    return {key for chunk in in_chunks(list(keys)) for key in session.exec(query.where(col(Page.segment).in_(chunk)))}


def _without_owner(session: Session, keys: set[str]) -> set[str]:
    """A key names the site that wrote it, and sites' ids are never used again."""
    site_of = {key: int(key.split("/")[1]) for key in keys}
    staying = select(Site.id).join(Crawl, col(Crawl.id) == Site.crawl_id).where(~col(Crawl.is_being_deleted))
    chunks = in_chunks(list(set(site_of.values())))
    owners = {site_id for chunk in chunks for site_id in session.exec(staying.where(col(Site.id).in_(chunk)))}
    return {key for key in keys if site_of[key] not in owners}


def _erase_some_rows(database: Database, crawl_id: str) -> bool:
    """In small steps, so that other crawls can write in between. Returns whether any are left."""
    with database.write() as session:
        lock_crawl(session, crawl_id)
        execute, of_sites = session.connection().execute, site_ids_of(crawl_id)
        if url_ids := session.exec(select(Url.id).where(col(Url.site_id).in_(of_sites)).limit(CHUNK)).all():
            for of_url in (Page, Capture, FailedAttempt):
                execute(delete(of_url).where(col(of_url.url_id).in_(url_ids)))
            execute(delete(Url).where(col(Url.id).in_(url_ids)))
            return True
        events_of_crawl = col(EventGroup.crawl_id) == crawl_id
        some = select(EventGroup.last_number).where(events_of_crawl).limit(_EVENT_GROUPS_AT_ONCE)
        if numbers := session.exec(some).all():
            execute(delete(EventGroup).where(events_of_crawl, col(EventGroup.last_number).in_(numbers)))
            return True
        for table in (QueueEntry, RobotsFile, SitemapFile, Calendar, Batch):
            execute(delete(table).where(col(table.site_id).in_(of_sites)))
        execute(delete(SeedHost).where(col(SeedHost.crawl_id) == crawl_id))
        execute(delete(SeedChunk).where(col(SeedChunk.crawl_id) == crawl_id))
        execute(delete(Site).where(col(Site.crawl_id) == crawl_id))
        execute(delete(Crawl).where(col(Crawl.id) == crawl_id))
        return False


def _clear_outside_queues(database: Database, queue: FrontierQueue | None, crawl_id: str) -> None:
    if queue:
        with database.read() as session:
            site_ids = session.exec(site_ids_of(crawl_id).where(Site.queue_mark != 0)).all()
        for site_id in site_ids:
            queue.clear(site_id)

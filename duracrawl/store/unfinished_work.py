"""The work that an installation has in hand."""

from sqlmodel import col, select

from duracrawl.model.states import CrawlState
from duracrawl.store.database import Database
from duracrawl.store.secret_key import is_locked
from duracrawl.store.tables import Batch, Crawl, Delivery, Schedule, Site


def crawls_to_revive(database: Database) -> list[Crawl]:
    """The crawls that need a workflow to get any further."""
    with database.read() as session:
        query = select(Crawl).where(~col(Crawl.closed), Crawl.state != CrawlState.PAUSED)
        return list(session.exec(query.order_by(col(Crawl.created_at))))


def crawls_being_reparsed(database: Database) -> list[str]:
    with database.read() as session:
        return list(session.exec(select(Crawl.id).where(Crawl.is_reparsing)))


def active_schedules(database: Database) -> list[str]:
    with database.read() as session:
        return list(session.exec(select(Schedule.name).where(~col(Schedule.is_paused)).order_by(col(Schedule.name))))


def has_work(database: Database) -> bool:
    """Whether anything needs Temporal and a worker, now or later."""
    with database.read() as session:
        sendable = select(Delivery.id).where(~is_locked(Delivery.secrets))
        has_deliveries = session.exec(sendable.limit(1)).first() is not None
    return has_deliveries or bool(
        crawls_to_revive(database) or crawls_being_reparsed(database) or active_schedules(database)
    )


def busy_sites(database: Database) -> list[tuple[str, str]]:
    """The crawl's id and the key of each site that has a batch in flight."""
    with database.read() as session:
        query = select(Site.crawl_id, Site.key).where(col(Site.id).in_(select(Batch.site_id)))
        return list(session.exec(query.order_by(col(Site.id))))

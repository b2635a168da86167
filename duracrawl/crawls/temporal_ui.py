"""The database's side of the Web UI: its starts and signals write the same rows as the command line does."""

import contextlib
import dataclasses
from collections.abc import Callable
from functools import partial

from sqlmodel import col, select

from duracrawl.crawls import control, creation
from duracrawl.crawls.seeding import parse_seeds
from duracrawl.frontier import limits, matches
from duracrawl.frontier.crawl_state import pause, progress_of_crawl, stop_for_fault
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.errors import CrawlIdTaken, InvalidInput
from duracrawl.model.messages import NO_SEEDS, Command, ControlInput, CrawlRef, CreateInput, FailureLine, Progress
from duracrawl.model.settings import CrawlSettings, is_hook_file
from duracrawl.model.states import CrawlState, SiteState, UrlKind, UrlState
from duracrawl.model.wording import printable
from duracrawl.store.database import Database
from duracrawl.store.rows import site_ids_of
from duracrawl.store.tables import Crawl, Url

_DEAD_LETTERS_LISTED = 25


def create(database: Database, start: CreateInput) -> CrawlRef:
    request = dict(start.request) if isinstance(start.request, dict) else {}
    seeds = request.pop("seeds", None)
    if not isinstance(seeds, list | str):
        raise InvalidInput(NO_SEEDS)
    settings = CrawlSettings().changed(request)
    if any(map(is_hook_file, settings.hook)):
        raise InvalidInput("Here a hook is given by its name, and not as a file.")
    create = partial(
        creation.create, seeds=parse_seeds(seeds), settings=settings, crawl_id=start.crawl_id, request_key=start.token
    )
    try:
        return CrawlRef(crawl_id=matches.write(database, create).id)
    except CrawlIdTaken as error:
        raise CrawlIdTaken(
            f"Crawl {start.crawl_id} already exists, and is left as it was; `crawl ui {start.crawl_id}` opens it. "
            "For a new crawl, choose another Workflow ID."
        ) from error


def apply_command(database: Database, request: ControlInput) -> None:
    """A signal has no reply, so a command that is refused just changes nothing."""
    commands: dict[Command, Callable[[Ledger], object]] = {
        "pause": lambda ledger: pause(ledger, request.reason),
        "resume": control.resume,
        "cancel": control.cancel,
        "retry": control.retry,
        "fault": lambda ledger: stop_for_fault(ledger, request.reason),
    }
    with contextlib.suppress(InvalidInput):
        control.change(database, request.crawl_id, commands[request.command])


def dead_letters(database: Database, crawl_id: str) -> Progress | None:
    """What to list for a crawl that ran to its end, if it left anything to retry."""
    with database.read() as session:
        crawl = session.get(Crawl, crawl_id)
        if crawl is None or crawl.state not in (CrawlState.COMPLETED, CrawlState.FAILED):
            return None
        failed = select(Url.url, Url.reason).where(
            col(Url.site_id).in_(site_ids_of(crawl_id)), Url.state == UrlState.FAILED, Url.kind == UrlKind.PAGE
        )
        lines = [
            FailureLine(url=printable(url, 300), reason=printable(reason, 200))
            for url, reason in session.exec(failed.limit(_DEAD_LETTERS_LISTED))
        ]
        failed_site = next(Ledger(session, crawl).sites(SiteState.FAILED), None)
        if not lines and failed_site is None:
            return None
        note = failed_site.reason if failed_site else ""
        if limit := limits.limit_reached(crawl, crawl.crawl_settings, 0):
            note = f"a retry needs a higher --{limit} first"
        return dataclasses.replace(progress_of_crawl(session, crawl), failures=lines, note=note)

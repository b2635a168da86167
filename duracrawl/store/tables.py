"""The database's tables. Times are seconds since 1970, UTC. Any change here needs a migration."""

import hashlib
from typing import TYPE_CHECKING, Any

from sqlalchemy import JSON, BigInteger, Double, Index, Integer, LargeBinary, String, TypeDecorator, text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

from duracrawl.model.settings import CrawlSettings, settings_from
from duracrawl.store.secret_columns import HasSecrets, SecretBytes, SecretJson

# How many pages are in each state, by cause: {"failed": {"HTTP 404": 2}}. See `tally.py` for other kinds.
Tally = dict[str, dict[str, int]]

_BIG_ID: Any = BigInteger().with_variant(Integer(), "sqlite")  # SQLite numbers rows only in an INTEGER column.
_JSON_OR_NULL: Any = JSON(none_as_null=True)
_NEVER_REUSE_IDS = {"sqlite_autoincrement": True}


_LONGEST_NAME = 300


def shortened(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:200]}-{hashlib.blake2b(name.encode(), digest_size=8).hexdigest()}"


class _Name(TypeDecorator[str]):
    """A host or an origin. No real one is long, but one from a link can be too long for PostgreSQL's indexes."""

    impl, cache_ok = String, True

    def process_bind_param(self, value: str | None, dialect: object) -> str | None:
        return value and shortened(value)


def _partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


class Table(SQLModel, registry=registry()):
    """Has a registry of its own, so that these tables do not mix with those of a program that uses SQLModel too."""

    model_config = SQLModel.model_config | {"defer_build": True}  # Rows are not validated; this slows every start.
    # SQLAlchemy's tracking is enough. Pydantic's too would triple the cost.
    __setattr__ = object.__setattr__  # type: ignore[assignment]


class _HasSettings:
    if TYPE_CHECKING:  # Or it would count as a column, and come first.
        settings: dict[str, Any]

    @property
    def crawl_settings(self) -> CrawlSettings:
        return settings_from(self.settings)


class Installation(Table, table=True):
    """One row. Its id tells this database's queues and segments from those of others."""

    __tablename__ = "installation"

    id: str = Field(primary_key=True)
    has_segment_store: bool = False
    run_by: str = ""  # For a database that several machines can reach: whose Temporal runs its crawls.


class Crawl(HasSecrets, Table, _HasSettings, table=True):
    __tablename__ = "crawls"
    __table_args__ = (Index("crawls_by_token", "token"),)

    id: str = Field(primary_key=True)
    state: str
    reason: str = ""  # Why it is paused, or why it failed.
    stopped_by: str = ""  # The limit that ended it.
    seeds: list[str] = Field(sa_type=JSON)  # The first few, for display. All of them are rows of `urls`.
    settings: dict[str, Any] = Field(sa_type=JSON)
    secrets: dict[str, Any] = Field(default_factory=dict, sa_type=SecretJson)  # Credentials, cookies, proxies.
    token: str = ""  # The key of the request that made it, by which a repeat is known.
    request_digest: str = ""  # Tells a repeat from another request with the same key.
    labels: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    webhook: dict[str, Any] = Field(default_factory=dict, sa_type=SecretJson)
    since: str | None = None  # The crawl that it builds on, until that is deleted.
    schedule: str | None = None
    start_at: float | None = Field(default=None, sa_type=Double)
    unchanged: int = Field(default=0, sa_type=BigInteger)
    last_event: int = Field(default=0, sa_type=BigInteger)
    announced: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)  # Its state and counts as of that event.
    notified_end: float | None = Field(default=None, sa_type=Double)  # The end that its webhook was last written for.
    notified_changes: str = ""  # A hash of those in that message.
    is_reparsing: bool = False
    reparse: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)  # How far the latest has got.
    is_being_deleted: bool = False
    tally: Tally = Field(default_factory=dict, sa_type=JSON)
    matches: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)  # How often its fields and items were found.
    notes: list[str] = Field(default_factory=list, sa_type=JSON)
    recent_failures: list[list[str]] = Field(default_factory=list, sa_type=JSON)
    created_at: float = Field(sa_type=Double)
    updated_at: float = Field(sa_type=Double)
    finished_at: float | None = Field(default=None, sa_type=Double)
    active_seconds: float = Field(default=0, sa_type=Double)  # Time spent crawling, up to `clock_at`.
    clock_at: float | None = Field(default=None, sa_type=Double)  # None while the clock stands still.
    reported_at: float = Field(default=0, sa_type=Double)  # When its workflow last heard its progress.
    workflow_run: str = ""  # The id of the run that last took it up, to which its link leads.
    closed: bool = False  # Its workflow has cleaned up after the end.
    lateness: float = Field(default=0, sa_type=Double)  # How long its batches have lately waited for a worker.
    recent_urls: float = Field(default=0, sa_type=Double)  # A fading count of those fetched,
    recent_at: float = Field(default=0, sa_type=Double)  # as of this many active seconds.


class Site(HasSecrets, Table, table=True):
    __tablename__ = "sites"
    __table_args__ = (
        Index("sites_by_key", "crawl_id", "key", unique=True),
        Index("sites_by_state", "crawl_id", "state", "place", "id"),
        _partial_index("sites_by_waiting", "crawl_id", "waiting_until", where="waiting_until IS NOT NULL"),
        _partial_index("sites_by_turn", "crawl_id", where="turn_started_at IS NOT NULL"),
        _NEVER_REUSE_IDS,
    )

    id: int = Field(default=None, primary_key=True)
    crawl_id: str
    key: str = Field(sa_type=_Name)
    state: str
    reason: str = ""  # What it waits for, or why it failed.
    waiting_until: float | None = Field(default=None, sa_type=Double)
    folders: list[str] = Field(default_factory=list, sa_type=JSON)  # Its scope.
    is_outside: bool = False  # It has no pages, only resources and links to check.
    tally: Tally = Field(default_factory=dict, sa_type=JSON)
    recent_failures: list[list[str]] = Field(default_factory=list, sa_type=JSON)
    epoch: str = ""
    ended_epochs: list[str] = Field(default_factory=list, sa_type=JSON)  # The latest few.
    sequence: int = 0
    reply: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    cookies: list[dict[str, Any]] = Field(default_factory=list, sa_type=SecretJson)
    login: dict[str, Any] = Field(default_factory=dict, sa_type=SecretJson)  # What came of the latest --login.
    seed_hosts: list[str] = Field(default_factory=list, sa_type=JSON)  # As the user wrote them. They may be private.
    sitemaps: int = 0
    batch_size: int = 0
    crawl_delay: float = Field(default=0, sa_type=Double)  # The longest that its robots.txt files ask for.
    has_new_settings: bool = False  # Its batches in flight were leased under older ones.
    has_answered: bool = False
    last_good_url: str = ""
    last_answer_at: float = Field(default=0, sa_type=Double)
    failure_streak: list[list[float]] = Field(default_factory=list, sa_type=JSON)  # Since then: [URL id, time].
    false_alarms: int = 0
    faults: int = 0  # Batches in a row that an error of our own has cost their results.
    probe_id: int | None = Field(default=None, sa_type=_BIG_ID)  # Set while the host may be down.
    not_found: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)  # How each host says so, as far as is known.
    place: float = Field(default=0, sa_type=Double)  # In the line for a turn: when its last one ended.
    turn_started_at: float | None = Field(default=None, sa_type=Double)
    announced: str = ""  # Its state in its last event.
    queue_mark: int = Field(default=0, sa_type=BigInteger)  # 0 unless its queue is outside the database.

    def end_probe(self) -> None:
        self.probe_id, self.failure_streak = None, []


class Url(Table, table=True):
    __tablename__ = "urls"
    __table_args__ = (
        # PostgreSQL takes a crawl that is newer than its statistics for an empty one. Given an index that starts with
        # the crawl, it would read all of the crawl's URLs to find one.
        Index("urls_by_fingerprint", "fingerprint", "crawl_id", unique=True),
        _partial_index("urls_by_crawl", "crawl_id", "id", where="kind = 'page'"),
        _partial_index("urls_of_resources", "crawl_id", "id", where="kind = 'resource'"),
        _partial_index("urls_of_checks", "crawl_id", "id", where="kind = 'check'"),
        Index("urls_by_state", "site_id", "state", "cause"),
        _partial_index("urls_by_retry", "site_id", "retry_at", where="retry_at IS NOT NULL"),
        _partial_index("urls_outside", "crawl_id", "outside", where="outside IS NOT NULL"),
        _NEVER_REUSE_IDS,
    )

    id: int = Field(default=None, primary_key=True, sa_type=_BIG_ID)
    crawl_id: str
    site_id: int
    fingerprint: bytes = Field(sa_type=LargeBinary)  # A URL itself can be too long for an index.
    url: str
    kind: str
    state: str
    cause: str = ""
    reason: str = ""
    rule: str = ""  # The rule that admitted or refused it.
    barrier: str = ""  # Why none of the links to it so far may be followed.
    # For a URL out of scope: the site whose scope might yet grow to hold it.
    outside: str | None = Field(default=None, sa_type=_Name)
    is_seed: bool = False  # A seed, or the target of a seed's redirect.
    depth: int = 0
    hops: int = 0
    found_on_id: int | None = Field(default=None, sa_type=_BIG_ID)
    attempts: int = 0
    was_looped: bool = False  # Its redirects have led back to it once.
    refunds: int = 0  # How often its attempts were given back because its host was down.
    crashes: int = 0  # How often a worker died or raised with it in hand. These are not attempts.
    retry_at: float | None = Field(default=None, sa_type=Double)
    started_at: float | None = Field(default=None, sa_type=Double)
    finished_at: float | None = Field(default=None, sa_type=Double)
    status: int | None = None
    content_type: str | None = None
    redirects_to: str | None = None
    request: dict[str, Any] | None = Field(default=None, sa_type=_JSON_OR_NULL)  # What a hook gave with the URL.
    logins: int = 0  # How often it has waited for a new login.


class FailedAttempt(Table, table=True):
    """An attempt that did not fail needs no row here: the URL's own row describes it."""

    __tablename__ = "failed_attempts"

    id: int = Field(default=None, primary_key=True, sa_type=_BIG_ID)
    url_id: int = Field(index=True, sa_type=_BIG_ID)
    started_at: float = Field(sa_type=Double)
    finished_at: float = Field(sa_type=Double)
    status: int | None = None
    reason: str


class Page(Table, table=True):
    __tablename__ = "pages"
    __table_args__ = (
        Index("pages_by_hash", "crawl_id", "hash", "is_alias", "url_id"),
        Index(
            "pages_by_borrowed_segment",
            "segment",
            "crawl_id",
            sqlite_where=text("is_unchanged = 1"),
            postgresql_where=text("is_unchanged"),
        ),
        Index(
            "pages_unmatched", "crawl_id", sqlite_where=text("is_unmatched = 1"), postgresql_where=text("is_unmatched")
        ),
    )

    url_id: int = Field(primary_key=True, sa_type=_BIG_ID, sa_column_kwargs={"autoincrement": False})
    crawl_id: str
    segment: str  # The WARC file that holds the response, or none; and the place of its gzip member in that file.
    segment_offset: int = Field(sa_type=BigInteger)
    segment_length: int
    rendered_offset: int | None = Field(default=None, sa_type=BigInteger)  # Of its rendered document, in the same file.
    rendered_length: int | None = None
    screenshot_offset: int | None = Field(default=None, sa_type=BigInteger)  # In the same file too.
    screenshot_length: int | None = None
    etag: str | None = None
    last_modified: str | None = None
    signature: str | None = None  # A hash of all that parsing depends on, for servers that send neither of those.
    is_unchanged: bool = False  # Taken over from an earlier crawl, in whose segment it lies.
    calendar_shape: str | None = None
    hash: str | None = None
    canonical: str | None = None
    is_alias: bool = False  # Its canonical URL is another one.
    noindex: bool = False
    nofollow: bool = False
    title: str | None = None
    language: str | None = None
    published: str | None = None
    description: str | None = None
    open_graph: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    json_ld: list[Any] = Field(default_factory=list, sa_type=JSON)
    fields: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    items: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    links: list[str] = Field(default_factory=list, sa_type=JSON)
    resources: list[str] = Field(default_factory=list, sa_type=JSON)  # With --check-links alone, its images.
    survey: bytes | None = Field(default=None, sa_type=LargeBinary)  # Of HTML. See `surveys.py`.
    follows: dict[str, Any] | None = Field(default=None, sa_type=_JSON_OR_NULL)  # If not simply its links.
    text: str | None = None
    text_version: int = 1
    anchors: dict[str, str] = Field(default_factory=dict, sa_type=JSON)  # Of the text's headings, by line, from 0.
    is_unmatched: bool = False  # --content found nothing in it.
    gist: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)  # Only of a page that may say "not found".


class Capture(Table, table=True):
    """A stored response that is no page: a resource, or with --resources a redirect."""

    __tablename__ = "captures"
    __table_args__ = (Index("captures_by_crawl", "crawl_id", "url_id"),)

    url_id: int = Field(primary_key=True, sa_type=_BIG_ID, sa_column_kwargs={"autoincrement": False})
    crawl_id: str
    segment: str
    segment_offset: int = Field(sa_type=BigInteger)
    segment_length: int
    resources: list[str] = Field(default_factory=list, sa_type=JSON)  # Those that it needs in turn.


class SitemapFile(Table, table=True):
    __tablename__ = "sitemap_files"

    site_id: int = Field(primary_key=True)
    url_id: int = Field(primary_key=True, sa_type=_BIG_ID)
    listed: bytes = Field(sa_type=LargeBinary)  # See `surveys.py`.


class RobotsFile(Table, table=True):
    __tablename__ = "robots_files"

    site_id: int = Field(primary_key=True)
    origin: str = Field(primary_key=True, sa_type=_Name)
    text: str
    delay: float = Field(sa_type=Double)
    fetched_at: float = Field(sa_type=Double)


class SeedHost(Table, table=True):
    """A host that the user named in a seed, without `www.`."""

    __tablename__ = "seed_hosts"

    crawl_id: str = Field(primary_key=True)
    host: str = Field(primary_key=True, sa_type=_Name)
    origins: list[str] = Field(default_factory=list, sa_type=JSON)
    is_public: bool = False  # It has shown a public address, so it may never be at a private one.


class Calendar(Table, table=True):
    """Pages that link to each other and whose URLs differ in a date."""

    __tablename__ = "calendars"

    site_id: int = Field(primary_key=True)
    template: str = Field(primary_key=True)
    shapes: list[str] = Field(default_factory=list, sa_type=JSON)
    barren: int = 0  # The latest pages in a row that had one of those shapes.


class QueueEntry(Table, table=True):
    __tablename__ = "queue"
    __table_args__ = (
        _partial_index("queue_by_host", "site_id", "host", "rank", "url_id", where="host != ''"),
        {"sqlite_with_rowid": False},
    )

    site_id: int = Field(primary_key=True)
    rank: int = Field(primary_key=True, sa_type=BigInteger)
    url_id: int = Field(primary_key=True, sa_type=_BIG_ID)
    host: str = Field(default="", sa_type=_Name)  # Only in a site that is a domain, whose hosts each have their pace.


class SeedChunk(Table, table=True):
    """Seeds of a long list that have yet to become rows of `urls`."""

    __tablename__ = "seed_chunks"

    id: int = Field(default=None, primary_key=True)
    crawl_id: str = Field(index=True)
    urls: list[str] = Field(sa_type=JSON)


class Batch(HasSecrets, Table, table=True):
    """URLs in flight, and the lease on their host until their fetch ends."""

    __tablename__ = "batches"
    __table_args__ = (_NEVER_REUSE_IDS,)

    id: int = Field(default=None, primary_key=True, sa_type=_BIG_ID)
    site_id: int = Field(index=True)
    host: str = Field(index=True, sa_type=_Name)
    url_ids: list[int] = Field(sa_type=JSON)
    manifest: str
    manifest_content: bytes | None = Field(default=None, sa_type=SecretBytes)  # Written out after the commit.
    alone: bool = False  # Suspected of crashing workers, so no other batch of its site runs beside it.
    has_old_credentials: bool = False  # The user has given new ones since it was leased.
    connections: int  # 0 once the lease is given back.
    delay: float = Field(sa_type=Double)
    concurrency: int  # The limit under which it was leased.
    window_end: float = Field(sa_type=Double)
    expires_at: float = Field(sa_type=Double)  # By then even its last request has ended.


class Host(Table, table=True):
    """Politeness that all crawls share."""

    __tablename__ = "hosts"

    key: str = Field(primary_key=True, sa_type=_Name)
    last_request_at: float = Field(default=0, sa_type=Double)
    strain_delay: float = Field(default=0, sa_type=Double)
    usual_wait: float = Field(default=0, sa_type=Double)  # For an answer's headers.
    slow_until: float = Field(default=0, sa_type=Double)  # From Retry-After.
    fenced_until: float = Field(default=0, sa_type=Double)  # A worker that went silent may be fetching until then.
    waiting: list[list[float]] = Field(default_factory=list, sa_type=JSON)  # In line: [site id, place kept until].


class EventGroup(Table, table=True):
    """The events of one transaction. A row for each would double the cost of a page."""

    __tablename__ = "events"

    crawl_id: str = Field(primary_key=True)
    last_number: int = Field(primary_key=True, sa_type=BigInteger)
    at: float = Field(sa_type=Double)
    pages: int = Field(sa_type=BigInteger)  # Stored by then.
    events: list[Any] = Field(sa_type=JSON)  # Each is [type, data].


class Schedule(HasSecrets, Table, _HasSettings, table=True):
    __tablename__ = "schedules"

    name: str = Field(primary_key=True)
    # Temporal owns these, and `crawls/schedule_copies.py` copies them.
    every: float | None = Field(default=None, sa_type=Double)
    cron: str | None = None
    time_zone: str
    spec: dict[str, Any] | None = Field(default=None, sa_type=_JSON_OR_NULL)  # The timing in Temporal's own form.
    is_paused: bool = False
    note: str = ""
    is_deleted_there: bool = False
    skipped_there: int = 0  # Temporal's count, as far as it has been added to `skipped`.
    kept_in: str = ""  # Which Temporal, by the id of its namespace.
    # The rest is the database's own.
    pause_is_due: bool = False  # A command has paused it, and Temporal has yet to hear of that.
    paused_at: float = Field(default=0, sa_type=Double)  # When it heard.
    keep: int | None = None
    skipped: int = 0
    created_at: float = Field(sa_type=Double)
    labels: dict[str, str] = Field(sa_type=JSON)
    settings: dict[str, Any] = Field(sa_type=JSON)
    secrets: dict[str, Any] = Field(sa_type=SecretJson)
    webhook: dict[str, Any] = Field(sa_type=SecretJson)
    seeds: list[str] = Field(sa_type=JSON)


class Delivery(HasSecrets, Table, table=True):
    """A webhook message that has yet to arrive."""

    __tablename__ = "deliveries"

    id: str = Field(primary_key=True)
    crawl_id: str
    type: str
    webhook: dict[str, Any] = Field(sa_type=SecretJson)
    secrets: dict[str, Any] = Field(sa_type=SecretJson)
    body: str
    error: str = ""  # Of its last attempt.

    @staticmethod
    def name_of(message_type: str) -> str:
        return f"webhook {message_type}" if message_type.startswith("crawl.") else message_type

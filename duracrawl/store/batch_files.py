"""The two JSON segments of a batch: its manifest and its results. A new field needs a default."""

import io
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from duracrawl.model.cookies import Cookie
from duracrawl.model.errors import SegmentMissing
from duracrawl.model.identity import Identity
from duracrawl.model.parsing import ParseChoices, ParsedPage, Refused, RenderTrouble, Sitemap, parse_choices
from duracrawl.model.responses import FetchError
from duracrawl.model.settings import DEFAULT_MAX_SIZE, CrawlSettings, ScopeKind
from duracrawl.model.states import UrlKind
from duracrawl.model.wording import printable
from duracrawl.store.segments import SegmentStore

# Each step takes no further URL once what it has made of a batch is this large. The rest go back to the frontier.
BATCH_BYTES = 64 * 1024 * 1024
LOGIN_REQUESTS = 20  # The most that one login may make.


@dataclass(frozen=True, kw_only=True)
class EarlierPage:
    """What tells whether a page is still the one that an earlier crawl stored."""

    etag: str | None = None
    last_modified: str | None = None
    signature: str | None = None


@dataclass(frozen=True, kw_only=True)
class ManifestEntry:
    url_id: int
    url: str
    kind: UrlKind = UrlKind.PAGE
    may_be_sitemap: bool = False
    is_retry: bool = False
    is_seed: bool = False
    was_sent_here: bool = False  # By a redirect.
    earlier: EarlierPage | None = None
    request: dict[str, Any] | None = None  # What a hook gave with the URL.


@dataclass(frozen=True, kw_only=True, repr=False)
class Login:
    fields: dict[str, str]
    site: str
    scope: ScopeKind


@dataclass(frozen=True, kw_only=True)
class Manifest(ParseChoices):
    """All that a fetch needs to know. Private, so it travels as a segment and not through Temporal."""

    entries: list[ManifestEntry]
    identity: Identity
    window_start: float
    window_end: float
    delay: float = 0
    connections: int = 1
    timeout: float = 30
    max_size: int = DEFAULT_MAX_SIZE
    failure_streak_limit: int = 5
    no_guard: list[str] = field(default_factory=list)
    max_loads: int = 100
    login: Login | None = None  # Only in the batch that logs in.


def manifest_choices(settings: CrawlSettings) -> dict[str, Any]:
    """The settings of a crawl that a manifest has."""
    limits = {name: getattr(settings, name) for name in ("timeout", "max_size", "max_loads")}
    return parse_choices(settings) | limits | {"no_guard": [*settings.no_guard]}


@dataclass(frozen=True, kw_only=True)
class Failure:
    cause: str
    reason: str
    transient: bool

    @classmethod
    def of(cls, problem: FetchError | Refused) -> "Failure":
        return cls(cause=problem.cause, reason=printable(problem.reason, 300), transient=problem.transient)


@dataclass(frozen=True, kw_only=True)
class StoredResponse:
    """Where a response lies in its batch's WARC file."""

    offset: int
    length: int
    is_html: bool
    size: int = 0  # Of its body.
    is_document: bool = False
    may_be_sitemap: bool = False
    is_for_hooks: bool = False
    is_resource: bool = False
    may_need_resources: bool = False  # A frame, a style sheet or a script.
    directives: list[str] = field(default_factory=list)  # From X-Robots-Tag.
    canonical: str | None = None  # From Link.
    body_hash: str | None = None
    signature: str | None = None
    etag: str | None = None
    last_modified: str | None = None

    @property
    def needs_parsing(self) -> bool:
        return self.is_html or self.is_document or self.may_be_sitemap or self.is_for_hooks or self.may_need_resources


@dataclass(frozen=True, kw_only=True)
class BrowserAnswer:
    """What a rendered page's own request got, and where that lies in the batch's WARC file."""

    url: str
    request: dict[str, Any] | None
    at: float
    status: int
    content_type: str
    location: str | None
    offset: int
    length: int
    resources: list[str]


@dataclass(kw_only=True)
class UrlResult:
    url_id: int
    url: str
    started_at: float
    finished_at: float
    status: int | None = None
    content_type: str | None = None
    failure: Failure | None = None
    retry_after: float = 0
    location: str | None = None
    robots_text: str | None = None
    stored: StoredResponse | None = None
    unchanged: EarlierPage | None = None  # With the validators to send next time.
    needs_rendering: bool = False
    rendered: tuple[int, int] | None = None  # The offset and length of its document in the same WARC file.
    screenshot: tuple[int, int] | None = None  # Likewise.
    render_trouble: RenderTrouble | None = None
    render_problem: str = ""  # Why it may not have loaded to its end.
    has_clicked: bool = False
    left_for: str | None = None  # Where its script sent the page itself.
    navigations: list[str] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)  # With --resources: the URLs that the browser wanted for it,
    answers: list[BrowserAnswer] = field(default_factory=list)  # and those that are kept of what it got.
    page: ParsedPage | None = None
    sitemap: Sitemap | None = None
    context: dict[str, Any] = field(default_factory=dict)  # For hooks.
    is_kept: bool = False  # A hook has said that it is a page.
    has_chosen_links: bool = False  # Of a robots.txt: a hook chooses the links, so sitemaps are not wanted.
    login_headers: dict[str, str] = field(default_factory=dict)
    login_message: str = ""  # What the site said to a login that it seemed to take.


@dataclass(frozen=True, kw_only=True)
class Results(ParseChoices):
    """Written by fetch, and again by parse with the pages added. URLs that are absent were not requested."""

    urls: list[UrlResult] = field(default_factory=list)
    warc: str | None = None
    robots_token: str = ""  # The name that robots rules are looked up under.
    # The changes. Those of the fetch are recorded as soon as it ends, and the browser's when the batch is committed.
    fetched_cookies: list[Cookie] = field(default_factory=list)
    cookies: list[Cookie] = field(default_factory=list)
    size: int = 0  # The most bytes that any step has made of it.
    seed_is_public: bool = False
    unknown_hooks: list[str] = field(default_factory=list)  # To the worker that fetched it.
    is_reparse: bool = False
    replaces: list[str] = field(default_factory=list)  # The segments of earlier steps.


BatchFile = TypeVar("BatchFile", Manifest, Results)


def encode_batch_file(content: Manifest | Results) -> bytes:
    return bytes(_adapter(type(content)).dump_json(content))


def write_batch_file(segments: SegmentStore, key: str, content: Results) -> str:
    segments.write(key, io.BytesIO(encode_batch_file(content)))
    return key


def read_batch_file(segments: SegmentStore, key: str, kind: type[BatchFile]) -> BatchFile:
    try:
        content: BatchFile = _adapter(kind).validate_json(segments.read(key))
    except ValidationError as error:
        # Not chained: the error would quote the manifest, which is private.
        raise SegmentMissing(f"The segment {key} is damaged ({error.error_count()} errors).") from None
    return content


_adapter: Any = cache(TypeAdapter)

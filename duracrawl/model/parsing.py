"""What goes into and comes out of a parser process. Light to import, unlike the parser."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from duracrawl.model.settings import CrawlSettings, RenderMode, TextFormat

# Raise it with any change that gives an unchanged page another text. Texts are only compared within one version.
TEXT_VERSION = 3

STUB_CHARACTERS = 600  # A page with a refresh and no more to say than this is only the way to its target.

# The protocol allows 50,000 URLs and 50 MB, and real sitemaps overshoot.
MAX_SITEMAP_BYTES = 64 * 1024 * 1024
MAX_SITEMAP_URLS = 200_000

# The links that the user chose to follow, each with the details of its request, which may be none. None is all links.
Follows = dict[str, dict[str, Any]] | None

# plain: a login form and little else. weak: a real page may look like that too.
LoginSign = Literal["", "weak", "plain"]


@dataclass(frozen=True)
class RenderTrouble:
    """A request or a script of a rendered page went wrong. That fails the page only if it has stayed empty."""

    cause: str
    reason: str
    transient: bool
    is_own: bool = False  # The request was to the page's own site, and may work next time.


@dataclass(frozen=True, kw_only=True)
class ParseChoices:
    """The settings of a crawl that parsing needs."""

    text_format: TextFormat = "markdown"
    content: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    with_links: bool = True
    with_images: bool = True
    with_language: bool = True  # Of a page that declares none. Its model takes most of a second to load.
    fields: list[str] = field(default_factory=list)
    item: str | None = None
    follow: list[str] = field(default_factory=list)
    has_login: bool = False
    logged_in: str | None = None
    hooks: list[str] = field(default_factory=list)
    render: RenderMode = "never"
    wait: float = 0
    wait_for: str | None = None
    scroll: bool = False
    click: list[str] = field(default_factory=list)
    screenshot: bool = False
    resources: bool = False
    check_links: bool = False

    @property
    def choices(self) -> dict[str, Any]:
        """For handing them on."""
        return {name: getattr(self, name) for name in ParseChoices.__dataclass_fields__}


def parse_choices(settings: CrawlSettings) -> dict[str, Any]:
    return ParseChoices(
        text_format=settings.extract,
        content=[*settings.content],
        remove=[*settings.remove],
        with_links=settings.links,
        with_images=settings.images,
        fields=[*settings.field],
        item=settings.item,
        follow=[*settings.follow],
        has_login=bool(settings.login),
        logged_in=settings.logged_in,
        hooks=[*settings.hook],
        render=settings.render,
        wait=settings.wait or 0,
        wait_for=settings.wait_for,
        scroll=settings.scroll,
        click=[*settings.click],
        screenshot=settings.screenshot,
        resources=settings.resources,
        check_links=settings.check_links,
    ).choices


class StoredAt(NamedTuple):
    """A WARC file on this machine, with the offset and length of a page's records in it."""

    path: str
    response: tuple[int, int]
    rendered: tuple[int, int] | None = None


@dataclass(frozen=True, kw_only=True)
class ParseJob(ParseChoices):
    url: str
    body: bytes = b""
    stored_at: StoredAt | None = None  # If so, the body and the headers are still to be read from there.
    content_type: str | None = None
    content_language: str | None = None
    refresh: str | None = None  # The Refresh header.
    robots_name: str = ""
    is_html: bool = True
    is_document: bool = False
    may_need_resources: bool = False
    media_type: str = ""
    may_be_sitemap: bool = False
    render_trouble: RenderTrouble | None = None
    unrendered: bytes = b""  # With trouble: the response that the browser began from.
    is_rendered: bool = False
    # For hooks.
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)
    unknown_to_fetch: list[str] = field(default_factory=list)  # The hooks that the worker which fetched it lacked.

    @property
    def has_routes(self) -> bool:
        """Only a browser can tell `#/a` from `#/b`."""
        return self.is_rendered or self.render != "never"


@dataclass(frozen=True, kw_only=True)
class Gist:
    """Of a page that may be none. Its words are in lower case."""

    heading: str  # Its title and its first heading.
    text: str  # The start of what it says, without links and the site's frame,
    length: int  # and how long all of that is.
    not_found: str = ""  # The words that may mean so.
    is_plainly_not_found: bool = False  # They hardly mean anything else, and it begins with them.
    login: LoginSign = ""
    is_shell: bool = False


@dataclass(frozen=True, kw_only=True)
class ParsedPage:
    title: str | None = None
    text: str | None = None
    text_version: int = 1
    text_hash: str | None = None  # If that is not simply the hash of `text`.
    anchors: dict[str, str] = field(default_factory=dict)  # Of the headings in Markdown, by their line, from 0.
    is_unmatched: bool = False  # --content found nothing.
    language: str | None = None
    published: str | None = None
    links: list[str] = field(default_factory=list)
    resources: list[str] = field(default_factory=list)  # With --check-links alone, its images.
    survey: str = ""  # See `store/surveys.py`.
    refreshes_to: str | None = None
    is_more_than_a_stub: bool = False  # Of a page with a refresh, whatever the text flags leave of it.
    canonical: str | None = None
    directives: list[str] = field(default_factory=list)  # Of `noindex` and `nofollow`.
    calendar_shape: str | None = None  # For a page that may be a calendar's: a hash of its words, dates left out.
    description: str | None = None
    open_graph: dict[str, str] = field(default_factory=dict)
    json_ld: list[Any] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    items: list[dict[str, Any]] = field(default_factory=list)
    follows: Follows = None
    is_logged_in: bool | None = None  # By --logged-in.
    hook_error: str = ""  # On what may be a login page. The URL fails with it if it is none.
    gist: Gist | None = None
    problem: str = ""  # Why its text may be missing or cut short.

    @property
    def hash(self) -> str | None:
        return self.text_hash or (hashlib.sha256(self.text.encode()).hexdigest() if self.text else None)

    @property
    def size(self) -> int:
        """In characters, roughly."""
        data = self.json_ld, self.fields, self.items, self.follows
        return len(self.text or "") + sum(map(len, self.links + self.resources)) + len(self.survey) + len(repr(data))


@dataclass(frozen=True, kw_only=True)
class Sitemap:
    pages: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    problem: str = ""


@dataclass(frozen=True)
class Refused:
    cause: str
    reason: str
    transient: bool = False


@dataclass(frozen=True)
class NeedsBrowser:
    pass


@dataclass(frozen=True)
class CannotParse:
    """Through a fault of the worker's, not of the page."""

    reason: str


@dataclass(frozen=True)
class Unreadable:
    """Its record is damaged or gone."""

    reason: str


Parsed = ParsedPage | Sitemap | Refused | NeedsBrowser | CannotParse | Unreadable

"""The flags that set up a crawl. `CrawlSettings` checks their values, for Python callers and the Web UI alike."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., Any])


def _option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


MaxPages = Annotated[str | None, _option("N", "Store at most this many pages.")]
MaxDepth = Annotated[str | None, _option("N", "Follow at most this many links from a seed.")]
MaxTime = Annotated[str | None, _option("T", "Stop after this much crawling, such as 90s or 2h.")]
Scope = Annotated[str | None, _option("KIND", "prefix (the seed's folder; default), host, domain or page.")]
Include = Annotated[list[str] | None, _option("RE", "Follow only URLs that match. Repeatable.")]
Exclude = Annotated[list[str] | None, _option("RE", "Skip URLs that match. Repeatable.")]
Priority = Annotated[list[str] | None, _option("RE=N", "Fetch matching URLs earlier (N > 0) or later. Repeatable.")]
Delay = Annotated[str | None, _option("SECONDS", "Between requests to a host. Default: 1, or 0 on loopback.")]
Concurrency = Annotated[str | None, _option("N", "Connections per host. Default: 2, or 8 on loopback.")]
MaxSites = Annotated[str | None, _option("N", "Sites at once. Default: 50, or 200 with a Temporal of your own.")]
Timeout = Annotated[str | None, _option("SECONDS", "For one whole request. Default: 30.")]
RetryDelays = Annotated[str | None, _option("LIST", "Waits before each retry. Default: 1s,5s,1m,5m,15m,1h.")]
MaxAttempts = Annotated[str | None, _option("N", "Attempts per URL. Default: one more than the retry delays.")]
RetryStatus = Annotated[list[str] | None, _option("LIST", "Retry these statuses too, such as 403,404.")]
MaxUrls = Annotated[str | None, _option("N", "The most URLs in one site's frontier. Default: 10,000,000.")]
NoGuard = Annotated[list[str] | None, _option("NAME", "Switch off session-ids, tracking, growing, calendars or all.")]
UserAgent = Annotated[
    str | None, _option("TEXT", "Its first name is the one that robots.txt rules are looked up under.")
]
IgnoreRobots = Annotated[
    bool, typer.Option("--ignore-robots", help="Ignore robots.txt and nofollow, on a site of your own.")
]
NoSitemaps = Annotated[bool, typer.Option("--no-sitemaps", help="Read only sitemaps that are given as seeds.")]
Header = Annotated[list[str] | None, _option("'NAME: VALUE'", "Sent to the seeds' own sites only. Repeatable.")]
Cookie = Annotated[list[str] | None, _option("NAME=VALUE", "Sent to the seeds' own sites only. Repeatable.")]
CookiesFile = Annotated[str | None, _option("FILE", "A cookies.txt file, or a browser's JSON export.")]
Auth = Annotated[str | None, _option("USER:PASSWORD", "Basic authentication for the seeds' own sites.")]
Proxy = Annotated[str | None, _option("URL", "Default: HTTP_PROXY and HTTPS_PROXY.")]
CaBundle = Annotated[str | None, _option("FILE", "More certificate authorities to trust, as PEM.")]
Insecure = Annotated[bool, typer.Option("--insecure", help="Do not check certificates.")]
SeedsFile = Annotated[str | None, _option("FILE", "A text or CSV list of seeds; - is standard input.")]
Config = Annotated[str | None, _option("FILE", "A TOML file of these flags. The command line overrides it.")]
Extract = Annotated[str | None, _option("FORMAT", "Main text as markdown (default), text or none.")]
Field = Annotated[
    list[str] | None, _option("NAME=CSS", "Also NAME=CSS@attribute, and NAME[]=CSS for a list. Repeatable.")
]
Hook = Annotated[list[str] | None, _option("NAME", "A function of yours that returns fields. Repeatable.")]
Render = Annotated[str | None, _option("WHEN", "Use Chromium: never (default), auto (for empty shells) or always.")]
WaitFor = Annotated[str | None, _option("CSS", "When rendering, wait until this is on the page.")]
NoKeepRaw = Annotated[bool, typer.Option("--no-keep-raw", help="Discard responses once they are parsed.")]
Label = Annotated[list[str] | None, _option("NAME=VALUE", "Such as customer=acme. Repeatable.")]
LabelFilter = Annotated[list[str] | None, _option("NAME=VALUE", "Only those with this label. Repeatable.")]
Webhook = Annotated[str | None, _option("URL", "Post here when the crawl ends, and when it finds changes.")]
WebhookSecret = Annotated[str | None, _option("TEXT", "To sign with. Default: DURACRAWL_WEBHOOK_SECRET.")]
WebhookOn = Annotated[str | None, _option("LIST", "Some of completed,failed,changed. Default: all.")]
Seeds = Annotated[
    list[str] | None, typer.Argument(metavar="SEED", help="A host, a URL or a sitemap.", show_default=False)
]

Output = Annotated[
    str | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Export to a .jsonl, .csv, .parquet or .warc.gz, or a folder/."
    ),
]
OneSite = Annotated[str | None, _option("HOST", "Only this site of the crawl.")]
Detach = Annotated[bool, typer.Option("--detach", help="Return at once, and print the crawl's id.")]
UntilDone = Annotated[bool, typer.Option("--until-done", help="Wait even for retries that are far away.")]
Fixed = Annotated[str | None, typer.Option(hidden=True)]  # Taken only to be refused with the reason.


def _crawl_flags(
    *,
    seeds_file: SeedsFile = None,
    config: Config = None,
    max_pages: MaxPages = None,
    max_depth: MaxDepth = None,
    max_time: MaxTime = None,
    scope: Scope = None,
    include: Include = None,
    exclude: Exclude = None,
    priority: Priority = None,
    delay: Delay = None,
    concurrency: Concurrency = None,
    max_sites: MaxSites = None,
    timeout: Timeout = None,
    retry_delays: RetryDelays = None,
    max_attempts: MaxAttempts = None,
    retry_status: RetryStatus = None,
    extract: Extract = None,
    field: Field = None,
    hook: Hook = None,
    render: Render = None,
    wait_for: WaitFor = None,
    no_keep_raw: NoKeepRaw = False,
    max_urls: MaxUrls = None,
    no_guard: NoGuard = None,
    no_sitemaps: NoSitemaps = False,
    ignore_robots: IgnoreRobots = False,
    user_agent: UserAgent = None,
    header: Header = None,
    cookie: Cookie = None,
    cookies_file: CookiesFile = None,
    auth: Auth = None,
    proxy: Proxy = None,
    ca_bundle: CaBundle = None,
    insecure: Insecure = False,
    label: Label = None,
    webhook: Webhook = None,
    webhook_secret: WebhookSecret = None,
    webhook_on: WebhookOn = None,
) -> None:
    """What `start` and `schedule add` both take."""


def with_crawl_flags(command: Command) -> Command:
    """Typer reads a command's flags from its signature. These take the place of its `**flags`."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    shared = inspect.signature(_crawl_flags).parameters.values()
    command.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
    return command


def given(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value not in (None, False, (), [])}

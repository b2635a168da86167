"""The flags that set up a crawl. `CrawlSettings` checks their values, for Python callers and the Web UI alike."""

from pathlib import Path
from typing import Annotated, Any

import typer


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
Timeout = Annotated[str | None, _option("SECONDS", "For one whole request. Default: 30.")]
RetryDelays = Annotated[str | None, _option("LIST", "Waits before each retry. Default: 1s,5s,1m,5m,15m,1h.")]
MaxAttempts = Annotated[str | None, _option("N", "Attempts per URL. Default: one more than the retry delays.")]
RetryStatus = Annotated[list[str] | None, _option("LIST", "Retry these statuses too, such as 403,404.")]
Extract = Annotated[str | None, _option("FORMAT", "Main text as markdown (default), text or none.")]

Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", readable=False, help="Export the pages to this .jsonl or .csv file."
    ),
]
Detach = Annotated[bool, typer.Option("--detach", help="Return at once, and print the crawl's id.")]
UntilDone = Annotated[bool, typer.Option("--until-done", help="Wait even for retries that are far away.")]
Fixed = Annotated[str | None, typer.Option(hidden=True)]  # Taken only to be refused with the reason.

"""What `crawl status` does."""

from duracrawl.cli import texts
from duracrawl.cli.console import say, show, show_json
from duracrawl.cli.quick_client import QuickClient


async def show_status(crawl_id: str | None = None, site: str | None = None, *, as_json: bool) -> None:
    if site is not None:
        one = await QuickClient(say).site(crawl_id, site)
        show_json(one) if as_json else show(*texts.site_report(one))
        return
    current = await QuickClient(say).status(crawl_id)
    show_json(current) if as_json else show(*texts.status_report(current))

"""When nothing moves any more: what the user still has to do, and then what the crawl must have found."""

from duracrawl.crawls import control
from tests.simulation.machine import Clock
from tests.simulation.promises import ACTIVE, require


def take_up_again(world):
    """Returns whether a crawl needed its user. Only what no crawler could mend by itself is retried."""
    for crawl_id in world.crawls:
        crawl = world.promises.crawl_row(crawl_id)
        require(crawl.state not in ACTIVE, "a crawl always ends", crawl_id, "has nothing left that could wake it")
        if crawl.state in ("paused", "cancelled"):
            world.command(crawl_id, control.resume)
            return True
    rows = world.promises.urls.values()
    mishap = (world.servers.down_until, [row.id for row in rows if row.cause == "poison page"])
    if any(mishap) and mishap != world.retried_after:
        Clock.now, world.retried_after = max(Clock.now, world.servers.down_until), mishap
        for crawl_id in world.crawls:
            world.command(crawl_id, control.retry)
        return True
    return False


def check_the_end(world):
    require(not world.promises.tables["batches"], "no batch outlives its crawl", world.promises.tables["batches"])
    require(not world.sites, "no site's workflow outlives its crawl", *map(str, world.sites))
    for crawl_id in world.crawls:
        _check_pages(world, world.promises.crawl_row(crawl_id))


def _check_pages(world, crawl):
    promises = world.promises
    settings, rows = promises.wishes[crawl.id].settings, promises.pages_of(crawl.id)
    depths = promises.model(crawl.id).depths()
    expected = {url: depth for url, depth in depths.items() if world.web.at(url).status == 200}
    stored = {row.url: row.depth for row in rows if row.state == "completed"}
    is_out_of_time = settings.get("max_time") and crawl.active_seconds >= settings["max_time"]
    require(crawl.closed, "a crawl is cleaned up after", crawl.id)
    require(crawl.state == ("completed" if stored else "failed"), "only a crawl without pages fails", crawl.state)
    if is_out_of_time or len(stored) == settings.get("max_pages"):
        # The shortest way to a page may lead through one that was not fetched.
        is_part = all(url in expected and depth >= expected[url] for url, depth in stored.items())
        require(is_part, "pages and depths are the model's", crawl.id, stored, expected)
        return
    require(stored == expected, "pages and depths are the model's", crawl.id, stored, expected)
    open_rows = [row for row in rows if row.state in ("pending", "retrying") and row.cause != "max-depth"]
    require(not open_rows, "every URL reaches an outcome", open_rows)
    broken = {url for url in depths if world.web.at(url).status >= 400}
    failed = {row.url for row in rows if row.state == "failed"}
    require(broken <= failed, "a broken URL is a dead letter", broken - failed)

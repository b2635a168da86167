"""Of a receiver's answer, only the status and the headers count."""

import contextlib

import pytest

from duracrawl.crawls.webhooks import sending
from duracrawl.crawls.webhooks.deliveries import waiting
from duracrawl.model.environment import Config
from duracrawl.store.opening import open_database
from duracrawl.store.tables import Delivery
from tests.support.serving import SECRET
from tests.support.site import Raw, Reply
from tests.unit.test_untidy_http import OK, kept_open


@pytest.fixture
def database(tmp_path, site):
    with contextlib.closing(open_database(Config(home=tmp_path))) as opened:
        with opened.write() as session:
            webhook, secrets = {"url": site.url(), "secret": SECRET}, {"allow_private": True}
            session.add(
                Delivery(id="m", crawl_id="c", type="crawl.failed", webhook=webhook, secrets=secrets, body="{}")
            )
        yield opened


@pytest.mark.parametrize("body", ["bad gzip", "cut", "huge", "stalled"])
async def test_a_200_is_a_delivery_whatever_its_body(database, site, body):
    replies = {
        "bad gzip": Reply("thanks", headers={"Content-Encoding": "gzip"}),
        "cut": Raw([OK + b"Content-Length: 50\r\n\r\nthanks"]),
        "huge": Raw([OK + b"\r\n", *[b"x" * 1_000_000] * 50]),
        "stalled": kept_open(site, OK + b"\r\nthanks"),
    }
    site.serve({"/": replies[body]})
    await sending.deliver(database, "m")
    assert (waiting(database), [(each.body, each.headers["Accept"]) for each in site.requests]) == (
        [],
        [(b"{}", "*/*")],
    )


async def test_a_refusals_headers_are_read(database, site):
    site.serve({"/": Reply(status=429, headers={"Retry-After": "70"})})
    with pytest.raises(sending.NotDelivered, match="HTTP 429") as refusal:
        await sending.deliver(database, "m")
    assert (refusal.value.retry_after, waiting(database)) == (70, ["m"])

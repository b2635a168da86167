"""What Standard Webhooks asks of a sender."""

import base64
import time

import pytest
import standardwebhooks

from duracrawl import Webhook
from duracrawl.crawls.webhooks.signatures import signed_headers
from tests.support.serving import SECRET
from tests.support.site import Reply, tree
from tests.support.waiting import eventually


def signed(secret):
    return {name.decode(): value.decode() for name, value in signed_headers(secret, "m", b"{}", time.time()).items()}


@pytest.mark.parametrize("secret", [SECRET.removeprefix("whsec_"), "0123456789abcdef" * 4, "my-very-long-secret-text"])
def test_a_secret_without_the_prefix_verifies_as_base64_and_as_its_own_bytes(secret):
    for key in (secret, secret.encode(), f"whsec_{base64.b64encode(secret.encode()).decode()}"):
        assert standardwebhooks.Webhook(key).verify(b"{}", signed(secret)) == {}


@pytest.mark.parametrize("secret", [SECRET, "ein längeres Geheimnis", "a" * 17])
def test_a_secret_with_one_reading_gives_one_signature(secret):
    assert " " not in signed(secret)["webhook-signature"]


async def test_a_receiver_that_asks_for_time_gets_it(own_home, site, other_site):
    site.serve(tree(1))
    other_site.serve({"/": Reply(status=429, headers={"Retry-After": "7200"})})
    await own_home.client.start(site.url(), webhook=Webhook(other_site.url(), SECRET))
    await eventually(lambda: other_site.requests)
    temporal = await own_home.temporal()
    workflow = temporal.get_workflow_handle(f"webhook/{other_site.requests[0].headers['Webhook-Id']}")

    async def waiting():
        return [each for each in (await workflow.describe()).raw_description.pending_activities if each.attempt > 1]

    [retry] = await eventually(waiting)
    assert (retry.attempt, round(retry.current_retry_interval.seconds / 3600)) == (2, 2)


async def test_a_410_ends_one_message_and_leaves_the_webhook_in_place(home, site, other_site):
    site.serve(tree(1))
    other_site.serve({"/": Reply(status=410)})
    schedules = home.client.schedules
    await schedules.add("gone", site.url(), every="1d", webhook=Webhook(other_site.url(), SECRET))
    for runs in (1, 2):
        run = await home.until(await schedules.run("gone"), lambda status: status.notes)
        assert run.notes == ["The webhook crawl.completed was given up: HTTP 410."]
        assert not home.query("SELECT id FROM deliveries WHERE crawl_id = ?", run.id)
        assert other_site.url() in str(home.query("SELECT webhook FROM crawls WHERE id = ?", run.id))
        assert len(other_site.requests) == runs
    await schedules.remove("gone")

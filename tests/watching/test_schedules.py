from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import standardwebhooks

from duracrawl import Access, Conflict, CrawlSettings, InvalidInput, Webhook
from duracrawl.crawls.inputs.start_times import parse_start_time
from duracrawl.crawls.webhooks import deliveries, sending
from duracrawl.crawls.webhooks.webhook import stored
from duracrawl.store.opening import open_database
from duracrawl.store.unfinished_work import has_work
from tests.support.frontier import crawl_by_hand
from tests.support.histories import replay_all
from tests.support.serving import SECRET
from tests.support.site import Reply, one_by_one, page, tree
from tests.support.waiting import eventually


def messages(receiver):
    """As the specification's own library verifies them."""
    return [standardwebhooks.Webhook(SECRET).verify(request.body, request.headers) for request in receiver.requests]


async def test_a_schedule_fires_twice_and_a_receiver_that_was_down_hears_of_the_change(own_home, site, other_site):
    home, receiver = own_home, other_site
    site.serve(tree(3) | {"/1": one_by_one(page(text="Old."), page(text="New."))})
    receiver.serve({"/hook": one_by_one(Reply(status=503), Reply())})
    receiver.switch_off()
    flags = [
        "--every=4s",
        "--keep=1",
        "--label=customer=acme",
        "--webhook",
        receiver.url("/hook"),
        "--webhook-on=changed",
    ]
    added = home.run("schedule", "add", "shop", site.url(), *flags, env={"DURACRAWL_WEBHOOK_SECRET": SECRET})
    assert "nothing runs until `crawl up`" in added.stderr

    await eventually(lambda: home.query("SELECT error FROM deliveries WHERE error LIKE '%refused%'"))
    await home.client.schedules.pause("shop")
    receiver.switch_on()
    await eventually(lambda: not home.query("SELECT id FROM deliveries"))
    refused, taken = messages(receiver)
    assert refused == taken and len({request.headers["Webhook-Id"] for request in receiver.requests}) == 1
    assert (taken["type"], taken["data"]["crawl"]["labels"]) == ("crawl.changed", {"customer": "acme"})
    assert taken["data"]["changes"]["pages"] == [{"url": site.url("/1"), "change": "changed"}]

    await eventually(lambda: home.query("SELECT closed FROM crawls") == [(True,)])
    [run] = home.json("list", "--label=customer=acme", "--schedule=shop")
    assert len(await home.records(run["id"])) == 3
    assert home.json("list", "--label=customer=other") == home.json("schedule", "list", "--label=customer=other") == []
    await replay_all(await home.temporal(), {"ScheduledRunWorkflow", "WebhookWorkflow"}, first_of_each=True)


async def test_schedules_and_messages_survive_the_loss_of_temporals_file(own_home, site, other_site):
    site.serve(tree(1))
    other_site.serve({"/": Reply(status=500)})
    schedules = own_home.client.schedules
    own_home.run(
        "schedule", "add", "s", site.url(), "--every=1h", "--webhook", other_site.url(), "--webhook-secret", SECRET
    )
    due = (await schedules.status("s")).next_run_at
    assert has_work(open_database(own_home.config))  # So the stack does not stop as idle.
    own_home.run("schedule", "run", "s")
    await eventually(lambda: other_site.requests)
    assert "Schedules that do not run until `crawl up`: s." in own_home.run("down").stderr
    own_home.files.temporal_database.unlink()
    other_site.serve({"/": Reply()})

    assert "Schedules run again" in own_home.run("up").stderr
    await eventually(lambda: not own_home.query("SELECT id FROM deliveries"))

    async def next_run():
        return (await schedules.status("s")).next_run_at

    assert (await eventually(next_run), messages(other_site)[-1]["type"]) == (due, "crawl.completed")


async def test_runs_never_overlap(home, site):
    site.serve(tree(40))
    released, schedules, name = site.hold_after(0), home.client.schedules, f"overlap-{site.port}"
    await schedules.add(name, site.url(), CrawlSettings(concurrency=1), every=1)

    async def has_skipped():
        return (await schedules.status(name)).skipped >= 2

    await eventually(has_skipped)
    with pytest.raises(Conflict, match="never overlap"):
        await schedules.run(name)
    [run] = await home.client.crawls(schedule=name)
    await schedules.remove(name)
    released.set()
    assert (await home.finish(run.id)).counts["completed"] == 40
    assert set(site.page_hits.values()) == {1}
    assert name not in [schedule.name for schedule in await schedules.list()]


async def test_cron_follows_its_time_zone_and_a_schedule_can_be_paused_and_replaced(home, site):
    name, schedules = f"cron-{site.port}", home.client.schedules
    added = await schedules.add(name, site.url(), cron="30 3 1 1 *", time_zone="Asia/Kolkata")
    assert f"{added.next_run_at.astimezone(ZoneInfo('Asia/Kolkata')):%d %m %H:%M}" == "01 01 03:30"
    assert (await schedules.pause(name)).next_run_at is None
    with pytest.raises(Conflict):
        await schedules.add(name, site.url(), every="1h")
    assert (await schedules.add(name, site.url(), every="1h", replace=True)).state == "paused"
    assert (await schedules.resume(name)).next_run_at <= datetime.now(UTC) + timedelta(hours=1)
    assert "every 1h" in home.run("schedule", "list").stdout
    home.run("schedule", "remove", name)


async def test_an_update_changes_only_what_it_is_given(home, site, other_site):
    site.serve(tree(3))
    other_site.serve({"/": Reply()})
    name, schedules = f"update-{site.port}", home.client.schedules
    access, webhook = Access(header={"X-Key": "hunter2", "X-Old": "1"}), Webhook(other_site.url(), SECRET)
    details = {"keep": 3, "labels": {"a": "b"}, "access": access, "webhook": webhook}
    settings = CrawlSettings(max_pages=1, max_depth=5)
    await schedules.add(name, site.url("/1"), settings, cron="0 3 1 1 *", time_zone="Asia/Kolkata", **details)

    now = await schedules.update(
        name, cron="30 4 1 1 *", max_pages=None, seeds=site.url(), access=Access(header=["X-Old: 2"])
    )
    assert f"{now.next_run_at.astimezone(ZoneInfo('Asia/Kolkata')):%H:%M}" == "04:30"
    assert (now.keep, now.labels, now.settings.max_pages, now.settings.max_depth) == (3, {"a": "b"}, None, 5)
    assert (now.has_credentials, now.has_webhook, now.has_alerts) == (True, True, False)
    assert "hunter2" not in repr(now) and await schedules.seeds(name) == [site.url()]
    assert (await home.finish(await schedules.run(name))).counts["completed"] == 3
    assert {(each.headers["X-Key"], each.headers["X-Old"]) for each in site.requests} == {("hunter2", "2")}
    await eventually(lambda: other_site.requests)

    for bad in ({"cron": "61 3 * * *", "keep": 9}, {"every": "1h", "keep": 0}, {"every": "1h", "max_page": 1}):
        with pytest.raises(InvalidInput):
            await schedules.update(name, **bad)
    unchanged = await schedules.status(name)
    assert (unchanged.next_run_at, unchanged.keep) == (now.next_run_at, 3)

    now = await schedules.update(name, every="2h", keep=None, labels={}, access=False, webhook=False)
    assert (now.when, now.cron, now.keep, now.labels) == ("every 2h", None, None, {})
    assert (now.has_credentials, now.has_webhook) == (False, False)
    await schedules.remove(name)


def test_the_update_command_adds_to_what_is_there_unless_told_to_clear(home, site):
    name, flags = f"flags-{site.port}", ["--exclude=a", "--field=x=p", "--label=a=b", "--cookie=k=hunter2", "--keep=3"]
    home.run("schedule", "add", name, site.url(), "--every=300d", *flags)

    flags = ["--exclude=b", "--field=x=h1", "--label=c=d", "--seed", site.url("/2"), "--cron=@yearly"]
    now = home.json("schedule", "update", name, *flags)
    assert (now["settings"]["exclude"], now["settings"]["field"], now["keep"]) == (["a", "b"], ["x=h1"], 3)
    assert (now["labels"], now["seed_count"], now["has_credentials"]) == ({"a": "b", "c": "d"}, 2, True)

    flags = [f"--clear={each}" for each in ("exclude", "keep", "seed", "label", "credentials")]
    said = home.run("schedule", "update", name, *flags, "--exclude=c", "--seed", site.url("/3")).stderr
    for line in ("@yearly in UTC", "--exclude: c\n", "--keep: default", f"seeds: {site.url('/3')}\n", "no credentials"):
        assert line in said
    assert "Say what to change" in home.run("schedule", "update", name, expect=2).stderr
    assert "no setting 'every'" in home.run("schedule", "update", name, "--clear=every", expect=2).stderr
    home.run("schedule", "remove", name)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"every": "6"}, "needs a unit"),
        ({}, "either --every"),
        ({"every": "1h", "cron": "@daily"}, "either --every"),
        ({"cron": "0 3 * *"}, "five fields"),
        ({"cron": "61 3 * * *"}, "--cron is not valid"),
        ({"cron": "0 3 30 2 *"}, "never comes"),
        ({"cron": "@daily", "time_zone": "Paris"}, "Europe/Paris"),
        ({"every": "1h", "keep": 0}, "--keep"),
        ({"every": "1h", "labels": ["acme"]}, "NAME=VALUE"),
    ],
)
async def test_a_bad_schedule_is_refused_and_leaves_nothing(home, options, words):
    with pytest.raises(InvalidInput, match=words):
        await home.client.schedules.add("bad", "127.0.0.1:1", **options)
    assert home.query("SELECT name FROM schedules WHERE name = 'bad'") == []


async def test_a_crawl_with_a_start_time_waits_for_it(home, site):
    site.serve(tree(2))
    waiting = home.json("start", site.url(), "--start-at", "+1h")
    assert (waiting["state"], waiting["waiting_for"]) == ("pending", "its start time")
    start_at = datetime.now(UTC) + timedelta(seconds=3)
    soon = await home.client.start(site.url(), start_at=start_at)
    assert (await home.finish(soon.id)).counts["completed"] == 2
    assert site.requests[0].at >= start_at.timestamp() and site.page_hits["/"] == 1
    assert (await home.client.cancel(waiting["id"])).state == "cancelled"


@pytest.mark.parametrize(
    ("text", "hours"),
    [("+90m", 1.5), ("13:00", 1), ("9:00", 21), ("2030-01-02T12:00z", 24), ("2030-01-01 15:00+01:00", 2)],
)
def test_start_times(text, hours):
    now = datetime(2030, 1, 1, 12, tzinfo=UTC)
    assert parse_start_time(text, now) == now.timestamp() + hours * 3600


@pytest.mark.parametrize("text", ["yesterday", "25:00", "2001-01-01", "9999-01-01"])
def test_a_start_time_that_cannot_be_is_refused(text):
    with pytest.raises(InvalidInput, match="--start-at"):
        parse_start_time(text)


@pytest.mark.parametrize(
    ("address", "allow_private", "arrives"),
    [("8.0.0.9", False, True), ("10.0.0.9", False, False), ("10.0.0.9", True, True)],
)
async def test_a_webhook_is_under_the_address_guard_and_gets_none_of_the_sites_secrets(
    tmp_path, internet, address, allow_private, arrives
):
    internet.site("shop.test", {})
    receiver = internet.site("hooks.test", {"/": Reply()}, address=address)
    access = Access(header={"X-Key": "hunter2"}, cookie=["a=hunter2"], allow_private=allow_private)
    webhook = stored(Webhook("http://hooks.test/", SECRET))
    crawled = await crawl_by_hand(tmp_path, "http://shop.test/", network=internet, access=access, webhook=webhook)
    database = open_database(crawled.home.config)
    [delivery] = deliveries.prepare(database, crawled.home.segments, crawled.status.id)
    await sending.deliver(database, delivery, internet)

    assert deliveries.prepare(database, crawled.home.segments, crawled.status.id) == []
    assert [message["type"] for message in messages(receiver)] == ["crawl.failed"] * arrives
    assert (address in internet.attempts, "hunter2" in str(receiver.requests)) == (arrives, False)
    assert any("private address" in note for note in (await crawled.home.client.status()).notes) != arrives


async def test_an_untrusted_seed_may_not_resolve_to_a_private_address(tmp_path, internet):
    internet.site("inside.test", tree(1), address="10.0.0.9")
    crawled = await crawl_by_hand(tmp_path, "http://inside.test/", network=internet, access=Access(allow_private=False))
    assert (crawled.status.state, internet.attempts) == ("failed", [])


async def test_changes_are_announced_once_and_also_for_a_crawl_deleted_before_its_clean_up(own_home, site, other_site):
    site.serve(tree(2) | {"/": page("/1", "/gone"), "/1": one_by_one(page(text="Old."), page(text="New."))})
    other_site.serve({"/": Reply()})
    webhook = stored(Webhook(other_site.url(), SECRET))
    own_home.path.mkdir()
    for crawl_id in "ab":
        await crawl_by_hand(
            own_home.path, site.url(), crawl_id=crawl_id, since="last", webhook=webhook if crawl_id == "b" else None
        )
    deliveries.prepare(open_database(own_home.config), own_home.segments, "b")
    own_home.query("UPDATE crawls SET finished_at = finished_at + 1 WHERE id = 'b'")  # As after a retry.

    await own_home.client.delete("b")
    await eventually(lambda: not own_home.query("SELECT id FROM deliveries"))
    assert sorted(message["type"] for message in messages(other_site)) == ["crawl.changed", *["crawl.completed"] * 2]

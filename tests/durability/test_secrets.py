"""Secrets under DURACRAWL_SECRET_KEY."""

import io
import shutil

import pytest
from sqlalchemy.orm.attributes import flag_modified
from standardwebhooks import Webhook as Verifier
from temporalio.testing import ActivityEnvironment

from activities.watch import WatchActivities
from duracrawl import Access, Webhook
from duracrawl.crawls import cleaning
from duracrawl.crawls.webhooks import deliveries, sending
from duracrawl.crawls.webhooks.webhook import stored
from duracrawl.model.errors import SecretKeyError, SegmentMissing, StorageError
from duracrawl.model.messages import DeliveryRef
from duracrawl.store.encryption import KEY_VARIABLE, own_key_id
from duracrawl.store.opening import open_database
from duracrawl.store.secret_key import check_key, seal_the_rest
from duracrawl.store.segments import FolderSegments
from duracrawl.store.tables import Crawl
from duracrawl.store.unfinished_work import has_work
from tests.support.frontier import Frontier, crawl_by_hand
from tests.support.home import Home
from tests.support.site import Reply, page, tree
from tests.support.waiting import eventually

RIGHT, WRONG = {KEY_VARIABLE: "the right key"}, {KEY_VARIABLE: "another key"}
SIGNING = "whsec_aHVudGVyMiBzaWducyBldmVyeSBtZXNzYWdl"
SECRETS = (b"hunter2", SIGNING.encode(), b"the right key")
ACCESS = ["--header", "X-Key: hunter2-header", "--cookie", "given=hunter2-cookie"]


def with_a_session(size):
    routes = tree(size)
    routes["/"].headers["Set-Cookie"] = "session=hunter2-session"
    return routes


def files_with_secrets(folder):
    found = []
    for path in folder.rglob("*"):
        try:
            content = path.read_bytes() if path.is_file() else b""
        except FileNotFoundError:
            continue
        found += [path.name] * any(secret in content for secret in SECRETS)
    return found


def rows_with_secrets(home):
    rows = [home.query(f"SELECT * FROM {table}") for table in ("crawls", "sites", "batches", "schedules", "deliveries")]
    return [row for table in rows for row in table if any(secret.decode() in repr(row) for secret in SECRETS)]


async def half_way(tmp_path, site):
    site.serve(with_a_session(30))
    frontier = Frontier(tmp_path, site)
    with frontier.changing() as ledger:
        ledger.crawl.secrets = {**ledger.crawl.secrets, "headers": {"X-Key": "hunter2-header"}}
        ledger.crawl.webhook = stored(Webhook(site.url("/hunter2"), SIGNING))
    return frontier, await frontier.past_the_seed()


def assert_crawled_with_its_secrets(site, records):
    assert [(record.state, record.attempts) for record in records.values()] == [("completed", 1)] * len(site.routes)
    assert set(site.page_hits.values()) == {1}
    for request in (request for request in site.requests if request.path[-1].isdigit()):
        assert request.headers["X-Key"] == "hunter2-header" and "session=hunter2-session" in request.headers["Cookie"]


@pytest.mark.parametrize("other_key", ["", "another key"])
async def test_each_step_refuses_a_missing_or_wrong_key_and_goes_on_with_the_right_one(
    tmp_path, site, each_database, monkeypatch, other_key
):
    monkeypatch.setenv(KEY_VARIABLE, "the right key")
    frontier, [batch] = await half_way(tmp_path, site)
    fetched = await frontier.work(batch)
    assert files_with_secrets(tmp_path) == rows_with_secrets(frontier.home) == []

    monkeypatch.setenv(KEY_VARIABLE, other_key)
    with pytest.raises(SecretKeyError, match=KEY_VARIABLE):
        await frontier.work(batch)
    with pytest.raises(SecretKeyError, match=KEY_VARIABLE):
        frontier.step(fetched)
    with pytest.raises(SecretKeyError, match=KEY_VARIABLE), frontier.changing() as ledger:
        ledger.crawl.secrets = {"headers": {}}
    with pytest.raises(SecretKeyError, match=KEY_VARIABLE):
        check_key(frontier.database, own_key_id())
    with frontier.changing() as ledger:
        ledger.note("The rest of its row can be changed.")
    assert (await frontier.home.client.status()).counts["completed"] == len(await frontier.home.records("c")) == 1

    monkeypatch.setenv(KEY_VARIABLE, "the right key")
    assert_crawled_with_its_secrets(site, await frontier.finish(frontier.step(fetched).batches))


async def test_a_key_that_is_given_later_covers_what_was_stored_before(tmp_path, site, each_database, monkeypatch):
    frontier, batches = await half_way(tmp_path, site)
    assert files_with_secrets(tmp_path) and len(rows_with_secrets(frontier.home)) == 3

    monkeypatch.setenv(KEY_VARIABLE, "the right key")
    assert frontier.manifest(batches[0]).identity.secrets.headers  # It still opens.
    seal_the_rest(frontier.database, frontier.segments)
    assert files_with_secrets(tmp_path) == rows_with_secrets(frontier.home) == []
    assert_crawled_with_its_secrets(site, await frontier.finish(batches))

    site.serve({"/hunter2": Reply()})
    [delivery] = deliveries.prepare(frontier.database, frontier.segments, "c")
    assert files_with_secrets(tmp_path) == rows_with_secrets(frontier.home) == []
    await sending.deliver(frontier.database, delivery)
    assert Verifier(SIGNING).verify(site.requests[-1].body, site.requests[-1].headers)


async def test_files_are_covered_though_their_crawls_rows_already_are(tmp_path, site, each_database, monkeypatch):
    frontier, batches = await half_way(tmp_path, site)
    monkeypatch.setenv(KEY_VARIABLE, "the right key")
    with frontier.changing() as ledger:
        ledger.crawl.webhook = {}
        flag_modified(ledger.crawl, "secrets")
        for each in ledger.sites():
            flag_modified(each, "cookies")
    assert len(rows_with_secrets(frontier.home)) == 1  # The batch's.

    seal_the_rest(frontier.database, frontier.segments)
    assert files_with_secrets(tmp_path) == rows_with_secrets(frontier.home) == []
    seal_the_rest(frontier.database, None)  # With nothing new, it leaves the store alone.
    assert_crawled_with_its_secrets(site, await frontier.finish(batches))


async def test_a_log_that_a_reader_holds_is_emptied_the_next_time(tmp_path, site, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "sqlite")
    frontier, _ = await half_way(tmp_path, site)
    monkeypatch.setenv(KEY_VARIABLE, "the right key")
    with frontier.database.read() as session:
        session.get(Crawl, "c")
        with pytest.raises(StorageError, match="in use"):
            seal_the_rest(frontier.database, frontier.segments)
    assert files_with_secrets(tmp_path)
    seal_the_rest(frontier.database, frontier.segments)
    assert files_with_secrets(tmp_path) == []


async def ended_with_a_webhook(folder, site, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "the right key")
    site.serve(tree(1) | {"/hook": Reply()})
    folder.mkdir(exist_ok=True)
    crawled = await crawl_by_hand(folder, site.url(), crawl_id="c", webhook=stored(Webhook(site.url("/hook"), SIGNING)))
    return crawled.home, open_database(crawled.home.config)


@pytest.mark.parametrize("other_key", ["", "another key"])
@pytest.mark.parametrize("message", ["unwritten", "waiting", "without its crawl"])
async def test_no_message_keeps_a_home_to_a_lost_key(own_home, site, monkeypatch, message, other_key):
    home, database = await ended_with_a_webhook(own_home.path, site, monkeypatch)
    if message != "unwritten":
        deliveries.prepare(database, home.segments, "c")
    if message == "without its crawl":
        cleaning.erase(database, home.segments, None, "c")

    monkeypatch.setenv(KEY_VARIABLE, other_key)
    if message != "without its crawl":
        await home.client.delete("c")
    check_key(database, "another")
    assert not has_work(database)

    monkeypatch.setenv(KEY_VARIABLE, "the right key")  # It was only mislaid.
    assert len(deliveries.waiting(database)) == has_work(database) == (message != "unwritten")


@pytest.mark.parametrize("other_key", ["", "another key"])
async def test_a_message_is_neither_skipped_nor_given_up_for_want_of_the_key(
    tmp_path, site, each_database, monkeypatch, other_key
):
    home, database = await ended_with_a_webhook(tmp_path, site, monkeypatch)
    monkeypatch.setenv(KEY_VARIABLE, other_key)
    with pytest.raises(SecretKeyError):
        deliveries.prepare(database, home.segments, "c", insist=True)
    monkeypatch.setenv(KEY_VARIABLE, "the right key")
    [delivery] = deliveries.prepare(database, home.segments, "c")

    monkeypatch.setenv(KEY_VARIABLE, other_key)
    activities = WatchActivities(database, None)
    for step in (activities.give_up_delivery, activities.deliver):
        await ActivityEnvironment().run(step, DeliveryRef(id=delivery))
        [note] = (await home.client.status("c")).notes
        assert KEY_VARIABLE in note and "given up" not in note

    monkeypatch.setenv(KEY_VARIABLE, "the right key")
    await ActivityEnvironment().run(activities.deliver, DeliveryRef(id=delivery))
    assert site.requests[-1].path == "/hook" and (await home.client.status("c")).notes == []


async def test_a_message_goes_out_when_the_stack_gets_its_key(own_home, site, monkeypatch):
    home, database = await ended_with_a_webhook(own_home.path, site, monkeypatch)
    deliveries.prepare(database, home.segments, "c")
    monkeypatch.delenv(KEY_VARIABLE)
    own_home.run("up")
    await own_home.until("c", lambda status: KEY_VARIABLE in "".join(status.notes))
    own_home.run("up", env=RIGHT)
    await eventually(lambda: not own_home.query("SELECT id FROM deliveries"))
    assert site.requests[-1].path == "/hook"


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:40] + data[40:].swapcase()])
def test_a_damaged_segment_is_not_taken_for_a_wrong_key(tmp_path, monkeypatch, damage):
    monkeypatch.setenv(KEY_VARIABLE, "the right key")
    segments, files = Home(tmp_path).segments, FolderSegments(tmp_path / "segments")
    segments.write("c/1/a.json", io.BytesIO(b"{}"))
    files.write("c/1/a.json", io.BytesIO(damage(files.read("c/1/a.json"))))
    with pytest.raises(SegmentMissing, match="damaged"):
        segments.read("c/1/a.json")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
async def test_the_browsers_session_is_encrypted(tmp_path, site, crawl, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "the right key")
    site.serve({"/": page(text="<script>localStorage.token = 'hunter' + 2</script>Open.")})
    crawled = await crawl(render="always", access=Access(cookie=["given=hunter2"]))
    [session] = [key for key in crawled.home.segments.keys("") if key.endswith("browser.json")]
    assert crawled.home.segments.read(session).count(b"hunter2") >= 2 and files_with_secrets(tmp_path) == []


async def test_the_embedded_stack_takes_up_a_key_and_never_runs_a_crawl_without_it(own_home, site, tmp_path):
    home, hook = own_home, ["--webhook", site.url("/hunter2"), "--webhook-secret", SIGNING]
    site.serve(with_a_session(60))
    released = site.hold_after(5)
    home.run("schedule", "add", "s", site.url(), "--every=1d", *ACCESS, *hook)
    home.run("start", site.url(), "--id=c", "--detach", "--delay=0", "--concurrency=1", *ACCESS)
    await home.until("c", lambda status: status.counts["completed"])
    home.run("pause", "c")
    assert rows_with_secrets(home)

    assert f"started without this {KEY_VARIABLE}" in home.run("up", env=RIGHT).stderr
    await eventually(lambda: not files_with_secrets(home.path))
    stack = home.stack
    for environment in ({}, WRONG):
        assert KEY_VARIABLE in home.run("start", site.url(), *ACCESS, env=environment, expect=1).stderr
    assert KEY_VARIABLE in home.run("up", env=WRONG, expect=1).stderr
    assert home.stack == stack and len(home.json("list")) == 1

    home.run("down")
    for environment in ({}, WRONG):
        assert KEY_VARIABLE in home.run("resume", "c", env=environment, expect=1).stderr
    released.set()
    home.run("resume", "c", env=RIGHT)
    assert_crawled_with_its_secrets(site, await home.records("c", all_urls=True))
    assert len(home.json_lines("export", "c")) == 60
    home.run("backup", tmp_path / "backup")
    assert files_with_secrets(tmp_path) == []

    # With the key lost, what it locked can still be removed, and then any key will do.
    home.run("down")
    home.run("schedule", "remove", "s")
    home.run("delete", "c", "--yes")
    check_key(open_database(home.config), "another")


@pytest.mark.thorough
async def test_a_fleet_waits_for_workers_that_have_the_key(fleet, site, tmp_path):
    site.serve(with_a_session(10))
    await fleet.worker(roles=["workflow", "store", "parse"], env=RIGHT)
    fetcher = await fleet.worker(roles=["fetch"])
    fleet.run("start", site.url(), "--id=c", "--detach", "--delay=0", *ACCESS, env=RIGHT)
    await fleet.until("c", lambda status: KEY_VARIABLE in (status.waiting_for or ""))
    assert files_with_secrets(tmp_path) == rows_with_secrets(fleet) == site.requests == []
    for environment in ({}, WRONG):
        assert KEY_VARIABLE in fleet.run("worker", "--role=store", env=environment, expect=1).stderr

    fetcher.terminate()
    await fleet.worker(roles=["fetch"], env=RIGHT)
    await fleet.finish("c")
    assert_crawled_with_its_secrets(site, await fleet.records("c", all_urls=True))

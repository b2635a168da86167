import asyncio
import dataclasses
import json
import os
import re
import signal
import ssl
import sys
import threading
import time

import hpack
import httpx
import pytest
import trustme
from prometheus_client.parser import text_string_to_metric_families
from temporalio.testing import ActivityEnvironment

from activities.fetch import FetchActivities
from duracrawl.model.messages import LeasedBatch
from tests.support import servers
from tests.support.home import ROOT
from tests.support.ports import unused_port
from tests.support.relay import Relay
from tests.support.site import Reply, one_by_one, page, tree
from tests.support.waiting import eventually

pytestmark = pytest.mark.thorough


def scrape(port):
    families = text_string_to_metric_families(httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


async def until_roster(fleet, condition):
    async def roster_if_so():
        return condition(roster := await fleet.client.workers()) and roster

    return await eventually(roster_if_so)


async def test_roles_join_one_by_one_and_what_each_holds_is_shown(fleet, site):
    released, port = threading.Event(), unused_port()
    site.serve(tree(40) | {"/3": Reply(status=404), "/5": lambda: released.wait(200) and page()})
    assert "No worker is on duty" in fleet.run("workers").stderr
    await fleet.worker("--metrics", port, roles=["workflow", "store"])
    started = fleet.run("start", site.url(), "--id=c", "--detach", "--concurrency=1", "--timeout=200")
    assert "No worker has the roles fetch, parse" in started.stderr
    await eventually(lambda: "Waiting for a fetch worker: 1 task" in fleet.run("workers").stdout)

    own_port = unused_port()
    fetcher = await fleet.worker("--metrics", own_port, roles=["fetch", "parse"])
    await eventually(lambda: "/5" in site.paths)
    midway = re.compile("[0-7] of [1-8] URLs fetched").fullmatch
    roster = await until_roster(fleet, lambda roster: any(midway(h.progress) for w in roster.workers for h in w.holds))
    [worker] = [worker for worker in roster.workers if worker.name.startswith(f"{fetcher.pid}@")]
    assert (worker.roles, roster.missing) == (["fetch", "parse"], [])
    assert (worker.holds[0].crawl, worker.holds[0].site) == ("c", f"127.0.0.1:{site.port}")
    gauges = scrape(port)
    assert gauges["duracrawl_backlog_urls", "c"] > 0 and gauges["duracrawl_seconds_left", "c"] > 0

    released.set()
    pages = (await fleet.finish("c")).counts["completed"]
    counters = scrape(own_port)
    assert (counters["duracrawl_pages_parsed_total",], counters["duracrawl_requests_total", "HTTP 404"]) == (pages, 2)
    assert sum(line["urls"] for line in fetcher.said("Fetched a batch") if line["crawl"] == "c") == len(site.requests)
    fetcher.kill()
    await until_roster(fleet, lambda roster: roster.missing == ["fetch", "parse"])


async def test_sigterm_drains_so_that_nothing_is_fetched_twice(fleet, site):
    site.serve(tree(150))
    released = site.hold_after(20)
    first = await fleet.worker()
    crawl_id = await fleet.start(site.url())
    await eventually(lambda: len(site.requests) > 30)
    first.terminate()
    assert await eventually(lambda: first.poll() is not None) and first.returncode == 0

    released.set()
    fleet.command = [
        sys.executable,
        "-c",
        f"import os, sys; os.execv(sys.executable, [sys.executable, '{ROOT}/worker.py', *sys.argv[2:]])",
    ]
    await fleet.worker()
    assert (await fleet.finish(crawl_id)).counts["completed"] == 150
    assert set(site.page_hits.values()) == {1}


async def test_a_worker_keeps_to_its_cap_on_connections_over_all_sites(fleet, many_sites):
    sites, open_now, peak = many_sites(4), [], []

    def count(site):
        open_now.append(site)
        peak.append(len(open_now))
        site.closing.wait(0.05)
        open_now.remove(site)

    for site in sites:
        site.serve(tree(30))
        site.intercept = lambda path, site=site: count(site)
    await fleet.worker("--max-connections", 3)
    assert (await fleet.crawl([site.url() for site in sites], extract="none")).counts["completed"] == 120
    assert max(peak) == 3


async def test_a_worker_that_is_cut_off_stops_with_its_window_and_changes_nothing_later(fleet, site, other_site):
    site.serve(tree(60, fanout=60))
    other_site.serve(tree(1))
    await fleet.worker(roles=["workflow", "store", "parse"])
    async with Relay(servers.shared(servers.Temporal).port) as relay:
        lost = await fleet.worker(roles=["fetch"], env={"TEMPORAL_ADDRESS": f"127.0.0.1:{relay.port}"})
        await fleet.crawl(other_site.url())  # A parser that has yet to start would make the batches small.
        # So slow that its batches would last far longer than their window.
        site.intercept = lambda path: (len(site.requests) > 3 and site.closing.wait(2) and None) or None
        crawl_id = await fleet.start(site.url(), concurrency=1, extract="none")
        await eventually(lambda: len(site.requests) > 3)
        relay.is_dropping, fetched_before = True, len(lost.said("Fetched a batch"))
        [(window_end, held)] = fleet.query("SELECT window_end, url_ids FROM batches WHERE connections > 0")
        [late] = await eventually(lambda: lost.said("Fetched a batch")[fetched_before:])
        assert 0 < late["urls"] < len(held)
        assert site.requests[-1].at < window_end + 0.5
        temporal = await fleet.temporal()

        async def is_given_up():
            workflow = temporal.get_workflow_handle(f"crawl/{crawl_id}/127.0.0.1:{site.port}")
            return any(
                pending.attempt > 1 for pending in (await workflow.describe()).raw_description.pending_activities
            )

        await eventually(is_given_up)

        # The answer that the worker owes is still to come.
        site.take(0)
        relay.mend()
        assert (await fleet.finish(crawl_id)).counts["completed"] == 60
        await fleet.assert_only_archives_are_left(crawl_id)
        records = await fleet.records(crawl_id)
        twice = [path for path, hits in site.page_hits.items() if hits > 1]
        assert len(twice) == late["urls"]
        assert all(records[path].started_at.timestamp() > window_end for path in twice)
        assert {record.attempts for record in records.values()} == {1}
        assert max(request.concurrent for request in site.requests) == 1


@pytest.mark.parametrize(("heartbeats", "is_blamed"), [([], False), ([{"faults": 0}], True)])
async def test_a_suspect_batch_is_not_blamed_for_a_worker_that_never_got_it(heartbeats, is_blamed):
    environment = ActivityEnvironment()
    environment.info = dataclasses.replace(environment.info, attempt=2, heartbeat_details=heartbeats)
    batch = LeasedBatch(id=1, manifest="", label="", seconds=1, is_suspect=True)
    assert (await environment.run(FetchActivities(None, None).fetch, batch)).crashed == is_blamed


async def test_workers_send_the_database_nothing_while_a_crawl_waits_for_a_retry(fleet, site):
    site.serve({"/": page("/busy"), "/busy": one_by_one(Reply(status=503), page())})
    postgresql, url = servers.shared(servers.Postgresql), fleet.environment["DURACRAWL_DATABASE_URL"]
    await fleet.worker()
    crawl_id = await fleet.start(site.url(), retry_delays=[30])
    due = (await fleet.until(crawl_id, lambda status: status.state == "retrying")).waiting_until.timestamp()
    await eventually(lambda: time.time() > due - 22)
    before = postgresql.statements(url)
    await eventually(lambda: time.time() > due - 14)
    assert postgresql.statements(url) == before > 0
    assert (await fleet.finish(crawl_id)).counts["completed"] == 2


async def test_tls_and_an_api_key_come_from_the_sdks_variables(fleet, site, tmp_path):
    site.serve(tree(2))
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("temporal.test").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.set_alpn_protocols(["h2"])
    own = authority.issue_cert("worker.test")
    async with Relay(servers.shared(servers.Temporal).port, tls) as relay:
        fleet.environment |= {
            "TEMPORAL_ADDRESS": f"127.0.0.1:{relay.port}",
            "TEMPORAL_API_KEY": "open-sesame",
            "TEMPORAL_TLS_SERVER_NAME": "temporal.test",
            "TEMPORAL_TLS_SERVER_CA_CERT_DATA": authority.cert_pem.bytes().decode(),
            "TEMPORAL_TLS_CLIENT_CERT_DATA": own.cert_chain_pems[0].bytes().decode(),
            "TEMPORAL_TLS_CLIENT_KEY_DATA": own.private_key_pem.bytes().decode(),
        }
        await fleet.worker()
        assert (await asyncio.to_thread(fleet.json, "start", site.url()))["counts"]["completed"] == 2
        assert {first_headers(sent)["authorization"] for sent in relay.sent} == {"Bearer open-sesame"}

        stranger = {"TEMPORAL_TLS_SERVER_CA_CERT_DATA": trustme.CA().cert_pem.bytes().decode()}
        assert "UnknownIssuer" in (await asyncio.to_thread(fleet.run, "workers", env=stranger, expect=1)).stderr


def first_headers(http2):
    frames = http2[24:]
    while frames[3] != 1:
        frames = frames[9 + int.from_bytes(frames[:3]) :]
    return dict(hpack.Decoder().decode(bytes(frames[9 : 9 + int.from_bytes(frames[:3])])))


async def test_a_worker_or_command_with_the_wrong_storage_is_told_so(fleet, site, tmp_path):
    elsewhere = {"DURACRAWL_SEGMENTS_URL": str(tmp_path / "elsewhere")}
    await fleet.worker()
    assert "has its segments elsewhere" in fleet.run("worker", env=elsewhere, expect=1).stderr
    assert "belongs to another database" in fleet.run("worker", env={"DURACRAWL_DATABASE_URL": ""}, expect=1).stderr
    stray = fleet.launch(roles=["fetch"], env=elsewhere)
    await eventually(lambda: stray.said("check DURACRAWL_SEGMENTS_URL"))
    lost = fleet.run("start", site.url(), env={"DURACRAWL_DATABASE_URL": ""}, expect=3)
    assert "the same DURACRAWL_DATABASE_URL" in lost.stderr

    assert "check TEMPORAL_NAMESPACE" in fleet.run("worker", env={"TEMPORAL_NAMESPACE": "prdo"}, expect=1).stderr
    site.take(200)
    await fleet.start(site.url(), timeout=200)
    assert "are run by a fleet" in fleet.run("resume", env={"TEMPORAL_ADDRESS": ""}, expect=2).stderr
    assert fleet.json("status", env={"TEMPORAL_ADDRESS": ""})["state"] in ("pending", "running")

    fleet.query("UPDATE alembic_version SET version_num = '9999'")
    assert "newer duracrawl" in fleet.run("worker", expect=1).stderr


@pytest.mark.parametrize(
    ("arguments", "env", "words"),
    [
        (["worker", "--role", "parser"], {}, "--role takes workflow, store, fetch, parse"),
        (["worker", "--metrics", "http"], {}, "The port of --metrics"),
        (["worker"], {"TEMPORAL_ADDRESS": ""}, "Set TEMPORAL_ADDRESS"),
        (["worker"], {"DURACRAWL_SEGMENTS_URL": "gs://bucket"}, "s3://bucket/folder, or the absolute path"),
        (["autoscale", "--finish-within=1h", "--max=3", "--run=true"], {}, "needs {n}"),
    ],
)
def test_wrong_usage_is_named(fleet, arguments, env, words):
    assert words in fleet.run(*arguments, env=env, expect=2).stderr


async def test_spare_workers_leave_when_idle_but_never_the_last(fleet):
    spares = [fleet.launch("--idle-exit", env={"DURACRAWL_IDLE_TIME": "1"}) for _ in range(2)]
    await eventually(lambda: any(spare.poll() == 0 for spare in spares))
    [last] = (await until_roster(fleet, lambda roster: len(roster.workers) == 1)).workers
    assert [spare.poll() for spare in spares if last.name.startswith(f"{spare.pid}@")] == [None]

    await fleet.worker()
    await eventually(lambda: [spare.poll() for spare in spares] == [0, 0])


SCALE_SCRIPT = """
import json, os, pathlib, subprocess, sys
wanted, record = int(sys.argv[1]), pathlib.Path(sys.argv[2])
history = json.loads(record.read_text())
workers = list(history[-1]) if history else []
while len(workers) < wanted:
    workers.append(subprocess.Popen([sys.executable, "-m", "duracrawl", "worker"]).pid)
while len(workers) > wanted:
    os.kill(workers.pop(), 15)
record.with_suffix(".new").write_text(json.dumps([*history, workers]))
record.with_suffix(".new").replace(record)
"""


async def test_autoscale_adds_workers_under_a_backlog_and_goes_back_to_one(fleet, site, tmp_path):
    site.serve(tree(2000, fanout=2000))  # A backlog that outlasts the start of the workers.
    released, port, record = site.hold_after(10), unused_port(), tmp_path / "workers.json"
    (tmp_path / "scale.py").write_text(SCALE_SCRIPT)
    record.write_text("[]")
    goal = ["--finish-within=30s", "--max=3", "--worker-speed=2"]
    command = f"{sys.executable} {tmp_path}/scale.py {{n}} {record}"
    with (tmp_path / "autoscale.log").open("w") as log:
        autoscaler = fleet.spawn(
            "autoscale", *goal, "--every=0.5", "--cool-down=6", "--metrics", port, "--run", command, stderr=log
        )
    try:
        await until_roster(fleet, lambda roster: len(roster.workers) == 1)
        crawl_id = await fleet.start(site.url(), extract="none")
        await until_roster(fleet, lambda roster: len(roster.workers) == 3)
        assert scrape(port)["duracrawl_workers_wanted",] == fleet.json("autoscale", *goal)["wanted"] == 3

        released.set()
        assert (await fleet.finish(crawl_id)).counts["completed"] == 2000
        await until_roster(fleet, lambda roster: len(roster.workers) == 1)
        numbers = [len(workers) for workers in json.loads(record.read_text())]
        top = numbers.index(3)
        assert (numbers[:top], numbers[top:]) == (sorted(set(numbers[:top])), sorted(set(numbers[top:]), reverse=True))
    finally:
        autoscaler.kill()
        for pid in (json.loads(record.read_text()) or [[]])[-1]:
            os.kill(pid, signal.SIGKILL)

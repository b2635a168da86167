"""Commands that ask the embedded worker, and what they do when it does not answer."""

import os
import signal
import stat
import subprocess
import sys

import pytest

from duracrawl.runtime.embedded import line
from tests.support.home import Home
from tests.support.site import page, tree
from tests.support.waiting import eventually

HEAVY = {"sqlalchemy", "sqlmodel", "alembic", "temporalio", "httpx", "rich", "lxml"}


def packages_loaded(home, *arguments):
    command = [sys.executable, "-X", "importtime", "-P", "-m", "duracrawl", *arguments]
    ended = subprocess.run(command, env=os.environ | home.environment, capture_output=True, text=True, check=True)
    return {each.rpartition("|")[2].strip().partition(".")[0] for each in ended.stderr.splitlines()}


def test_start_and_status_load_nothing_heavy(home, site):
    site.serve(tree(3))
    assert not HEAVY & packages_loaded(home, "start", site.url(), "--id", "light")
    assert not {*HEAVY, "typer", "pydantic"} & packages_loaded(home, "status", "light", "--json")
    assert not HEAVY & packages_loaded(home, "status", "light", "--site", site.url())
    assert stat.S_IMODE(home.files.line.stat().st_mode) == 0o600


def test_a_start_that_launches_the_stack_stays_light_and_a_taken_id_launches_none(own_home, site):
    site.serve(tree(3))
    assert not HEAVY & packages_loaded(own_home, "start", site.url(), "--id", "c")
    own_home.run("down")
    assert own_home.run("start", site.url(), "--id", "c", expect=2).stderr.count("already exists") == 1
    assert own_home.processes() == []


def test_an_output_is_checked_without_the_database():
    code = "import sys, duracrawl.results.exports.export; assert 'sqlalchemy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_a_status_is_the_same_with_and_without_the_worker(own_home, site):
    site.serve({"/": page("/gone", "/caf\u00e9"), "/caf%C3%A9": page()})
    own_home.run("up")
    own_home.run("start", site.url(), "--id=c", "--label=town=Z\u00fcrich", "--exclude=x", "--field=t=title")
    await eventually(lambda: own_home.query("SELECT closed FROM crawls") == [(1,)])
    forms = [[], ["--json"], ["--json", "--", "c"], ["--site", site.url()], ["c", "--site", site.url(), "--json"]]

    def outputs():
        return [own_home.run("status", *each).stdout for each in forms], own_home.run("status", "x", expect=2).stderr

    answered = outputs()
    own_home.files.line.unlink()
    assert outputs() == answered


async def test_a_frozen_worker_neither_holds_up_a_start_nor_repeats_it(own_home, site):
    site.serve(tree(3))
    own_home.run("up")
    worker = await own_home.freeze_worker()
    crawl_id = own_home.run("start", site.url(), "--detach").stdout.strip()
    await eventually(lambda: "a worker" in (own_home.json("status")["waiting_for"] or ""))
    worker.resume()
    assert (await own_home.finish(crawl_id)).state == "completed"
    assert own_home.query("SELECT id FROM crawls") == [(crawl_id,)]


async def test_ctrl_c_while_the_worker_has_the_order_leaves_no_crawl_running(own_home, site):
    site.serve(tree(3))
    site.take(5)
    own_home.run("up")
    worker = await own_home.freeze_worker()
    used_at = own_home.files.last_used.stat().st_mtime_ns
    command = own_home.spawn("start", site.url())
    await eventually(lambda: own_home.files.last_used.stat().st_mtime_ns != used_at)
    command.send_signal(signal.SIGINT)
    worker.resume()
    assert command.wait(60) == 130
    assert own_home.query("SELECT state FROM crawls") in ([], [("paused",)])


async def test_a_worker_with_other_storage_is_not_believed(home, tmp_path):
    await line.ask(home.config, "has_work", 30)
    with pytest.raises(line.NoAnswer):
        await line.ask(Home(home.path, DURACRAWL_SEGMENTS_URL=str(tmp_path)).config, "has_work", 30)


async def test_a_home_too_deep_for_a_socket_works_and_stops_when_idle(tmp_path, site):
    site.serve(tree(3))
    deep = Home(tmp_path / ("deep" * 30), DURACRAWL_IDLE_TIME="2s")
    try:
        assert deep.json("start", site.url())["state"] == deep.json("status")["state"] == "completed"
        await eventually(lambda: not deep.processes())
    finally:
        deep.close()

import asyncio
import functools
import json
import os
import resource
import time
from datetime import timedelta

import pytest
from temporalio.client import Client as TemporalClient
from temporalio.service import RetryConfig

from duracrawl import CrawlSettings
from duracrawl.crawls import creation
from duracrawl.model.environment import Config
from duracrawl.model.errors import ServiceUnavailable
from duracrawl.runtime.embedded.faults import FaultRecorder, recent_fault
from duracrawl.runtime.embedded.stack import Stack
from duracrawl.runtime.embedded.state import StackFiles, StackState
from duracrawl.runtime.embedded.supervisor import Supervisor
from duracrawl.store.file_locks import file_lock
from duracrawl.temporal.workflows import Workflows
from tests.support.site import tree
from tests.support.waiting import eventually


def record_crawl(client, site):
    site.serve(tree(2))
    with client._database.write() as session:
        return creation.create(session, [site.url()], CrawlSettings(), crawl_id="c").id


@pytest.fixture
def looks(monkeypatch):
    """What each stop found when it looked for requests under way."""
    found, look = [], StackFiles.is_in_use
    monkeypatch.setattr(StackFiles, "is_in_use", lambda files: found.append(look(files)) or found[-1])
    return found


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux can limit another process.")
async def test_a_temporal_that_cannot_write_is_named_and_nothing_is_printed(own_home, site, monkeypatch, capfd):
    # The SDK logs from its fifth retry on.
    quick = RetryConfig(initial_interval_millis=1, max_interval_millis=1, max_retries=8)
    monkeypatch.setattr(TemporalClient, "connect", functools.partial(TemporalClient.connect, retry_config=quick))
    monkeypatch.setattr("duracrawl.temporal.workflows.RPC_TIMEOUT", timedelta(seconds=1))
    monkeypatch.setattr("duracrawl.runtime.diagnosing._QUIET", timedelta(0))
    client = own_home.client
    await client.up()
    resource.prlimit(own_home.stack.temporal_pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    crawl_id = record_crawl(client, site)

    async def names_the_cause():
        with pytest.raises(ServiceUnavailable, match="Crawl c is recorded") as failure:
            await client._services.wake(crawl_id)
        return "temporal.db: disk I/O error" in str(failure.value)

    await eventually(names_the_cause, 30)
    assert "temporal.db: disk I/O error" in (await client.status(crawl_id)).waiting_for
    assert capfd.readouterr().out == ""


async def test_down_during_a_cold_start_waits_until_the_crawl_is_handed_over(own_home, site, monkeypatch, looks):
    client, wake = own_home.client, Workflows.wake
    crawl_id = record_crawl(client, site)

    async def wake_late(*arguments):
        await eventually(lambda: any(looks) or stopping.done())
        await wake(*arguments)

    monkeypatch.setattr(Workflows, "wake", wake_late)
    waking = asyncio.create_task(client._services.wake(crawl_id))
    await eventually(lambda: own_home.stack)
    stopping = asyncio.create_task(own_home.client.down())
    assert await asyncio.gather(waking, stopping) == [None, True]
    assert own_home.processes() == []
    assert (await client.status(crawl_id)).state in ("interrupted", "completed")


async def test_an_idle_stack_stays_for_a_request_under_way(tmp_path, looks):
    config = Config(home=tmp_path, idle_seconds=0)
    StackFiles(tmp_path).alive_lock.touch()
    supervisor = Supervisor(config, tmp_path / "temporal")
    with supervisor._locks:
        with Stack(config, print).held():
            idling = asyncio.create_task(supervisor._wait_until_idle())
            await eventually(lambda: len(looks) > 1 or idling.done())
            assert not idling.done()
        await idling


async def test_asking_a_stack_that_stops_meanwhile_is_like_asking_one_that_is_down(own_home, monkeypatch):
    async def stop_and_refuse(*_, **__):
        own_home.files.state.unlink()
        raise ServiceUnavailable("Connection refused.")

    monkeypatch.setattr("duracrawl.temporal.connection.connect", stop_and_refuse)
    own_home.config.make_home()
    own_home.files.write_state(StackState(pid=0, version="", ready=True, address="temporal.test:1"))
    with file_lock(own_home.files.alive_lock):
        assert not (await own_home.client.workers()).workers


def test_a_fault_of_the_file_outranks_its_symptoms_and_is_logged_once(tmp_path):
    recorder = FaultRecorder(path := tmp_path / "stack.fault")
    errors = ["context canceled", "UpdateShard failed. Error: disk I/O error (778)", *["shard status unknown"] * 2]
    lines = [json.dumps({"msg": "service failures", "error": error}) for error in errors]
    assert [recorder.read_log_line(line) for line in (*lines, "plain", "plain")] == [1, 1, 1, 0, 1, 1]
    assert recent_fault(path) == "disk I/O error (778)"
    os.utime(path, (0, time.time() - 60))
    assert recent_fault(path) == ""

"""Two ways to skip time in workflows, behind one interface. DURACRAWL_TEST_CLOCK=server|virtual insists on one."""

import asyncio
import contextlib
import os
import shlex
import shutil
import subprocess
import time
from datetime import timedelta
from functools import cache, partial
from pathlib import Path

import platformdirs
from temporalio import workflow
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import Worker, WorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from duracrawl.store.file_locks import file_lock
from tests.support import servers
from tests.support.waiting import eventually

SERVER_VERSION = "1.38.0"
_POM = f"""<project><modelVersion>4.0.0</modelVersion><groupId>tests</groupId><artifactId>clock</artifactId>
<version>1</version><dependencies><dependency><groupId>io.temporal</groupId><artifactId>temporal-test-server</artifactId>
<version>{SERVER_VERSION}</version></dependency></dependencies></project>"""
_CACHE = Path(platformdirs.user_cache_dir("duracrawl")) / f"test-server-{SERVER_VERSION}"


@cache
def chosen_clock():
    """A description, and the time-skipping server's program or None."""
    wanted = os.environ.get("DURACRAWL_TEST_CLOCK")
    if wanted != "virtual":
        if path := os.environ.get("DURACRAWL_TEST_SERVER"):
            return "Temporal's time-skipping server, from DURACRAWL_TEST_SERVER", path
        _CACHE.mkdir(parents=True, exist_ok=True)
        with file_lock(_CACHE / "lock"):
            if path := _from_maven():
                return "Temporal's time-skipping server, from Maven Central", path
            # Where the server is insisted on, a failure of Maven should show, not be papered over.
            if not (wanted and shutil.which("mvn")) and (path := _from_sdk()):
                return "Temporal's time-skipping server, from the SDK's download", path
        assert wanted != "server", "The time-skipping server cannot be had."
    return "a virtual clock on the real server", None


def _from_maven():
    wrapper = _CACHE / "quick-server"
    if not (shutil.which("java") and (wrapper.exists() or shutil.which("mvn"))):
        return None
    if not wrapper.exists():
        (_CACHE / "pom.xml").write_text(_POM)
        command = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        if subprocess.run(command, cwd=_CACHE, capture_output=True).returncode != 0:
            return None
        jars = shlex.quote(str(_CACHE / "jars" / "*"))
        java = "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xmn128m"
        wrapper.write_text(f'#!/bin/sh\nexec {java} -cp {jars} io.temporal.testserver.TestServer "$@"\n')
        wrapper.chmod(0o755)
    return str(wrapper)


def _from_sdk():
    async def download():
        await (await WorkflowEnvironment.start_time_skipping(download_dest_dir=str(_CACHE))).shutdown()

    if not any(_CACHE.glob("temporal-test-server*")):
        with contextlib.suppress(RuntimeError):
            asyncio.run(download())
    return next((str(path) for path in _CACHE.glob("temporal-test-server*") if os.access(path, os.X_OK)), None)


class Clock(WorkflowRunner):
    """Also the workers' workflow runner, so that it sees every activation of every workflow."""

    def __init__(self, environment):
        self.environment, self._sandbox = environment, SandboxedWorkflowRunner()

    def prepare_workflow(self, defn):
        self._sandbox.prepare_workflow(defn)

    def create_instance(self, det):
        instance = self._sandbox.create_instance(det)
        instance.activate = partial(self._activate, instance.activate)
        return instance


class ServerClock(Clock):
    async def skip(self, seconds):
        await self.environment.sleep(seconds)

    async def skip_until(self, condition):
        async def skip_and_look():
            with contextlib.suppress(RPCError):  # A skip waits for the activities, which may outlast its call.
                return condition() or await self.skip(600)

        await eventually(skip_and_look)

    def _activate(self, activate, activation):
        # Here a fetch is never cancelled, and runs to its end. This server stops skipping time after an activity is
        # cancelled before it starts, and rejects the workflow task for ever if one is cancelled just as it ends.
        completion = activate(activation)
        for command in list(completion.successful.commands):
            if command.HasField("request_cancel_activity"):
                completion.successful.commands.remove(command)
        return completion


class VirtualClock(Clock):
    """A timer fires almost at once, and the time that workflows see jumps to when it was due.

    One that is weeks away never fires, or a test would have to race what it ends.
    """

    def __init__(self, environment):
        super().__init__(environment)
        self._offset, self._due = 0.0, {}

    async def skip(self, seconds):
        self._offset += seconds

    async def skip_until(self, condition):
        await eventually(condition)

    def _activate(self, activate, activation):
        for job in activation.jobs:
            if job.HasField("fire_timer"):
                self._offset = max(self._offset, self._due[activation.run_id, job.fire_timer.seq] - time.time())
        now = time.time() + self._offset
        activation.timestamp.FromNanoseconds(int(now * 1e9))
        completion = activate(activation)
        for command in completion.successful.commands:
            if command.HasField("start_timer"):
                timeout = command.start_timer.start_to_fire_timeout
                self._due[activation.run_id, command.start_timer.seq] = now + timeout.ToTimedelta().total_seconds()
                if timeout.ToTimedelta() < timedelta(weeks=2):
                    timeout.FromTimedelta(min(timeout.ToTimedelta(), timedelta(milliseconds=200)))
        return completion


@workflow.defn(sandboxed=False)
class _WarmUp:
    @workflow.run
    async def run(self):
        pass


async def _warm_up(environment):
    """Java loads its classes during the first request, which on busy cores takes longer than duracrawl waits."""
    client, patience = environment.client, timedelta(minutes=3)
    handle = await client.start_workflow(_WarmUp.run, id="warm-up", task_queue="warm-up", rpc_timeout=patience)
    with environment.auto_time_skipping_disabled():
        async with Worker(client, task_queue="warm-up", workflows=[_WarmUp], max_cached_workflows=0):
            await handle.result()


@contextlib.asynccontextmanager
async def running_clock():
    _, program = chosen_clock()
    if program:
        async with await WorkflowEnvironment.start_time_skipping(
            test_server_existing_path=program, test_server_startup_timeout=timedelta(seconds=60)
        ) as environment:
            await _warm_up(environment)
            yield ServerClock(environment)
    else:
        with servers.Temporal() as server:
            yield VirtualClock(WorkflowEnvironment.from_client(await Client.connect(server.address)))

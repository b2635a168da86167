"""Publishing the number of workers that is wanted, and running the operator's command when it changes."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import time

from prometheus_client import Gauge

from duracrawl.model.environment import Config
from duracrawl.model.errors import DuracrawlError
from duracrawl.runtime.fleet.backlog import read_backlogs
from duracrawl.runtime.fleet.metrics import serve_metrics
from duracrawl.runtime.fleet.roster import read_roster
from duracrawl.runtime.fleet.scaling import Goal, Scaler
from duracrawl.store.opening import open_database
from duracrawl.temporal.workflows import Workflows

_WANTED = Gauge("duracrawl_workers_wanted", "Workers that would finish the backlog in the target time.")
_ON_DUTY = Gauge("duracrawl_workers", "Workers on duty.", ["role"])
_TASKS = Gauge("duracrawl_tasks_waiting", "Tasks that wait for a worker.", ["role"])
_COMMAND_SECONDS = 600

_log = logging.getLogger("duracrawl.autoscale")


class Autoscaler:
    def __init__(self, config: Config, goal: Goal, workflows: Workflows) -> None:
        self._database, self._scaler, self._workflows = open_database(config), Scaler(goal), workflows

    async def decide(self) -> dict[str, float]:
        backlogs, roster = await asyncio.to_thread(read_backlogs, self._database), await read_roster(self._workflows)
        wanted = self._scaler.wanted(backlogs, roster, time.monotonic())
        _WANTED.set(wanted)
        for role, tasks in roster.backlog.items():
            _TASKS.labels(role).set(tasks)
            _ON_DUTY.labels(role).set(sum(role in worker.roles for worker in roster.workers))
        return {
            "wanted": wanted,
            "on_duty": len(roster.workers),
            "backlog": sum(backlog.urls for backlog in backlogs),
            "worker_speed": round(self._scaler.worker_speed, 1),
        }

    async def run(self, command: str | None, seconds: float, metrics: tuple[str, int] | None) -> None:
        """Only the first look may fail. After that, a service that is away leaves the workers as they are."""
        facts, applied = await self.decide(), None
        _log.info("Watching the backlog", extra={"facts": {"database": self._database.name}})
        if metrics:
            serve_metrics(*metrics, self._database)
        while True:
            if facts["wanted"] != applied:
                _log.info("Workers wanted", extra={"facts": facts})
                if command is None or await _succeeds(command.replace("{n}", str(facts["wanted"]))):
                    applied = facts["wanted"]
            await asyncio.sleep(seconds)
            try:
                facts = await self.decide()
            except DuracrawlError as error:
                _log.warning("Cannot tell how many workers are wanted", extra={"facts": {"error": str(error)}})


async def _succeeds(command: str) -> bool:
    process = await asyncio.create_subprocess_shell(
        command, stdin=asyncio.subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True
    )
    try:
        await asyncio.wait_for(process.wait(), _COMMAND_SECONDS)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    if code := await process.wait():
        _log.error("The command failed, and will be run again", extra={"facts": {"exit_code": code}})
    return code == 0

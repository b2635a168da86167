"""The embedded stack's own process: it runs Temporal and a worker, restarts them, and stops when there is no work."""

import asyncio
import contextlib
import dataclasses
import logging
import logging.handlers
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from duracrawl.model.environment import Config
from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.wording import printable
from duracrawl.runtime.embedded import power_cuts, temporal_server
from duracrawl.runtime.embedded.faults import FaultRecorder, error_in
from duracrawl.runtime.embedded.idleness import is_needed
from duracrawl.runtime.embedded.state import (
    SUPERVISED_FLAG,
    WORKER_READY,
    StackFiles,
    StackState,
    code_version,
    storage_digest,
    worker_script,
    worker_settings,
)
from duracrawl.store.encryption import own_key_id
from duracrawl.store.file_locks import file_lock

LOG_BYTES = 5 * 1024 * 1024
LOG_BACKUPS = 2
_START_SECONDS = 60
_FAILED_STARTS = 4
_STOP_SECONDS = 11  # A worker ends itself after 10.

log = logging.getLogger("supervisor")


class Child:
    """A process whose output goes to the stack's log."""

    def __init__(self, name: str, process: asyncio.subprocess.Process, is_news: Callable[[str], bool]) -> None:
        self.name, self.process, self._is_news = name, process, is_news
        self.last_line, self.said_ready = "", False
        self._copying = asyncio.create_task(self._copy_output())

    @classmethod
    async def start(
        cls, name: str, command: Sequence[str], environment: Mapping[str, str], is_news: Callable[[str], bool] = bool
    ) -> "Child":
        pipe, merged = asyncio.subprocess.PIPE, asyncio.subprocess.STDOUT
        try:
            process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=merged, env={**os.environ, **environment}
            )
        except OSError as error:
            raise ServiceUnavailable(f"Cannot run {command[0]}: {error.strerror}") from error
        return cls(name, process, is_news)

    @property
    def is_alive(self) -> bool:
        return self.process.returncode is None

    async def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            if not self.is_alive or time.monotonic() > deadline:
                await asyncio.wait([self._copying], timeout=1)
                raise ServiceUnavailable(f"{self.name} did not start: {self.last_line or 'it said nothing'}")
            await asyncio.sleep(0.03)

    async def stop(self, *, gracefully: bool) -> None:
        for signal_number in (signal.SIGTERM, signal.SIGKILL) if gracefully else (signal.SIGKILL,):
            with contextlib.suppress(ProcessLookupError):
                self.process.send_signal(signal_number)
            deadline = time.monotonic() + _STOP_SECONDS
            while self.is_alive and time.monotonic() < deadline:
                await asyncio.sleep(0.02)

    async def _copy_output(self) -> None:
        assert self.process.stdout
        while not self.process.stdout.at_eof():
            with contextlib.suppress(ValueError):  # A line too long for the reader is dropped.
                if line := (await self.process.stdout.readline()).decode(errors="replace").rstrip():
                    if not error_in(line):  # An entry of the log is not what a process ends with.
                        self.last_line = printable(line, 300)
                    self.said_ready = self.said_ready or line == WORKER_READY
                    if self._is_news(line):
                        logging.getLogger(self.name).info("%s", printable(line, 4000))


class Supervisor:
    def __init__(self, config: Config, binary: Path) -> None:
        self._config, self._binary, self._files = config, binary, StackFiles(config.home)
        self._state = StackState(
            pid=os.getpid(),
            version=code_version(),
            storage=storage_digest(config),
            key_id=own_key_id(),
            settings=worker_settings(),
        )
        self._ports = temporal_server.USUAL_PORTS
        self._temporal: Child | None = None
        self._worker: Child | None = None
        self._locks = contextlib.ExitStack()
        self._faults = FaultRecorder(self._files.fault)

    async def run(self) -> None:
        self._faults.clear()
        self._publish()
        tasks = [asyncio.create_task(self._keep_children_alive()), asyncio.create_task(self._wait_until_idle())]
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, tasks[0].cancel)
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        errors = [end for end in await asyncio.gather(*tasks, return_exceptions=True) if isinstance(end, Exception)]
        with contextlib.suppress(OSError):
            self._publish(ready=False)
        # The worker first, so that it can still tell Temporal what its fetches have. Temporal has written all.
        for child in filter(None, (self._worker, self._temporal)):
            await child.stop(gracefully=child is self._worker and not errors)
        power_cuts.note_synced(self._files)
        if errors:
            log.error("Giving up", exc_info=errors[0])
            self._publish(error=str(errors[0]))
        else:
            log.info("Stopped")
            self._files.stay.unlink(missing_ok=True)
            self._files.state.unlink(missing_ok=True)

    async def _keep_children_alive(self) -> None:
        failed_starts, has_run = 0, False
        while True:
            try:
                await self._start_what_is_dead(failed_starts)
            except (ServiceUnavailable, OSError) as error:
                failed_starts += 1
                log.warning("%s", error)
                self._faults.record(str(error))
                if failed_starts >= _FAILED_STARTS and not has_run:
                    raise
                await asyncio.sleep(min(0.1 * 2 ** min(failed_starts, 10), 10))
                continue
            failed_starts, has_run = 0, True
            self._faults.clear()
            assert self._temporal and self._worker
            while self._temporal.is_alive and self._worker.is_alive:
                await asyncio.sleep(0.2)
            dead = self._worker if self._temporal.is_alive else self._temporal
            log.warning("%s ended with code %s; starting it again", dead.name, dead.process.returncode)

    async def _start_what_is_dead(self, failed_starts: int) -> None:
        self._publish(ready=False)
        # The worker never outlives its server: it would attach itself to whichever one took the port next.
        if self._worker:
            await self._worker.stop(gracefully=False)
        command = [sys.executable, str(worker_script()), SUPERVISED_FLAG]
        # glibc would give its threads many heaps, none of which can use what another has freed.
        environment = {"PYTHONSAFEPATH": ""} | _unless_set({"MALLOC_ARENA_MAX": "2"})
        worker = self._worker = await Child.start("worker", command, environment)
        if not (self._temporal and temporal_server.is_listening(self._temporal.process.pid, self._ports)):
            await self._start_temporal(failed_starts)
        assert worker.process.stdin
        worker.process.stdin.write(f"{self._state.address}\n".encode())
        await worker.wait_until(lambda: worker.said_ready)
        self._publish(ready=True, worker_pid=worker.process.pid)

    async def _start_temporal(self, failed_starts: int) -> None:
        database = self._files.temporal_database
        is_suspect = False
        if self._temporal:
            await self._temporal.stop(gracefully=False)
            is_suspect = failed_starts >= 2 and any(word in self._temporal.last_line for word in ("database", "SQL"))
        temporal_server.discard_unusable_file(database, is_suspect=is_suspect)
        # A failed start may be a race with another home's stack for the same ports.
        ports = self._ports = temporal_server.choose_ports((0, 0) if failed_starts else self._ports)
        command = temporal_server.server_command(self._binary, database, ports)
        environment = temporal_server.ENVIRONMENT | _unless_set(temporal_server.MEMORY_DEFAULTS)
        server = self._temporal = await Child.start("Temporal", command, environment, self._faults.read_log_line)
        await server.wait_until(lambda: temporal_server.is_listening(server.process.pid, ports))
        temporal_server.mark_file_usable(database)
        self._publish(
            address=f"127.0.0.1:{ports[0]}", ui_url=f"http://127.0.0.1:{ports[1]}", temporal_pid=server.process.pid
        )

    async def _wait_until_idle(self) -> None:
        idle_seconds, busy_at = self._config.idle_seconds, time.time()
        while True:
            await asyncio.sleep(min(max(idle_seconds / 10, 0.2), 15))
            if not self._files.alive_lock.exists():
                return  # The home was deleted.
            if self._files.stay.exists() or await is_needed(self._config):
                busy_at = time.time()
            elif time.time() - busy_at >= idle_seconds:
                # Held to the end, so that a command arriving now waits and then starts a new stack.
                is_ours = self._locks.enter_context(file_lock(self._files.change_lock, wait=False))
                used_at = self._files.last_used.stat().st_mtime if self._files.last_used.exists() else 0
                is_unused = is_ours and time.time() - used_at >= idle_seconds and not self._files.is_in_use()
                # A command may have brought work, and left, since the first look.
                if is_unused and not await is_needed(self._config):
                    log.info("Idle for %g s", idle_seconds)
                    return
                self._locks.close()

    def _publish(self, **changes: Any) -> None:
        self._state = dataclasses.replace(self._state, **changes)
        self._files.write_state(self._state)


def _unless_set(defaults: dict[str, str]) -> dict[str, str]:
    return {name: os.environ.get(name, value) for name, value in defaults.items()}


def log_to(path: Path) -> None:
    handler = logging.handlers.RotatingFileHandler(path, maxBytes=LOG_BYTES, backupCount=LOG_BACKUPS, encoding="utf-8")
    logging.basicConfig(level=logging.INFO, handlers=[handler], format="%(asctime)s %(name)s: %(message)s", force=True)
    logging.raiseExceptions = False  # Or a full disk would fill the unbounded stderr with complaints.


def main() -> None:
    config = Config.from_environment()
    files = StackFiles(config.home)
    log_to(files.log)
    with file_lock(files.alive_lock):
        supervisor = Supervisor(config, Path(sys.argv[1]))
        asyncio.run(supervisor.run())


if __name__ == "__main__":
    main()

"""Starting, finding and stopping the embedded stack of one home."""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator

import psutil

from duracrawl.model.environment import Config
from duracrawl.model.errors import ServiceUnavailable
from duracrawl.runtime.embedded.faults import recent_fault
from duracrawl.runtime.embedded.state import (
    MEMBER_VARIABLE,
    StackFiles,
    StackState,
    code_version,
    storage_digest,
    worker_settings,
)
from duracrawl.runtime.embedded.temporal_binary import obtain_temporal
from duracrawl.store.encryption import KEY_VARIABLE, own_key_id
from duracrawl.store.file_locks import file_lock, is_locked

_READY_SECONDS = 120
_STOP_SECONDS = 25
_REQUEST_SECONDS = 15  # A little more than Temporal is given to take a request.


class Stack:
    def __init__(self, config: Config, say: Callable[[str], None]) -> None:
        self._config, self._say, self._files = config, say, StackFiles(config.home)

    def running(self) -> StackState | None:
        return self._files.read_state() if is_locked(self._files.alive_lock) else None

    def was_killed(self) -> bool:
        """As opposed to stopped, or unable to start."""
        state = self._files.read_state()
        return state is not None and not state.error and not is_locked(self._files.alive_lock)

    def recent_fault(self) -> str:
        return recent_fault(self._files.fault) if self.running() else ""

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """A stop waits for the block, which is to start the stack and hand it a request."""
        self._config.make_home()
        with contextlib.ExitStack() as closing:
            try:
                # This waits only for the moment in which a stop looks.
                fcntl.flock(closing.enter_context(self._files.use_lock.open("a")), fcntl.LOCK_SH)
            except OSError as error:
                raise self._config.unusable_home(error) from error
            yield

    def ensure_running(
        self, *, stay: bool = False, check_key: Callable[[str], None] = lambda _key_id: None
    ) -> tuple[StackState, bool]:
        """Returns when the stack is ready, with whether this call started it.

        `check_key` gets the id of the key that the stack is to run with, before anything is stopped or started.
        """
        self._config.make_home()
        try:
            with file_lock(self._files.change_lock):
                self._files.last_used.touch()
                stay = stay or self._files.stay.exists()
                state = self.running()
                replacing = self._why_replace(state) if state else ""
                state = (
                    self._wait_until_ready(lambda: is_locked(self._files.alive_lock))
                    if state and not replacing
                    else None
                )
                check_key(state.key_id if state else own_key_id())
                if replacing:
                    self._say(replacing)
                is_new = state is None
                state = state or self._start()
                if stay:
                    self._files.stay.touch()
                self._files.last_used.touch()
                return state, is_new
        except OSError as error:
            raise self._config.unusable_home(error) from error

    def is_ready_as_it_is(self) -> bool:
        """Whether it runs with this process's code, settings and key. Like `ensure_running`, it counts as a use."""
        try:
            with file_lock(self._files.change_lock):
                self._files.last_used.touch()
                state = self.running()
                return bool(state and state.ready and state.key_id == own_key_id() and not self._why_replace(state))
        except OSError:
            return False

    def stop(self) -> bool:
        """Returns whether anything was running. A start, and requests that hold the stack, come first."""
        if not self._files.change_lock.exists():
            return False
        waited = 0.0
        try:
            while True:
                with file_lock(self._files.change_lock):
                    if waited >= _REQUEST_SECONDS or not self._files.is_in_use():
                        was_running = self._end_processes()
                        self._files.stay.unlink(missing_ok=True)
                        return was_running
                time.sleep(0.05)  # Without the lock, which such a request may yet need.
                waited += 0.05
        except OSError as error:
            raise self._config.unusable_home(error) from error

    def _why_replace(self, state: StackState) -> str:
        if state.version != code_version():
            return "Replacing the stack that another version of duracrawl left running."
        if state.storage != storage_digest(self._config):
            return "Replacing the stack, which was started with other settings for its storage."
        if own_key_id() not in ("", state.key_id):
            return f"Replacing the stack, which was started without this {KEY_VARIABLE}."
        if (own := worker_settings()).items() - state.settings.items():
            return f"Replacing the stack, which was started with another {' or '.join(own)}."
        return ""

    def _start(self) -> StackState:
        binary = obtain_temporal(self._say)
        self._end_processes()
        home = str(self._config.home)
        self._files.log.parent.mkdir(exist_ok=True)
        with self._files.crash_log.open("wb") as crash_log:
            supervisor = subprocess.Popen(
                [sys.executable, "-P", "-m", "duracrawl.runtime.embedded.supervisor", str(binary)],
                stdin=subprocess.DEVNULL,
                stdout=crash_log,
                stderr=crash_log,
                cwd=home,
                env={**os.environ, **worker_settings(), "DURACRAWL_HOME": home, MEMBER_VARIABLE: home},
                start_new_session=True,  # Out of reach of this terminal's Ctrl-C and hang-up.
            )
        threading.Thread(target=supervisor.wait, daemon=True).start()  # Or it stays a zombie of a long-lived caller.
        if state := self._wait_until_ready(lambda: supervisor.returncode is None):
            return state
        if (failed := self._files.read_state()) and failed.error:
            raise ServiceUnavailable(f"The embedded stack cannot start ({failed.error}); see {self._files.log}.")
        raise ServiceUnavailable(f"The embedded stack ended while starting; see {self._files.crash_log}.")

    def _wait_until_ready(self, is_alive: Callable[[], bool]) -> StackState | None:
        """None if the supervisor ends instead."""
        deadline = time.monotonic() + _READY_SECONDS
        while is_alive():
            if (state := self._files.read_state()) and state.ready:
                return state
            if time.monotonic() > deadline:
                cause = f" ({fault})" if (fault := self.recent_fault()) else ""
                raise ServiceUnavailable(
                    f"The embedded stack is not ready after {_READY_SECONDS} s{cause}; see {self._files.log}."
                )
            time.sleep(0.02)
        return None

    def _end_processes(self) -> bool:
        """Stop the supervisor, and whatever a killed one left behind."""
        members = self._members()
        state = self._files.read_state()
        if state and is_locked(self._files.alive_lock):
            with contextlib.suppress(ProcessLookupError):
                os.kill(state.pid, signal.SIGTERM)
            _wait_for(lambda: not is_locked(self._files.alive_lock))
        for process in self._members():
            with contextlib.suppress(psutil.Error):
                process.kill()
        _wait_for(lambda: not self._members())
        self._files.state.unlink(missing_ok=True)
        return bool(members)

    def _members(self) -> list[psutil.Process]:
        """Known by a mark in their environment, since a recorded process id may be someone else's by now."""
        members = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get(MEMBER_VARIABLE) == str(self._config.home):
                    members.append(process)
        return members


def _wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)

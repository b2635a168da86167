"""How the embedded Temporal server is run."""

import contextlib
import socket
from pathlib import Path

import psutil

from duracrawl.runtime.embedded.temporal_binary import TEMPORAL_CLI_VERSION

USUAL_PORTS = (7233, 8233)  # gRPC and Web UI.
ENVIRONMENT = {"TEMPORAL_VERSION_CHECK_DISABLED": "1", "TEMPORAL_NOTIFY_ON_NEW_VERSION": "false"}
# Unless the user has set them. With a fixed GOMEMLIMIT, the server would do little but collect once enough sites run.
MEMORY_DEFAULTS = {"GOGC": "50"}

# Raise the number if workflows change so much that they cannot go on from earlier histories. They then start afresh.
_FILE_VERSION = f"{TEMPORAL_CLI_VERSION} workflows 2"

_DYNAMIC_CONFIG = {
    # The server looks for new tasks 20 times a second by default, which made an activity's round trip 90 ms, not 25.
    "history.transferProcessorMaxPollRPS": "1000",
    "history.timerProcessorMaxTimeShift": '"100ms"',  # Or every short timer takes a second.
    "matching.enableFairness": "true",  # Or a small crawl's tasks wait behind all of a large one's.
}
_FOR_ONE_MACHINE = {
    "matching.numTaskqueueReadPartitions": "1",
    "matching.numTaskqueueWritePartitions": "1",
    # The defaults are for a cluster: 512 goroutines for each queue, and 128,000 workflows kept for an hour.
    **{f"history.{queue}ProcessorSchedulerWorkerCount": "16" for queue in ("transfer", "timer")},
    **{f"history.{queue}ProcessorSchedulerWorkerCount": "2" for queue in ("visibility", "memoryTimer", "archival")},
    "history.hostLevelCacheMaxSize": "2000",  # Twice the most sites of a crawl.
    "history.visibilityProcessorMaxPollRPS": "5",
    "history.enableTransitionHistory": "false",  # It serves replication.
}


def server_command(binary: Path, database: Path, ports: tuple[int, int]) -> list[str]:
    settings = _DYNAMIC_CONFIG | _FOR_ONE_MACHINE
    return [
        *(str(binary), "server", "start-dev", "--disable-config-env", "--disable-config-file"),
        *("--ip", "127.0.0.1", "--port", str(ports[0]), "--ui-port", str(ports[1]), "--db-filename", str(database)),
        *("--log-level", "error", "--log-format", "json"),
        # Commits are not synced. `power_cuts.py` says why that is safe.
        *("--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=1"),
        *(part for name, value in settings.items() for part in ("--dynamic-config-value", f"{name}={value}")),
    ]


def choose_ports(preferred: tuple[int, int]) -> tuple[int, int]:
    with socket.socket() as first, socket.socket() as second:
        return _bind(first, preferred[0]), _bind(second, preferred[1])


def is_listening(pid: int, ports: tuple[int, int]) -> bool:
    """Whether this very process has the ports. That something answers there would not show that it is ours."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        sockets = [entry for member in (process, *process.children()) for entry in member.net_connections("tcp4")]
        return set(ports) <= {entry.laddr.port for entry in sockets if entry.status == psutil.CONN_LISTEN}
    return False


def discard_unusable_file(database: Path, *, is_suspect: bool) -> None:
    """The server neither migrates its file nor recovers from a first start cut short. Crawls go on without it."""
    marker = _marker(database)
    if is_suspect or not (database.exists() and marker.exists() and marker.read_text() == _FILE_VERSION):
        marker.unlink(missing_ok=True)
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(f"{database}{suffix}").unlink(missing_ok=True)


def mark_file_usable(database: Path) -> None:
    marker = _marker(database)
    if not marker.exists():
        marker.write_text(_FILE_VERSION)


def _marker(database: Path) -> Path:
    return database.with_suffix(".version")


def _bind(listener: socket.socket, preferred: int) -> int:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", preferred))
    except OSError:
        listener.bind(("127.0.0.1", 0))
    return int(listener.getsockname()[1])

"""The time, CPU time and memory of a command, together with those of the embedded stack that works for it."""

import contextlib
import resource
import subprocess
import time
from collections.abc import Iterable
from typing import NamedTuple

import psutil

from tests.support.home import Home

MB = 1_000_000


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # The peak of the sum of resident sizes, which counts shared libraries once for each process.


def measure(command: subprocess.Popen, started: float, home: Home | None = None, cpu_before: float = 0) -> Usage:
    peak, reaped_before = 0.0, _cpu_of_ended_children()
    process = psutil.Process(command.pid)
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            _, errors = command.communicate(timeout=0.2)
            break
        peak = max(peak, megabytes_of([process, *stack_of(home)]))
    seconds = time.perf_counter() - started
    assert command.returncode == 0, errors
    return Usage(seconds, _cpu_of_ended_children() - reaped_before + cpu_of(stack_of(home)) - cpu_before, peak)


def stack_of(home: Home | None) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        if home and (state := home.stack):
            supervisor = psutil.Process(state.pid)
            return [supervisor, *supervisor.children(recursive=True)]
    return []


def megabytes_of(processes: Iterable[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total / MB


def cpu_of(processes: Iterable[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def _cpu_of_ended_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

"""What a run that was interrupted leaves behind. Its processes are known by a mark in their environment."""

import contextlib
import os
import shutil
import uuid

import psutil

from tests.support.scratch import scratch_root

_VARIABLE = "DURACRAWL_TEST_RUN"


def mark_this_run():
    os.environ[_VARIABLE] = uuid.uuid4().hex[:12]


def folder_prefix():
    return f"duracrawl-test-{os.environ.get(_VARIABLE, '')}-"


def clear_away():
    """Returns the commands of the processes that it had to end."""
    ended = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            environment = process.environ()
            # One that only forks ends by itself.
            if environment.get(_VARIABLE) == os.environ[_VARIABLE] and "FORKING_ROOM" not in environment:
                ended.append(" ".join(process.cmdline()).strip())
                process.kill()
    for folder in scratch_root().glob(f"{folder_prefix()}*"):
        shutil.rmtree(folder, ignore_errors=True)
    return ended

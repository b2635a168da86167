"""Telling whether Temporal's file may have lost its last commits.

Temporal does not sync them, since the crawl database is the truth. No kill can lose them, but a power cut can. So a
mark names the machine's boot while some are unsynced, and a worker that finds another boot's repairs what it may lack.
"""

import contextlib
from pathlib import Path

import psutil

from duracrawl.runtime.embedded.state import StackFiles
from duracrawl.store.segments import sync_path


def may_have_lost_commits(files: StackFiles) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return files.temporal_unsynced.read_text(errors="replace") != _boot()
    return False


def note_unsynced(files: StackFiles) -> None:
    """Once any repair is done, and before Temporal is given work."""
    with contextlib.suppress(OSError):  # On a full disk, the worker is needed to say so.
        (draft := files.temporal_unsynced.with_suffix(".draft")).write_text(_boot())
        sync_path(draft)
        sync_path(draft.replace(files.temporal_unsynced).parent)


def note_synced(files: StackFiles) -> None:
    """Once Temporal has stopped. A repair that is still due stays so."""
    with contextlib.suppress(OSError):
        if not may_have_lost_commits(files):
            database = files.temporal_database
            for path in (*database.parent.glob(f"{database.name}*"), database.parent):
                sync_path(path)
            files.temporal_unsynced.unlink()


def _boot() -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    return str(psutil.boot_time())  # On Linux, this moves when the clock is set.

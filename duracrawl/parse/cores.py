"""How many cores this process may keep busy."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def usable_cores(root: Path = Path("/")) -> int:
    """A container sees all of its machine's cores, whatever share of their time it is allowed."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([visible, *filter(None, map(_quota_in, _control_groups(root)))])


def _control_groups(root: Path) -> Iterator[Path]:
    """Our own and those above it, of both versions. In a container, the topmost may be all that there is."""
    with contextlib.suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = PurePosixPath(name.lstrip("/"))
                top = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
                yield from (top / each for each in (group, *group.parents))


def _quota_in(group: Path) -> int:
    """In cores, rounded up. 0 for none, which is written as `max` or -1."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError, ZeroDivisionError):
            quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
            return max(math.ceil(quota / period), 0)
    return 0

"""Ports that stay free while a test's server is switched off, or has yet to start."""

import contextlib
import itertools
import os
import random
import socket

# Below the range from which the system picks for other programs, and each test process has a share of its own.
_PROCESS = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OWN = range(20000 + _PROCESS, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
_CANDIDATES = itertools.cycle(random.SystemRandom().sample(_OWN, len(_OWN)))


def unused_port():
    for port in itertools.islice(_CANDIDATES, len(_OWN)):
        with socket.socket() as listener, contextlib.suppress(OSError):
            listener.bind(("127.0.0.1", port))
            return port
    raise OSError("No port is free.")

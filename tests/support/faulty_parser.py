"""A parser process that meets a different bad end for each of a few URLs, and parses the rest for real."""

import os
import signal
import sys
import time

from duracrawl.parse.page import parse
from duracrawl.parse.parser_process import serve


def parse_or_die(job):
    match job.url.rpartition("/")[2]:
        case "spins":
            sum(range(10**12))
        case "sleeps":
            time.sleep(3600)
        case "starves":  # As on a busy machine, it wants the CPU for long and is charged for little.
            signal.setitimer(signal.ITIMER_PROF, 0)
            until = time.monotonic() + 6 * float(sys.argv[1])
            while time.monotonic() < until:
                pass
        case "dawdles":
            signal.setitimer(signal.ITIMER_PROF, 0)
            sum(range(10**12))
        case "crashes":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hogs":
            bytearray(64 * 1024**3)
        case "raises":
            raise ValueError("no")
    return parse(job)


serve(parse_or_die)

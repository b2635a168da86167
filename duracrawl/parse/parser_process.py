"""The program that each process of the parser pool runs. It ends when its input does, so it outlives no worker."""

import contextlib
import gc
import logging
import os
import pickle
import resource
import signal
import sys
from collections.abc import Callable

from duracrawl.model.parsing import Parsed, ParseJob

MAX_MEMORY_BYTES = 2 * 1024**3


def serve(parse: Callable[[ParseJob], Parsed]) -> None:
    """Answer each job with a page, or with the text of the error. Messages are pickles behind an 8-byte length."""
    cpu_seconds = float(sys.argv[1])
    jobs, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable(logging.ERROR)
    with contextlib.suppress(OSError):  # A sandbox may not allow it.
        os.nice(5)  # Parsers fill every core. Requests, checkpoints and the user's commands go first.
    with contextlib.suppress(ValueError, OSError):  # macOS does not allow this limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))

    def send(message: object) -> None:
        data = pickle.dumps(message)
        answers.write(len(data).to_bytes(8) + data)
        answers.flush()

    gc.freeze()  # Or the collector goes through all that the libraries hold, again and again.
    gc.set_threshold(20_000)
    send("ready")
    while length := jobs.read(8):
        job = pickle.loads(jobs.read(int.from_bytes(length)))
        # SIGPROF ends the process even inside C code, and counts CPU time, so a busy machine fails no page.
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        answer: Parsed | str
        try:
            answer = parse(job)
        except MemoryError:
            answer = "the parser ran out of memory"
        except Exception as error:
            answer = f"the parser raised {type(error).__name__}: {error}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        send(answer)


if __name__ == "__main__":
    from duracrawl.parse.page import parse

    serve(parse)

"""The program that each process of the parser pool runs. It ends when its input does, so it outlives no worker."""

import contextlib
import gc
import importlib
import logging
import os
import pickle
import resource
import select
import signal
import sys
from collections.abc import Callable

from duracrawl.model.parsing import Parsed, ParseJob
from duracrawl.parse.loading import load

MAX_MEMORY_BYTES = 2 * 1024**3
_TIDY_AFTER_BYTES = 32 * 1024**2
_MOST_KEPT_BYTES = 160 * 1024**2  # Beyond its size at the start. The language model takes a third of that.
_SMALL_PAGE_BYTES = 512 * 1024
# What a page may need. An eager parser loads these while it waits for its first.
_FOR_TEXT = ("duracrawl.parse.published", "duracrawl.parse.text.extraction", "py3langid", "courlan", "trafilatura")


class _Memory:
    """A page with 100,000 links takes over 400 MB, which the process would keep for good."""

    def __init__(self) -> None:
        self._size = _gauge_of_memory()
        self._needed = self._tidy = self._latest = self._size()

    def give_back(self, *, is_growth_needed: bool) -> bool:
        """Whether enough went back. What libraries cache, or lxml keeps of tag names, goes only with the process."""
        before, self._latest = self._latest, self._size()
        if self._latest > self._tidy + _TIDY_AFTER_BYTES:
            import ctypes

            gc.collect()
            # glibc keeps what is freed for as long as anything above it in the heap is in use.
            with contextlib.suppress(AttributeError, OSError):
                ctypes.CDLL(None).malloc_trim(0)
            self._tidy = self._latest = self._size()
        self._tidy = min(self._tidy, self._latest)
        if is_growth_needed:
            self._needed += self._latest - before
        return self._latest <= self._needed + _MOST_KEPT_BYTES


def _gauge_of_memory() -> Callable[[], int]:
    """It gives the resident size. It is read after every page, which on Linux is far cheaper without psutil."""
    try:
        figures = os.open("/proc/self/statm", os.O_RDONLY)
    except OSError:
        import psutil

        process = psutil.Process()
        return lambda: int(process.memory_info().rss)
    return lambda: int(os.pread(figures, 256, 0).split()[1]) * resource.getpagesize()


def serve(parse: Callable[[ParseJob], Parsed]) -> None:
    """Answer each job with a page, or with the text of the error. Messages are pickles behind an 8-byte length.

    An answer ends with a byte that says whether the process goes on. It does not if it has kept too much memory.
    """
    cpu_seconds = float(sys.argv[-1])
    jobs, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable(logging.ERROR)
    with contextlib.suppress(OSError):  # A sandbox may not allow it.
        os.nice(5)  # Parsers fill every core. Requests, checkpoints and the user's commands go first.
    with contextlib.suppress(ValueError, OSError):  # macOS does not allow this limit.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))

    def send(data: bytes, goes_on: bool) -> None:
        answers.writelines([len(data).to_bytes(8), data, bytes([goes_on])])
        answers.flush()

    gc.freeze()  # Or the collector goes through all that the libraries hold, again and again.
    gc.set_threshold(20_000)
    memory, goes_on = _Memory(), True
    send(pickle.dumps("ready"), goes_on)
    for name in _FOR_TEXT if "--eager" in sys.argv else ():
        if not select.select([jobs], [], [], 0)[0]:
            importlib.import_module(name)
    while goes_on and (length := jobs.read(8)):
        job = pickle.loads(jobs.read(int.from_bytes(length)))
        answer, size = _answer(parse, job, cpu_seconds)
        # A hook may load a model of any size, which a new process would only load again.
        is_growth_needed = bool(job.hooks) and size < _SMALL_PAGE_BYTES
        data = pickle.dumps(answer)
        del job, answer
        goes_on = memory.give_back(is_growth_needed=is_growth_needed)
        send(data, goes_on)
        del data


def _answer(parse: Callable[[ParseJob], Parsed], job: ParseJob, cpu_seconds: float) -> tuple[Parsed | str, int]:
    """With the size of the body."""
    # SIGPROF ends the process even inside C code, and counts CPU time, so a busy machine fails no page.
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    size = 0
    try:
        if not isinstance(loaded := load(job), ParseJob):
            return loaded, size
        size = len(loaded.body)
        return parse(loaded), size
    except MemoryError:
        return "the parser ran out of memory", size
    except Exception as error:
        return f"the parser raised {type(error).__name__}: {error}", size
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    gc.set_threshold(20_000)
    from duracrawl.parse.page import parse

    serve(parse)

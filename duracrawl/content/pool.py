"""Parser processes, one per core.

Each takes one page at a time, so a hang or a crash names its page and costs no other. The standard library's pools
can do neither: they cannot stop one task, and one dead process breaks them all.
"""

import asyncio
import contextlib
import os
import pickle
import signal
import sys
from collections.abc import Sequence

from duracrawl.content.jobs import Parsed, ParseJob
from duracrawl.errors import ServiceUnavailable

PARSER_COMMAND = (sys.executable, "-P", "-Wignore", "-m", "duracrawl.content.parser_process")
PARSE_TRIES = 3
_WALL_TIME_FACTOR = 4  # For a parser that is stuck without using the CPU.


class PoisonPage(Exception):
    """The page hung, crashed or exhausted the parser on every try."""


class _Parser:
    def __init__(self, command: Sequence[str], cpu_seconds: float) -> None:
        self._command, self._cpu_seconds = command, cpu_seconds
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> asyncio.subprocess.Process:
        if self._process is None or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                *self._command,
                str(self._cpu_seconds),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
            try:
                await asyncio.wait_for(self._receive(self._process), 120)
            except (asyncio.IncompleteReadError, TimeoutError) as error:
                await self.stop()
                raise ServiceUnavailable("A parser process could not start; see the worker's log.") from error
        return self._process

    async def parse(self, job: ParseJob) -> Parsed | str:
        """The page, or what went wrong."""
        process = await self.start()
        assert process.stdin
        try:
            async with asyncio.timeout(self._cpu_seconds * _WALL_TIME_FACTOR):
                data = pickle.dumps(job)
                process.stdin.write(len(data).to_bytes(8) + data)
                return await self._receive(process)
        except TimeoutError:
            await self.stop()
            return "the parser hung"
        except asyncio.IncompleteReadError:
            code = await process.wait()
            if code == -signal.SIGPROF:
                return f"parsing took more than {self._cpu_seconds:g} s"
            return f"the parser crashed ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})"

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    @staticmethod
    async def _receive(process: asyncio.subprocess.Process) -> Parsed | str:
        assert process.stdout
        length = int.from_bytes(await process.stdout.readexactly(8))
        answer: Parsed | str = pickle.loads(await process.stdout.readexactly(length))
        return answer


class ParserPool:
    def __init__(self, cpu_seconds: float, command: Sequence[str] = PARSER_COMMAND) -> None:
        self.size = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._parsers = [_Parser(command, cpu_seconds) for _ in range(self.size)]
        # The last one used is used first, so a light load on a large machine starts few processes.
        self._idle = list(self._parsers)
        self._turns = asyncio.Semaphore(self.size)

    async def warm_up(self) -> None:
        with contextlib.suppress(ServiceUnavailable):  # The first page meets the same fault, and reports it.
            await asyncio.gather(*(self._run(None) for _ in range(min(2, self.size))))

    async def parse(self, job: ParseJob) -> Parsed:
        """Raises `PoisonPage`. Several tries, because a parser may also be killed from outside."""
        for _ in range(PARSE_TRIES):
            answer = await self._run(job)
            if answer is not None and not isinstance(answer, str):
                return answer
        raise PoisonPage(f"{answer}, in {PARSE_TRIES} tries")

    async def close(self) -> None:
        for parser in self._parsers:
            await parser.stop()

    async def _run(self, job: ParseJob | None) -> Parsed | str | None:
        async with self._turns:
            parser = self._idle.pop()
            try:
                await parser.start()
                return await parser.parse(job) if job else None
            except asyncio.CancelledError:
                await parser.stop()  # Its late answer would be taken for the next page's.
                raise
            finally:
                self._idle.append(parser)

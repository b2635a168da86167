"""Parser processes, one per core.

Each answers its pages one by one and in order, so a hang or a crash names its page and costs no other. The standard
library's pools can do neither: they cannot stop one task, and one dead process breaks them all.
"""

import asyncio
import contextlib
import fcntl
import math
import os
import pickle
import signal
import socket
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import psutil

from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.parsing import Parsed, ParseJob
from duracrawl.parse.cores import usable_cores

PARSER_COMMAND = (sys.executable, "-P", "-Wignore", "-m", "duracrawl.parse.parser_process")
EAGER_PARSER_COMMAND = (*PARSER_COMMAND, "--eager")
PARSE_TRIES = 3
PAGES_AHEAD = 24  # Sent to a process before it is free, so that it does not wait whenever the worker is busy.
_BYTES_AHEAD = 512 * 1024
_USUAL_COMPRESSION = 4
_QUICK_SECONDS = 0.25  # No page is sent ahead after a slower answer, since another process may be free sooner.
# To wake for each answer costs the worker more than the answer. With this many pages sent, it lets some gather,
_GATHER_FROM = 8
_GATHER_SECONDS = 0.0003  # for this long for each, which is less than a page takes.
_READ_BYTES = 64 * 1024
_LOOK_FACTOR = 2  # A parser is hung if it uses no CPU for this many times its limit on CPU time,
_MOST_LOOKS = 10  # or after this many such spans. One that still gets on may only be on a busy machine.
_LAST_LOOK = 1 / 50  # Of such a span, for an answer that is already in the pipe.
_START_SECONDS = 120


class PoisonPage(Exception):
    """The page hung, crashed or exhausted the parser on every try."""


class _Order(NamedTuple):
    job: ParseJob
    answer: asyncio.Future[Parsed | str]  # The page, or what went wrong.

    @property
    def weight(self) -> int:
        if self.job.is_document:  # Even a small PDF can take long.
            return _BYTES_AHEAD
        if place := self.job.stored_at:
            return _USUAL_COMPRESSION * (place.rendered or place.response)[1]
        return len(self.job.body)


class _Parser:
    def __init__(self, command: Sequence[str], cpu_seconds: float, on_answer: Callable[[], None]) -> None:
        self._command, self._cpu_seconds, self._on_answer = command, cpu_seconds, on_answer
        self._process: asyncio.subprocess.Process | None = None
        self._answers: socket.socket | None = None  # Unlike a stream, it is read only when that is asked for.
        self._unread = bytearray()

    async def start(self) -> asyncio.subprocess.Process:
        if self._process is None or self._process.returncode is not None:
            await self.stop()
            self._answers, its_end = socket.socketpair()
            self._answers.setblocking(False)
            with its_end:
                self._process = await asyncio.create_subprocess_exec(
                    *self._command,
                    str(self._cpu_seconds),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=its_end.fileno(),
                    env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                )
            assert self._process.stdin
            with contextlib.suppress(AttributeError, OSError):  # Only Linux can, and up to a limit.
                fcntl.fcntl(self._process.stdin.get_extra_info("pipe"), fcntl.F_SETPIPE_SZ, _BYTES_AHEAD)
            try:
                await asyncio.wait_for(self._receive(), _START_SECONDS)
                self._take_answer()
            except (EOFError, TimeoutError) as error:
                await self.stop()
                raise ServiceUnavailable("A parser process could not start; see the worker's log.") from error
        return self._process

    async def work_off(self, waiting: deque[_Order], parsers: int) -> None:
        """Returns when no order is left, or when the process has ended. The pages that it did not get to go back."""
        process, sent, ahead = await self.start(), deque[_Order](), 1
        assert process.stdin
        try:
            while self._process:
                if len(sent) <= ahead // 2:
                    share = min(math.ceil(len(waiting) / parsers), ahead - len(sent))
                    process.stdin.write(b"".join(map(_message, _take(share, waiting, sent))))
                if not sent:
                    return
                asked_at = time.monotonic()
                if len(sent) >= _GATHER_FROM and not self._has_answer():
                    await asyncio.sleep(len(sent) * _GATHER_SECONDS)
                answer, order = await self._next_answer(process), sent.popleft()
                ahead = min(ahead + 1, PAGES_AHEAD) if time.monotonic() < asked_at + _QUICK_SECONDS else 1
                self._on_answer()
                if not order.answer.done():
                    order.answer.set_result(answer)
        finally:
            waiting.extendleft(reversed(sent))

    async def _next_answer(self, process: asyncio.subprocess.Process) -> Parsed | str:
        if not self._has_answer() and (problem := await self._wait_for_answer(process)):
            return problem
        answer, goes_on = self._take_answer()
        if not goes_on:
            await self.stop()
        return answer

    async def _wait_for_answer(self, process: asyncio.subprocess.Process) -> str | None:
        """Returns what went wrong."""
        loop, interval = asyncio.get_running_loop(), self._cpu_seconds * _LOOK_FACTOR
        next_look: asyncio.TimerHandle

        def look(number: int, used_before: float) -> None:
            nonlocal next_look
            if (used := _cpu_seconds_of(process.pid)) > used_before and number < _MOST_LOOKS:
                next_look = loop.call_later(interval, look, number + 1, used)
            else:
                limit.reschedule(loop.time() + interval * _LAST_LOOK)

        next_look = loop.call_later(interval, look, 1, 0)
        try:
            async with asyncio.timeout(None) as limit:
                await self._receive()
        except TimeoutError:
            await self.stop()
            return "the parser hung"
        except EOFError:
            self._process, code = None, await process.wait()
            if code == -signal.SIGPROF:
                return f"parsing took more than {self._cpu_seconds:g} s"
            return f"the parser crashed ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})"
        finally:
            next_look.cancel()
        return None

    async def stop(self) -> None:
        process, self._process = self._process, None
        with self._answers or contextlib.nullcontext():
            self._answers, self._unread = None, bytearray()
            if process is not None:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
                await process.communicate()

    async def _receive(self) -> None:
        assert self._answers
        while not self._has_answer():
            if not (data := await asyncio.get_running_loop().sock_recv(self._answers, _READ_BYTES)):
                raise EOFError
            self._unread += data

    def _has_answer(self) -> bool:
        return len(self._unread) > 8 + int.from_bytes(self._unread[:8])

    def _take_answer(self) -> tuple[Parsed | str, bool]:
        """The answer, and whether the process takes another page."""
        end = 8 + int.from_bytes(self._unread[:8])
        answer, goes_on = pickle.loads(self._unread[8:end]), bool(self._unread[end])
        del self._unread[: end + 1]
        return answer, goes_on


def _cpu_seconds_of(pid: int) -> float:
    with contextlib.suppress(psutil.Error):
        times = psutil.Process(pid).cpu_times()
        return times.user + times.system
    return 0


def _take(share: int, waiting: deque[_Order], sent: deque[_Order]) -> list[_Order]:
    """Moves orders from `waiting` to `sent`, and drops those that nobody waits for any more."""
    taken, room = list[_Order](), _BYTES_AHEAD - sum(order.weight for order in sent)
    while waiting and len(taken) < share and room > 0:
        if not (order := waiting.popleft()).answer.done():
            taken.append(order)
            room -= order.weight
    sent.extend(taken)
    return taken


def _message(order: _Order) -> bytes:
    data = pickle.dumps(order.job)
    return len(data).to_bytes(8) + data


class ParserPool:
    """`answers` counts every try of a page that has ended, well or badly.

    While any page waits, it goes up at least every `longest_silence` seconds: the time for a process to start, and
    then to be given up as hung.
    """

    def __init__(self, cpu_seconds: float, command: Sequence[str] = PARSER_COMMAND, size: int | None = None) -> None:
        self.size = size or usable_cores()
        self.answers = 0
        self.longest_silence: float = _START_SECONDS + cpu_seconds * _LOOK_FACTOR * (_MOST_LOOKS + _LAST_LOOK)
        self._parsers = [_Parser(command, cpu_seconds, self._count_answer) for _ in range(self.size)]
        # The last one used is used first, so a light load on a large machine starts few processes.
        self._idle = list(self._parsers)
        self._waiting: deque[_Order] = deque()
        self._shifts: set[asyncio.Task[None]] = set()

    def warm_up(self) -> None:
        for _ in range(2):
            self._put_one_to_work()

    async def parse(self, job: ParseJob) -> Parsed:
        """Raises `PoisonPage`. Several tries, because a parser may also be killed from outside."""
        for _ in range(PARSE_TRIES):
            self._waiting.append(order := _Order(job, asyncio.get_running_loop().create_future()))
            self._put_one_to_work()
            if not isinstance(answer := await order.answer, str):
                return answer
        raise PoisonPage(f"{answer}, in {PARSE_TRIES} tries")

    async def close(self) -> None:
        for shift in self._shifts:
            shift.cancel()
        await asyncio.gather(*self._shifts, return_exceptions=True)
        for parser in self._parsers:
            await parser.stop()

    def _count_answer(self) -> None:
        self.answers += 1

    def _put_one_to_work(self) -> None:
        if self._idle:
            self._shifts.add(shift := asyncio.create_task(self._work(self._idle.pop())))
            shift.add_done_callback(self._shifts.discard)

    async def _work(self, parser: _Parser) -> None:
        while True:
            try:
                await parser.work_off(self._waiting, self.size)
            except Exception as error:  # Ours, and no page's. Whoever is next in line reports it.
                await parser.stop()
                self._count_answer()
                if self._waiting and not (answer := self._waiting.popleft().answer).done():
                    answer.set_exception(error)
            if not self._waiting:
                self._idle.append(parser)
                return
            self._put_one_to_work()  # The pages that came back need not wait for a new process.

import asyncio
import contextlib
import platform
import sys

import psutil
import pytest

from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.parsing import ParseJob, Refused
from duracrawl.model.states import Cause
from duracrawl.parse.page import parse
from duracrawl.parse.pool import PARSE_TRIES, ParserPool, PoisonPage

# It starts at once, since it imports no library for HTML. A page's title is the process that parsed it.
TOY_PARSER = """
import os
from duracrawl.model.parsing import ParsedPage
from duracrawl.parse.parser_process import serve

kept = []

def parse(job):
    if job.url == "raises":
        raise ValueError
    if job.url == "keeps":
        kept.append(b"x" * 200_000_000)
    if job.url == "frees":  # In small pieces, below one that stays, as with the tree of a large page.
        pieces = [b"x" * (50_000 + number % 2) for number in range(4000)]
        kept.append(pieces.pop())
    return ParsedPage(title=str(os.getpid()), text=job.url)

serve(parse)
"""


@contextlib.asynccontextmanager
async def toy_pool(program=TOY_PARSER):
    pool = ParserPool(30, [sys.executable, "-c", program])
    try:
        yield pool
    finally:
        await pool.close()


def job(name, **details):
    return ParseJob(url=name, body=b"", **details)


async def test_every_try_counts_as_an_answer():
    async with toy_pool() as pool:
        await asyncio.gather(*(pool.parse(job("fine")) for _ in range(5)))
        with pytest.raises(PoisonPage):
            await pool.parse(job("raises"))
        assert pool.answers == 5 + PARSE_TRIES
    async with toy_pool("pass") as pool:
        with pytest.raises(ServiceUnavailable):
            await pool.parse(job("fine"))
        assert pool.answers == 1


def test_the_longest_silence_is_a_start_and_a_hang():
    assert ParserPool(30).longest_silence == pytest.approx(120 + 601.2)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Other allocators differ in what they keep.")
async def test_memory_that_a_page_has_freed_goes_back_without_a_new_process():
    async with toy_pool() as pool:
        parser = psutil.Process(int((await pool.parse(job("fine"))).title))
        before = parser.memory_info().rss
        assert int((await pool.parse(job("frees"))).title) == parser.pid
        assert parser.memory_info().rss < 2 * before


async def test_a_parser_that_keeps_memory_is_replaced_at_no_cost_to_any_page():
    names = ["keeps" if number == 40 else str(number) for number in range(100)]
    async with toy_pool() as pool:
        pages = await asyncio.gather(*(pool.parse(job(name)) for name in names))
        assert [page.text for page in pages] == names
        assert pool.answers == len(names)
        assert not psutil.pid_exists(int(pages[40].title))


async def test_a_parser_is_not_replaced_for_what_a_hook_has_loaded():
    async with toy_pool() as pool:
        first, second = [await pool.parse(job(name, hooks=["model"])) for name in ("keeps", "fine")]
        assert first.title == second.title


def links_under(base_length, references):
    body = f'<base href="/{"x" * base_length}/">' + "".join(f'<a href="{each}">.</a>' for each in references)
    return parse(ParseJob(url="http://a.test/", body=body.encode(), text_format="none"))


def test_a_page_whose_links_together_are_huge_is_too_large():
    assert links_under(8000, range(3000)) == Refused(Cause.TOO_LARGE, "its links come to more than 20 MiB")
    assert len(links_under(8000, range(2500)).links) == 2500


def test_a_base_too_long_for_a_url_is_not_read_again_for_many_links():
    assert links_under(100_000, (f"/{number}" for number in range(300))).cause == Cause.TOO_LARGE
    assert links_under(100_000, ["/a"]).links == ["http://a.test/a"]

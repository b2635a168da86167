"""The official MCP client against `crawl mcp` and `crawl serve`."""

import os
import re

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from duracrawl.api.mcp.replies import start_of_anchor
from tests.support.manual import MANUAL, serving_folder
from tests.support.serving import TOKEN, serving
from tests.support.site import Reply, page, tree


def agent(home, *flags, **options):
    program, *arguments = home.command
    server = StdioServerParameters(command=program, args=[*arguments, "mcp", *flags], env=os.environ | home.environment)
    return Client(server, **options)


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    assert len(result.content[0].text) < 16_000
    return result.structured_content or result.content[0].text


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def finish(client, crawl):
    while not crawl["has_ended"]:
        crawl = await call(client, "crawl_status", crawl_id=crawl["crawl_id"], wait_seconds=30)
    return crawl


@pytest.fixture
def manual():
    if not MANUAL.exists():
        pytest.skip("needs Debian's postgresql-doc-15")
    with serving_folder(MANUAL) as server:
        yield server.url


async def test_an_agent_crawls_a_manual_and_finds_the_section_for_a_question(home, manual):
    async with agent(home, "--allow-private") as client:
        crawl = await call(
            client,
            "start_crawl",
            url=manual,
            include=["/(runtime-config|sql-co|sql-create|maintenance|routine|datatype)"],
        )
    async with agent(home, "--allow-private", mode="legacy") as client:
        assert (await finish(client, crawl))["pages"] > 80
        for question, place in {
            "How do I prevent transaction ID wraparound failures?": "routine-vacuuming.html#VACUUM-FOR-WRAPAROUND",
            "How can I build an index without locking out writes?": "#SQL-CREATEINDEX-CONCURRENTLY",
        }.items():
            best = (await call(client, "search_crawl", query=question, crawl_id=crawl["crawl_id"]))["results"][0]
            assert best["url"].endswith(place)
        text = await call(client, "read_page", url=best["url"], crawl_id=crawl["crawl_id"], offset=best["offset"])
        assert "CONCURRENTLY" in text[:2500]


async def test_long_replies_come_in_parts_that_make_the_whole(home, site):
    lines = [f"Line {number} of the log of the harbour." for number in range(1500)]
    site.serve(tree(700, fanout=100) | {"/log": Reply('<html lang="en"><main><p>' + "<p>".join(lines))})
    async with agent(home, "--allow-private") as client:
        parts = [await call(client, "get_page", url=site.url("/log"))]
        while more := re.search(r"offset=(\d+)\]$", parts[-1]):
            parts.append(await call(client, "get_page", url=site.url("/log"), offset=int(more[1])))
        assert re.findall(r"(?m)^Line.*", "\n".join(parts)) == lines and site.page_hits["/log"] == 1 < len(parts)
        replies = [await call(client, "map_site", url=site.url())]
        while offset := replies[-1]["next_offset"]:
            replies.append(await call(client, "map_site", url=site.url(), offset=offset))
        urls = [url for reply in replies for url in reply["urls"]]
        assert len(set(urls)) == len(urls) == replies[0]["total"] and len(replies) > 1


async def test_over_http_an_agent_sees_what_changed(home, site):
    site.serve({"/": page("/fees"), "/fees": page(text="A berth costs ten crowns.")})
    with serving(home, "--allow-private", "--token", TOKEN) as server:
        assert server.post("/mcp", json={}).status_code == 401
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=90, trust_env=False) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http)) as client,
        ):
            first = await finish(client, await call(client, "start_crawl", url=site.url()))
            site.serve({"/fees": page(text="A berth costs twelve crowns.")})
            second = await finish(client, await call(client, "start_crawl", url=site.url(), since=first["crawl_id"]))
            [change] = (await call(client, "list_changes", crawl_id=second["crawl_id"]))["changes"]
            assert change["url"] == site.url("/fees") and "twelve" in change["passages"][0]["new"]
            assert second["crawl_id"] in [each["crawl_id"] for each in (await call(client, "list_crawls"))["crawls"]]
            assert "has not come across" in await refusal(client, "read_page", url="/x", crawl_id=first["crawl_id"])


async def test_an_agent_gets_no_file_and_no_private_address(home, site):
    async with agent(home) as client:
        for tool in ("get_page", "map_site", "start_crawl"):
            assert "crawl mcp --allow-private" in await refusal(client, tool, url=site.url())
            assert "only http and https" in await refusal(client, tool, url="file:///etc/passwd")
        arguments = {name for tool in (await client.list_tools()).tools for name in tool.input_schema["properties"]}
    assert "url" in arguments and not arguments & {"hook", "proxy", "cookies_file", "output", "config"}
    assert site.requests == []


def test_a_long_page_is_read_from_the_heading_that_its_anchor_names():
    text = "Waves.\n" * 3000 + "## 8.6. User-defined `Tides`\n\nHere."
    assert [start_of_anchor(text, f"http://a.test/#{name}") for name in ("user-defined-tides", "other", "")] == [
        21_000,
        0,
        0,
    ]

import asyncio
import json

import pytest
from sqlalchemy import event

from duracrawl import InvalidInput
from tests.support.frontier import Frontier
from tests.support.serving import serving
from tests.support.site import Reply, tree


def server_sent(response):
    number = None
    for line in response.iter_lines():
        if line.startswith("id: "):
            number = int(line[4:])
        elif line.startswith("data: "):
            sent = json.loads(line[6:])
            assert sent["number"] == number
            yield sent


async def test_a_listener_that_reconnects_even_to_another_server_gets_every_event_once_and_in_order(home, site):
    site.serve(tree(120) | {"/100": Reply(status=404)})
    released, heard = site.hold_after(10), []
    with serving(home) as first, serving(home) as second:
        crawl_id = await home.start(site.url(), concurrency=2)
        watcher = home.spawn("watch", crawl_id, "--json")
        for api, enough in ((first, 3), (second, 8), (first, 15), (second, None)):
            if enough is None:
                assert (await home.client.status(crawl_id)).state == "running"
                released.set()
            last = {"last-event-id": str(heard[-1]["number"])} if heard else {}
            with api.stream("GET", f"/crawls/{crawl_id}/events", headers=last) as response:
                assert response.headers["content-type"].startswith("text/event-stream")
                for sent in server_sent(response):
                    heard.append(sent)
                    if len(heard) == enough:
                        break
        assert first.get(f"/crawls/{crawl_id}/events", params={"after": len(heard)}).status_code == 204
        assert first.get(f"/crawls/{crawl_id}/events", params={"after": len(heard) + 1}).status_code == 422

    def data_of(kind, key):
        return [sent["data"][key] for sent in heard if sent["type"] == kind]

    assert [sent["number"] for sent in heard] == list(range(1, len(heard) + 1))
    assert sorted(data_of("page", "url")) == sorted(site.url(path) for path in tree(120) if path != "/100")
    assert (data_of("failure", "cause"), data_of("site", "state")) == (["HTTP 404"], ["running", "completed"])
    assert (data_of("crawl", "state"), data_of("progress", "queued")[-1]) == (["pending", "running", "completed"], 0)
    assert ([json.loads(line) for line in watcher.communicate()[0].splitlines()], watcher.returncode) == (heard, 0)
    assert home.run("watch", crawl_id, "--after", len(heard) - 1).stdout.endswith(f"{crawl_id} completed\n")


async def test_a_hundred_listeners_cost_the_database_what_one_does(tmp_path, site, each_database):
    site.serve(tree(200))
    frontier, statements = Frontier(tmp_path, site, extract="none"), []
    alone, shared = frontier.home.client, frontier.home.client
    for client in (alone, shared):
        await client.status()
        event.listen(
            client._database._backend.reader, "before_cursor_execute", lambda *_, who=client: statements.append(who)
        )

    async def listen(client):
        return [heard.number async for heard in client.events("c")]

    listeners = asyncio.gather(listen(alone), *(listen(shared) for _ in range(100)))
    await frontier.finish(await frontier.past_the_seed())
    expected = list(range(1, (await frontier.home.client.status()).last_event + 1))
    assert await listeners == [expected] * 101
    assert statements.count(shared) <= 2 * statements.count(alone)  # They look at slightly different moments.


async def test_a_repeated_checkpoint_adds_no_event_and_commands_add_theirs(tmp_path, site):
    site.serve(tree(60))
    frontier = Frontier(tmp_path, site)
    request = frontier.request(await frontier.work((await frontier.past_the_seed())[0]))
    frontier.send(request)
    client = frontier.home.client
    last = (await client.status()).last_event
    frontier.send(request)
    await client.pause("c")
    await client.cancel("c")
    assert [heard.data["state"] async for heard in client.events("c", after=last) if heard.type != "progress"] == [
        "paused",
        "cancelled",
    ]
    with pytest.raises(InvalidInput, match="no event 999"):
        await anext(client.events("c", after=999))

"""The overview page in a browser, and a site for it to show."""

import contextlib

from tests.support.browser import browser_tab
from tests.support.site import Reply, one_by_one, page, redirect

HOSTILE = "<script>window.wasRun = true</script><img src=x onerror='window.wasRun = true'>"
ESCAPED = HOSTILE.replace("<", "&lt;")
BOATS = ("Albatross", "Bittern", "Curlew", "Dunlin", "Eider", "Fulmar", "Gannet", "Heron")
LONG = "/log/" + "a-very-long-name-" * 9


def shop(**prices):
    prices = {"Anchor": "£40", "Buoy": "£12", "Cleat": "£3", ESCAPED: "£1"} | prices
    rows = "".join(f"<li class=product><h2>{name}</h2> <b>{price}</b></li>" for name, price in prices.items())
    return Reply(f"<!doctype html><html lang=en><title>Chandlery</title><h1>Chandlery</h1><ul>{rows}</ul>")


def harbour(voyages):
    logs = {
        f"/log/{n}": page(title=f"{BOATS[n % 8]}, voyage {n}", text=f"Voyage {n} was calm.") for n in range(voyages)
    }
    others = {
        "/shop": shop(),
        "/odd": page(title=ESCAPED, text=f"A narwhal wrote {ESCAPED}"),
        LONG: page(text="The longest voyage."),
        "/tides?day=(1)": one_by_one(Reply(status=404), page(title="Tides", text="High water is at 06:12.")),
        "/ferry": Reply(status=410),
        "/weather": one_by_one(Reply(status=503), page(title="Weather")),
        "/old": redirect("/shop"),
    }
    return logs | others | {"/": page(*others, "http://elsewhere.test/", *logs, title="Port Saltmere")}


@contextlib.asynccontextmanager
async def overview(api):
    """A tab that has to end with no error, no script of a crawled page run, and no request to another host."""
    requested, errors = [], []
    async with browser_tab() as tab:
        tab.on("request", lambda request: requested.append(request.url))
        tab.on("pageerror", lambda error: errors.append(error.stack))
        tab.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        await tab.goto(api.url)
        try:
            yield tab
        finally:
            assert errors == []
        assert await tab.evaluate("window.wasRun") is None
    assert [url for url in requested if not url.startswith(api.url + "/")] == []


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)

"""What every view of the overview page has to hold to."""

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from duracrawl import CrawlSettings
from tests.support.browser import picture
from tests.support.overview import ESCAPED, HOSTILE, button, harbour, overview, shop
from tests.support.serving import serving
from tests.support.site import page

pytestmark = pytest.mark.thorough

OPEN_DISCLOSURES = "most => document.querySelectorAll('details').forEach((each, index) => each.open = index < most)"
CUT_OFF = """[...document.querySelectorAll('body *:not(.scrolls *, option)')]
    .filter(each => each.getBoundingClientRect().right > 360.5).map(each => each.outerHTML.slice(0, 100)).slice(0, 3)"""


async def test_every_view_is_accessible_fits_a_phone_and_keeps_crawled_text_as_text(own_home, site):
    site.serve(harbour(720))
    site.take(0.05)
    client, labels = own_home.client, {"customer": "acme"}
    settings = CrawlSettings(item=".product", field=["name=h2", "price=b"], retry_delays=["1h"], concurrency=4)
    await client.start(site.url(), settings, crawl_id="saltmere", labels=labels)
    await own_home.until("saltmere", lambda status: status.state == "retrying" and status.queued == 1)
    site.serve({"/log/3": page(text=f"A storm. {ESCAPED}"), "/shop": shop(Buoy="£15", Davit=ESCAPED)})
    await client.start(site.url(), settings, crawl_id="saltmere-again", since="saltmere", labels=labels)
    await own_home.finish("saltmere-again")
    await client.schedules.add("nightly", site.url(), settings, every="300d", labels=labels)
    first, second = "#/crawls/saltmere", "#/crawls/saltmere-again"
    views = {
        "overview": (first, "Pages per second"),
        "crawls": ("#/", "saltmere-again"),
        "new": ("#/new?from=saltmere", "Try it on one page"),
        "pages": (f"{first}/pages", HOSTILE),
        "failed": (f"{first}/urls", "HTTP 410"),
        "retrying": (f"{first}/urls?state=retrying", "next attempt"),
        "page": (f"{first}/url?url=/shop", HOSTILE),
        "explanation": (f"{first}/url?url=/weather", "Attempts"),
        "items": (f"{first}/items", HOSTILE),
        "search": (f"{first}/search?words=narwhal", HOSTILE),
        "changes": (f"{second}/changes", HOSTILE),
        "change": (f"{second}/change?url=/log/3", "window.wasRun"),
        "audit": (f"{second}/audit", "Broken links"),
        "sites": (f"{first}/sites", "4 connections"),
        "download": (f"{first}/download", "WACZ"),
        "settings": (f"{first}/settings", "Seeds to add"),
        "reparse": (f"{first}/reparse", "Item selector"),
        "schedules": ("#/schedules", "Every 300d"),
        "schedule": ("#/schedules/nightly", "It has not run yet"),
        "edit-schedule": ("#/schedules/nightly/edit", "Runs to keep"),
        "new-schedule": ("#/new-schedule", "Runs to keep"),
        "workers": ("#/workers", "workflow, store, fetch, parse"),
        "nowhere": ("#/crawls/never-was", "There is no crawl"),
        "api": ("docs", "/crawls/{id}/reparse"),
    }
    faults = []
    with serving(own_home, "--allow-private") as api:
        async with overview(api) as tab:

            async def check(name):
                for scheme in ("dark", "light"):
                    await tab.emulate_media(color_scheme=scheme, reduced_motion="reduce")
                    await picture(tab, name if scheme == "light" else f"{name}-dark")
                    # Of the reference's many tables, one route's stand for all.
                    await tab.evaluate(OPEN_DISCLOSURES, 1 if name == "api" else 99)
                    found = (await Axe().run(tab)).response["violations"]
                    faults.extend((name, scheme, each["id"], each["nodes"][0]["html"]) for each in found)
                    await tab.evaluate(OPEN_DISCLOSURES, 0)
                await tab.set_viewport_size({"width": 360, "height": 800})
                await picture(tab, f"{name}-phone")
                await tab.evaluate(OPEN_DISCLOSURES, 99)
                faults.extend((name, "cut off", each) for each in await tab.evaluate(CUT_OFF))
                await tab.set_viewport_size({"width": 1280, "height": 800})

            await tab.set_viewport_size({"width": 1280, "height": 800})
            for name, (address, text) in views.items():
                await tab.goto(f"{api.url}/{address}")
                await expect(tab).to_have_url(f"{api.url}/{address}")
                await expect(tab.get_by_role("main")).to_contain_text(text)
                await expect(tab.locator(".waiting, [aria-busy=true]")).to_have_count(0)
                await expect(tab.locator("main :is(img, script)")).to_have_count(0)
                await check(name)
                assert await tab.evaluate("window.wasRun") is None
            await tab.goto(f"{api.url}/{first}")
            await button(tab, "Delete").click()
            await expect(tab.get_by_role("dialog")).to_be_visible()
            await check("delete")
    assert faults == []

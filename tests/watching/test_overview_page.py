import re

import pytest
from playwright.async_api import expect

from tests.support.browser import browser_tab, picture
from tests.support.serving import TOKEN, serving
from tests.support.site import Reply, one_by_one, page

HOSTILE = "<script>window.wasRun = true</script><img src=x onerror='window.wasRun = true'>"
BOATS = ("Albatross", "Bittern", "Curlew", "Dunlin", "Eider", "Fulmar", "Gannet", "Heron")


def harbour():
    logs = {f"/log/{n}": page(title=f"{BOATS[n % 8]}, voyage {n}", text=f"Voyage {n} was calm.") for n in range(160)}
    escaped = HOSTILE.replace("<", "&lt;")
    return logs | {
        "/": page(*list(logs)[:8], "/odd", "/tides?day=(1)", "/ferry", *logs, title="Port Saltmere"),
        "/odd": page(title=HOSTILE, text=escaped),
        "/tides?day=(1)": one_by_one(Reply(status=404), page(title="Tides", text="High water is at 06:12.")),
        "/ferry": Reply(status=410),
    }


@pytest.mark.thorough
async def test_a_crawl_is_started_watched_retried_and_compared_in_a_browser(own_home, site):
    site.serve(harbour())
    released, requested, errors = site.hold_after(5), [], []
    with serving(own_home, "--allow-private", "--token", TOKEN) as api:
        async with browser_tab() as tab:
            tab.on("request", lambda request: requested.append(request.url))
            tab.on("pageerror", lambda error: errors.append(error))
            tab.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
            await tab.goto(api.url)
            await tab.get_by_role("textbox", name="Token").fill(TOKEN)
            await tab.get_by_role("button", name="Continue").click()
            seeds, start = tab.get_by_label("Seeds", exact=True), tab.get_by_role("button", name="Start crawl")
            await seeds.fill("ftp://site.test")
            await start.click()
            await expect(tab.locator("#start .error")).to_contain_text("http")
            await seeds.fill(site.url())
            await start.click()

            main, pages = tab.get_by_role("main"), tab.locator("main dd").first
            await expect(pages).to_have_text(re.compile(r"^\d{2,3}$"))
            await expect(main.get_by_role("heading")).to_contain_text("running")
            await expect(main.locator(".chart .line")).to_have_attribute("d", re.compile(r"^[ML\d. ]+$"))
            await expect(tab.get_by_role("region", name="Workers")).to_contain_text("workflow, store, fetch, parse")
            await picture(tab, "overview")
            released.set()
            await expect(main.get_by_role("heading")).to_contain_text("completed")
            await expect(pages).to_have_text("162")
            await expect(main.get_by_role("link", name="Temporal")).to_have_attribute(
                "href", re.compile("/workflows/crawl")
            )

            await main.get_by_text(HOSTILE).click()
            await expect(tab.locator("#reader h2")).to_have_text(HOSTILE)
            await expect(tab.locator("#reader pre")).to_contain_text("window.wasRun")
            await tab.get_by_role("button", name="Close").click()

            await tab.get_by_role("tab", name="Failures 2").click()
            await expect(main.get_by_text("HTTP 410 Gone")).to_be_visible()
            await picture(tab, "overview-failures")
            await main.locator(".entry", has_text="/tides").get_by_role("button", name="Retry").click()
            await expect(pages).to_have_text("163")
            await expect(main.get_by_role("heading")).to_contain_text("completed")
            assert site.page_hits["/ferry"] == 1

            site.serve({"/log/3": page(text="Voyage 3 met a storm."), "/log/4": Reply(status=404)})
            await seeds.fill(site.url())
            await tab.get_by_text("Options").click()
            await tab.get_by_label("Only what changed").check()
            await start.click()
            await expect(main).to_contain_text("Unchanged161")
            await tab.get_by_role("tab", name="Changes").click()
            await expect(main.locator(".rows .badge")).to_have_text(["changed", "removed"])
            await main.get_by_text("/log/3").click()
            await expect(tab.locator("#reader ins")).to_have_text("+Voyage 3 met a storm.")
            await picture(tab, "overview-diff")
            assert await tab.evaluate("window.wasRun") is None

            await tab.goto(f"{api.url}/docs")
            await tab.get_by_text("Start A Crawl").click()
            await expect(tab.get_by_text("max_pages").first).to_be_visible()
            await picture(tab, "api-reference")
    assert (errors, [url for url in requested if not url.startswith(api.url + "/")]) == ([], [])

"""The jobs that people do on the overview page."""

import csv
import json
import re
import threading

import pytest
from playwright.async_api import expect

from tests.support.members import PASSWORD, Members
from tests.support.overview import ESCAPED, HOSTILE, button, harbour, overview, shop
from tests.support.serving import TOKEN, serving
from tests.support.site import Reply, page, tree

pytestmark = pytest.mark.thorough


def field(tab, label):
    return tab.get_by_label(label, exact=True)


def row(tab, text):
    return tab.locator(".rows > li", has_text=text)


async def open_tab(tab, name):
    await tab.get_by_role("navigation", name="This crawl").get_by_role("link", name=name).click()


async def open_group(tab, title):
    await tab.locator("summary", has_text=title).click()


async def downloaded(tab, control):
    async with tab.expect_download() as started:
        await control.click()
    download = await started.value
    assert download.url.startswith("http"), "It went through the page's memory."
    return download.suggested_filename, (await download.path()).read_bytes()


async def test_a_crawl_is_tried_started_mended_read_compared_and_deleted(home, site):
    site.serve(harbour(30))
    name = f"port-{site.port}"
    with serving(home, "--allow-private", "--token", TOKEN) as api:
        async with overview(api) as tab:
            main, title = tab.get_by_role("main"), tab.get_by_role("heading", level=1)
            for token in ("not-the-token", TOKEN):
                await field(tab, "Token").fill(token)
                await button(tab, "Continue").click()
                await expect(tab.get_by_text("That token was refused")).to_have_count(int(token != TOKEN))

            await tab.get_by_role("link", name="New crawl").click()
            await field(tab, "Seeds").fill(f"{site.url()},{site.url('/shop')}, ")
            await field(tab, "Name").fill(name)
            await field(tab, "Most pages").fill("1,000")
            await open_group(tab, "Fields and items")
            await field(tab, "Item selector").fill(".product[")
            await field(tab, "Fields").fill("name=h2\nprice=b")
            await open_group(tab, "Fields and items")
            await button(tab, "Start crawl").click()
            await expect(main.get_by_role("alert")).to_have_text("“Item selector”: '.product[' is not a CSS selector.")
            await expect(field(tab, "Item selector")).to_be_focused()
            await field(tab, "Item selector").fill(".product")
            await expect(main.get_by_role("alert")).to_have_count(0)
            await field(tab, "Page to try").fill(site.url("/shop"))
            await button(tab, "Try").click()
            await expect(main.get_by_role("row", name="Buoy £12")).to_be_visible()
            await open_group(tab, "Network and retries")
            await field(tab, "Retry delays").fill("1h")

            async def lose_the_answer(route):
                await route.fetch()
                await route.abort()

            await tab.route("**/crawls", lose_the_answer, times=1)
            await button(tab, "Start crawl").click()
            await expect(tab.locator(".submit")).to_contain_text("does not answer")
            await expect(tab.locator(".away")).to_have_count(0)  # The form moves when this goes.
            await button(tab, "Start crawl").click()  # Without its key, the name would be taken.
            await expect(title).to_have_text(f"{name} retrying")
            await expect(main).not_to_contain_text("does not answer")
            started = await home.client.status(name)
            assert (started.settings.max_pages, started.seeds) == (1000, [site.url(), site.url("/shop")])

            await open_tab(tab, "Problems")
            await row(tab, "/tides").get_by_role("button", name="Retry").click()
            await expect(tab.locator(".rows > li")).to_have_text([re.compile("/ferry.*HTTP 410")])
            await main.get_by_role("link", name="Retrying").click()
            await expect(row(tab, "/weather")).to_contain_text(re.compile(r"HTTP 503.*next attempt .*\(in "))
            await button(tab, "Retry now").click()
            await expect(title).to_contain_text("completed")
            await main.get_by_role("link", name="Failed").click()
            await field(tab, "Cause").select_option("HTTP 410")
            assert site.page_hits["/ferry"] == 1
            await button(tab, "Retry all that match").click()
            await expect(tab.locator(".notices")).to_contain_text("Requeued 1 URL.")
            await home.finish(name)  # "Crawl again" builds only on a crawl that has ended.
            await main.get_by_role("link", name="Skipped").click()
            await main.get_by_role("link", name="elsewhere.test").click()
            await expect(tab.get_by_role("region", name="Explanation")).to_contain_text("outside the scope")

            await open_tab(tab, "Pages")
            await expect(tab.locator(".rows > li")).to_have_count(25)
            await button(tab, "Next").click()
            await expect(tab.locator(".rows > li")).to_have_count(11)
            await field(tab, "Find by URL").fill("/odd")  # It is on the first stretch, which is not loaded.
            await main.get_by_role("link", name=HOSTILE).click()
            await tab.reload()
            await expect(main.locator("pre")).to_contain_text("window.wasRun")
            await open_tab(tab, "Search")
            await field(tab, "Words to look for").fill("narwhal")
            await tab.keyboard.press("Enter")
            await expect(row(tab, "/odd").locator("mark")).to_have_text("narwhal")

            await open_tab(tab, "Items")
            await expect(main.get_by_role("cell", name=HOSTILE)).to_be_visible()
            file_name, content = await downloaded(tab, button(tab, "Download CSV"))
            items = list(csv.DictReader(content.decode("utf-8-sig").splitlines()))
            assert (file_name, items[1]["fields.price"]) == (f"{name}.csv", "£12")
            await open_tab(tab, "Download")
            await tab.get_by_role("radio", name="Links").check()
            assert "target" in json.loads((await downloaded(tab, button(tab, "Download")))[1].splitlines()[0])
            starts = {"Parquet": b"PAR1", "Chunks": b"{", "llms.txt": b"# ", "WARC": b"\x1f\x8b", "WACZ": b"PK"}
            for kind, start in starts.items():
                await tab.get_by_role("radio", name=kind).check()
                assert (await downloaded(tab, button(tab, "Download")))[1].startswith(start)
            await open_group(tab, "Only some")
            await field(tab, "URLs that match").fill("(")
            await button(tab, "Download").click()
            await expect(main.get_by_role("alert")).to_contain_text("“URLs that match” '(' is not a valid")
            await open_tab(tab, "Audit")
            await open_group(tab, "Broken links")
            await expect(row(tab, "/ferry")).to_be_visible()
            assert b"Broken links" in (await downloaded(tab, button(tab, "HTML report")))[1]

            site.serve({"/log/3": page(text=f"A storm. {ESCAPED}"), "/log/4": Reply(status=404)})
            site.serve({"/shop": shop(Buoy="£15")})
            await main.get_by_role("link", name="Crawl again").click()
            await expect(tab.locator("summary", has_text="Network and retries")).to_contain_text("Retry delays")
            await button(tab, "Start crawl").click()
            await expect(title).to_contain_text("completed")
            await open_tab(tab, "Changes")
            await expect(tab.locator(".rows .badge")).to_have_text(["changed", "changed", "removed"])
            await expect(main.get_by_role("row", name="Buoy price £12 £15")).to_be_visible()
            await row(tab, "/log/3").get_by_role("link").click()
            await expect(main.locator("ins")).to_contain_text("+A storm.")

            await open_tab(tab, "Reparse")
            await field(tab, "Fields").fill("cost=b")
            requests = len(site.requests)
            await button(tab, "Reparse").click()
            await expect(main.get_by_role("columnheader")).to_have_text(["cost", "Page"])
            assert len(site.requests) == requests

            await tab.goto(f"{api.url}/#/crawls/{name}")
            await expect(title).to_have_text(f"{name} completed")
            for answer in ("Go back", "Delete crawl"):
                await button(tab, "Delete").click()
                assert (await home.client.status(name)).state == "completed"
                await button(tab, answer).click()
            await expect(title).to_have_text("Crawls")
            await tab.go_back()
            await expect(main.get_by_role("alert")).to_contain_text("There is no crawl")

            await tab.get_by_role("link", name="New crawl").click()
            await expect(field(tab, "Seeds")).to_have_value("")
            await expect(tab.locator("summary .set")).to_have_count(0)


async def test_steering_hits_the_crawl_in_the_address_and_refreshing_disturbs_nothing(home, site, other_site):
    site.serve(tree(60) | {"/1": Reply(status=404)})
    other_site.serve(tree(1))
    released = threading.Event()
    site.intercept = lambda path: path[1:].isdecimal() and int(path[1:]) > 8 and released.wait(1800) and None
    crawl_id = await home.start(site.url(), max_pages=40, concurrency=1, timeout=1800)
    with serving(home, "--allow-private") as api:
        async with overview(api) as tab:
            main, title = tab.get_by_role("main"), tab.get_by_role("heading", level=1)
            await field(tab, "Find by name, seed or label").fill(f":{site.port}/")
            await expect(tab.locator(".rows .name")).to_have_text([crawl_id])
            await expect(field(tab, "Find by name, seed or label")).to_be_focused()
            await main.get_by_role("link", name=crawl_id).press("Enter")
            await expect(main).to_be_focused()
            await home.crawl(other_site.url())
            await home.until(crawl_id, lambda status: status.counts["failed"])

            await button(tab, "Pause").focus()
            await tab.evaluate("getSelection().selectAllChildren(document.querySelector('.heading time'))")
            selected = await tab.evaluate("getSelection().toString()")
            await tab.keyboard.press("Enter")
            await expect(title).to_have_text(f"{crawl_id} paused")
            await expect(button(tab, "Resume")).to_be_focused()
            assert await tab.evaluate("getSelection().toString()") == selected != ""

            await button(tab, "Cancel").click()
            await button(tab, "Cancel crawl").click()
            await expect(title).to_contain_text("cancelled")
            await open_tab(tab, "Problems")
            await button(tab, "Retry").click()
            await expect(tab.locator(".notices")).to_contain_text("cancelled, so nothing is fetched until you resume")
            assert (await home.client.status(crawl_id)).state == "cancelled"
            released.set()
            await button(tab, "Resume").click()
            await expect(main).to_contain_text("It stopped at its page limit")
            await expect(main).not_to_contain_text("It is cancelled")

            await main.get_by_role("link", name="Raise the limit").click()
            await expect(field(tab, "Most pages")).to_have_value("40")
            await field(tab, "Most pages").fill("5")
            await open_group(tab, "Login and credentials")
            await field(tab, "User and password").fill("pilot:new")
            for _ in range(2):
                await tab.wait_for_event("response", lambda response: response.url.endswith(crawl_id))
            await expect(field(tab, "User and password")).to_be_focused()
            await button(tab, "Save changes").click()
            await expect(main.get_by_role("alert")).to_contain_text("“Most pages” cannot be 5")
            await field(tab, "Most pages").fill("")
            await button(tab, "Save changes").click()
            await expect(tab.locator(".figures dd").first).to_have_text("51")
            await expect(main).not_to_contain_text("It stopped at")
            sent = {name.lower(): value for name, value in site.requests[-1].headers.items()}
            assert sent["authorization"] == "Basic cGlsb3Q6bmV3"

            await tab.context.set_offline(True)
            await expect(main.get_by_role("alert")).to_contain_text("The server does not answer")
            await tab.context.set_offline(False)
            await expect(main.get_by_role("alert")).to_have_count(0)


async def test_a_schedule_is_added_run_edited_paused_and_removed(home, site):
    site.serve(tree(12))
    name, seeds = f"nightly-{site.port}", [site.url(f"/{number}") for number in range(1, 12)]
    with serving(home, "--allow-private") as api:
        async with overview(api) as tab:
            main, title = tab.get_by_role("main"), tab.get_by_role("heading", level=1)
            await tab.get_by_role("link", name="Schedules").click()
            await main.get_by_role("link", name="New schedule").click()
            for label, value in {"Seeds": "\n".join(seeds), "Name": name, "Every": "300", "Runs to keep": "3"}.items():
                await field(tab, label).fill(value)
            await button(tab, "Add schedule").click()
            await expect(main.get_by_role("alert")).to_contain_text("“Every” needs a unit")
            await field(tab, "Every").fill("300d")
            await button(tab, "Add schedule").click()
            await button(tab, "Run now").click()
            await expect(title).to_contain_text("completed")
            await main.get_by_role("link", name=f"schedule {name}").click()
            await expect(row(tab, name)).to_contain_text("11 pages")

            await main.get_by_role("link", name="Edit").click()
            await expect(field(tab, "Seeds")).to_have_value("\n".join(seeds))
            await field(tab, "Cron").fill("0 3 29 2 *")
            await button(tab, "Save changes").click()
            await expect(main.get_by_role("alert")).to_contain_text("either “Every” or “Cron”")
            changes = {"Every": "", "Time zone": "Europe/Paris", "Runs to keep": "", "Labels": "customer=acme"}
            for label, value in changes.items():
                await field(tab, label).fill(value)
            await open_group(tab, "Text")
            await field(tab, "No links").check()
            await button(tab, "Save changes").click()
            await expect(main).to_contain_text("0 3 29 2 * in Europe/Paris")
            await tab.get_by_role("link", name="Schedules").first.click()
            await row(tab, name).get_by_role("link", name="customer=acme").click()
            await expect(main.get_by_label("Find by name, seed or label")).to_have_value("customer=acme")
            await main.get_by_role("link", name=name, exact=True).click()
            saved = await home.client.schedules.status(name)
            assert (saved.keep, saved.labels, saved.settings.links) == (None, {"customer": "acme"}, False)

            for action, state in (("Pause", "paused"), ("Resume", "active")):
                await button(tab, action).click()
                await expect(title).to_have_text(f"{name} {state}")
            await button(tab, "Remove").click()
            await button(tab, "Remove schedule").click()
            await expect(title).to_have_text("Schedules")
            assert api.get(f"/schedules/{name}").status_code == 404


async def test_a_refused_login_is_mended_and_what_a_copy_lacks_is_shown(home, site):
    site.serve({"/": Reply("<title>Logbook</title><p>Calm.<img src=/lost.png alt=Boat>")})
    Members(site)
    with serving(home, "--allow-private") as api:
        async with overview(api) as tab:
            main = tab.get_by_role("main")
            await tab.goto(f"{api.url}/#/new")
            await field(tab, "Seeds").fill(site.url())
            await open_group(tab, "Login and credentials")
            await field(tab, "Login page").fill("/gate")
            await field(tab, "Login fields").fill("user=ada\nword=wrong")
            await open_group(tab, "Audits and copies")
            await field(tab, "Store resources").check()
            await tab.locator("form button.primary").click()
            await tab.get_by_role("link", name="Open Settings").click()
            await field(tab, "Login fields").fill(f"word={PASSWORD}")
            await button(tab, "Save changes").click()
            await expect(tab.get_by_role("heading", level=1)).to_contain_text("completed")
            await expect(tab.get_by_role("link", name="Problems 1")).to_be_visible()
            await open_tab(tab, "Problems")
            await expect(row(tab, "/lost.png")).to_contain_text("HTTP 404")
            await open_tab(tab, "Download")
            await tab.get_by_role("radio", name="WACZ").check()
            await expect(main).to_contain_text("will lack 1 resource that the crawl did not get: HTTP 404")


async def test_typed_seeds_the_servers_words_and_a_large_audit_are_handled_with_care(home, site):
    seeds = {
        "a.test,b.test/docs, c.test:81;\n d.test,": ["a.test", "b.test/docs", "c.test:81", "d.test"],
        "http://a.test/map/1.5,2.5,https://b.test": ["http://a.test/map/1.5,2.5", "https://b.test"],
        "a.test/tags/x,y": ["a.test/tags/x,y"],
    }
    messages = {
        "--wait-for goes with --render auto.": "“Wait for” goes with “Render” auto.",
        "Crawl a has another --render.": "Crawl a differs in “Render”.",
        "keep: Input should be a valid integer.": "“Runs to keep”: Input should be a valid integer.",
        "give them with `crawl update c --cookie`": "give them with “Cookies” under “Settings”",
        "need them too, by `crawl schedule update`": "need them too, by “Edit”",
        "needs `crawl serve --allow-private`": "needs `crawl serve --allow-private`",
        "http://a.test/--delay is not '--scope'": "http://a.test/--delay is not '--scope'",
    }
    unseen = "%20%3C%E2%80%AE%E3%85%A4%F7%A0"  # With a turn of direction, a blank letter, and bytes that are no UTF-8.
    addresses = {f"https://a.test/caf%C3%A9/%d1%8f{unseen}": f"a.test/café/я{unseen}"}
    site.serve(tree(1))
    crawl_id, audits = (await home.crawl(site.url())).id, []
    with serving(home) as api:
        async with overview(api) as tab:
            call = "async ([file, name, texts]) => texts.map((await import(`./page/${file}.js`))[name])"
            for file, name, cases in (
                ("forms/fields", "seedsIn", seeds),
                ("lib/words", "inPageWords", messages),
                ("lib/words", "shownUrl", addresses),
            ):
                assert await tab.evaluate(call, [file, name, [*cases]]) == [*cases.values()]

            status = api.get(f"/crawls/{crawl_id}").json()
            status["counts"]["completed"] = 1_000_000
            await tab.route(f"**/crawls/{crawl_id}", lambda route: route.fulfill(json=status))
            tab.on("request", lambda request: "audit/summary" in request.url and audits.append(request))
            await tab.goto(f"{api.url}/#/crawls/{crawl_id}/audit")
            await button(tab, "Run the audit").click()
            await expect(tab.get_by_role("main")).to_contain_text("Missing descriptions")
    assert len(audits) == 1

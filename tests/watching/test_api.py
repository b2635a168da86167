import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from duracrawl import Access, CrawlSettings, DuracrawlError
from duracrawl.api import tickets
from tests.support.home import ROOT
from tests.support.serving import SECRET, TOKEN, serving
from tests.support.site import Reply, one_by_one, page, tree


@pytest.fixture(scope="module")
def api(home):
    with serving(home, "--allow-private") as client:
        yield client


@pytest.fixture(scope="module")
def strict(home):
    with serving(home) as client:
        yield client


async def test_a_crawl_is_submitted_steered_and_read(api, home, site):
    site.serve(tree(30) | {"/29": one_by_one(Reply(status=404), page(title="=1+1"))})
    released, label = site.hold_after(3), f"port={site.port}"
    submitted = api.post("/crawls", json={"seeds": [site.url()], "max-time": "5m", "concurrency": 1, "label": [label]})
    path, crawl_id = submitted.headers["location"], submitted.json()["id"]
    assert (submitted.status_code, submitted.json()["settings"]["max_time"]) == (202, 300)
    assert [api.post(f"{path}/{action}").json()["state"] for action in ("pause", "cancel")] == ["paused", "cancelled"]
    released.set()
    api.post(f"{path}/resume").raise_for_status()
    await home.finish(crawl_id)
    assert [record["url"] for record in api.get(f"{path}/failures").json()["records"]] == [site.url("/29")]
    assert api.post(f"{path}/retry", json={"status": [404]}).json() == {"requeued": 1}
    await home.finish(crawl_id)

    assert (
        api.get("/crawls", params={"label": label}).json() == [api.get(path).json()] == [home.json("status", crawl_id)]
    )
    urls, after = [], 0
    while after is not None:
        listing = api.get(f"{path}/pages", params={"after": after, "limit": 10}).json()
        urls, after = [*urls, [record["url"] for record in listing["records"]]], listing["next"]
    assert [len(part) for part in urls] == [10] * 3 and len({url for part in urls for url in part}) == 30
    assert api.get(f"{path}/export").text == home.run("export", crawl_id).stdout
    assert api.get(f"{path}/export?format=wacz").content.startswith(b"PK")
    refused = api.get(f"{path}/export?format=mirror")
    assert (refused.status_code, "is a folder" in refused.text) == (422, True)
    assert ",'=1+1," in api.get(f"{path}/export?format=csv").text

    site.serve({"/5": page(text="Changed.")})
    second = api.post("/crawls", json={"seeds": [site.url()], "since": crawl_id}).json()["id"]
    await home.finish(second)
    assert json.loads(api.get(f"/crawls/{second}/diff").text) == {
        "url": site.url("/5"),
        "change": "changed",
        "reason": "",
    }
    assert "+Changed." in api.get(f"/crawls/{second}/diff/text", params={"url": "/5"}).text
    assert (api.delete(path).status_code, api.get(path).status_code) == (204, 404)
    assert api.get(f"/crawls/{second}/diff").status_code == 422


async def test_an_idempotency_key_makes_one_crawl_on_any_server(api, home, site):
    site.serve(tree(2))
    key, body = {"idempotency-key": f"order {site.port}"}, {"seeds": [site.url()]}
    with serving(home, "--allow-private") as other, ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(lambda each: each.post("/crawls", json=body, headers=key), [api, other] * 3))
    [(code, crawl_id)] = {(answer.status_code, answer.json()["id"]) for answer in answers}
    assert (code, (await home.finish(crawl_id)).state, site.page_hits["/"]) == (202, "completed", 1)
    assert api.post("/crawls", json=body | {"max_pages": 1}, headers=key).status_code == 409


async def test_schedules_workers_and_health(api, home, site):
    site.serve(tree(1))
    added = api.post("/schedules", json={"name": f"api-{site.port}", "seeds": [site.url()], "every": "1d", "keep": 2})
    path = added.headers["location"]
    assert added.status_code == 201 and added.json() in api.get("/schedules").json()
    assert [api.post(f"{path}/{action}").json()["state"] for action in ("pause", "resume")] == ["paused", "active"]
    assert (await home.finish(api.post(f"{path}/run").json()["id"])).state == api.get(path).json()["last_run_state"]
    assert (api.delete(path).status_code, api.get(path).status_code) == (204, 404)
    assert (api.get("/workers").json()["missing"], api.get("/health").json()) == (
        [],
        {"database": True, "workers": True},
    )


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"seeds": ["127.0.0.1:1"]}, 403, "--allow-private"),
        ({"seeds": ["http://0x7f.1:1/"]}, 403, "127.0.0.1 is a private address"),
        ({"seeds": ["localhost:1"]}, 403, "--allow-private"),
        ({"webhook": "http://[::1]:1/", "webhook_secret": SECRET}, 403, "--allow-private"),
        ({"proxy": "http://proxy.test"}, 403, "--allow-private"),
        ({"cookies-file": "cookies.txt"}, 403, "names a file"),
        ({"allow_private": True}, 422, "no field"),
        ({"max_page": 1}, 422, "did you mean max_pages"),
        ({"max_pages": {"a": 1}}, 422, "--max-pages takes a whole number"),
        ({"scope": []}, 422, "--scope"),
        ({"seeds": "site.test"}, 422, "seeds: Input should be a valid list"),
        ({"seeds": ["file:///etc/hostname"]}, 422, "http"),
        ({"seeds": []}, 422, "at least one seed"),
        ({"webhook": "http://hooks.test/"}, 422, "needs a secret"),
        ({"id": "../up"}, 422, "cannot be a crawl's id"),
        ({"since": "never-was"}, 404, "no crawl"),
        ([], 422, "JSON object"),
    ],
)
def test_what_a_caller_may_not_ask_for_is_refused(strict, body, status, words):
    # Were a refusal to fail, the start time would still keep the crawl from making a request.
    body = {"seeds": ["site.test"], "start_at": "+300d"} | body if isinstance(body, dict) else body
    answer = strict.post("/crawls", json=body)
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text


async def test_a_callers_crawl_does_not_trust_its_seeds(strict, home):
    crawl_id = strict.post("/crawls", json={"seeds": ["site.test"], "start_at": "+300d"}).json()["id"]
    [(secrets,)] = home.query("SELECT CAST(secrets AS TEXT) FROM crawls WHERE id = ?", crawl_id)
    await home.client.delete(crawl_id)
    assert json.loads(secrets)["allow_private"] is False


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
        *({"host": name} for name in ("rebound.test", "a.1")),
    ],
)
def test_other_origins_are_refused(strict, headers):
    assert strict.get("/crawls?limit=1", headers={"origin": strict.url}).status_code == 200
    assert [strict.request(method, "/crawls", headers=headers).status_code for method in ("GET", "POST")] == [403, 403]


def test_a_mistyped_filter_is_refused(strict):
    assert [strict.get(path).status_code for path in ("/crawls?lable=a=b", "/crawls?label=a=b", "/?from=mail")] == [
        422,
        200,
        200,
    ]


def test_a_request_past_the_limit_is_refused_with_or_without_its_length(strict):
    large = [b" " * 2**20] * 9
    assert [strict.post("/crawls", content=body).status_code for body in (b"".join(large), iter(large))] == [413, 413]


def test_a_wider_address_needs_a_token_and_a_token_is_then_needed_for_all_data(home):
    assert "needs --token" in home.run("serve", "--host=0.0.0.0", "--port=0", expect=2).stderr
    with serving(home, "--token", TOKEN) as api:
        routes = [
            (method, path) for path, methods in api.get("/openapi.json").json()["paths"].items() for method in methods
        ]
        wrong = {"authorization": f"Bearer {TOKEN[:-1]}"}
        assert [path for method, path in routes if api.request(method, path, headers=wrong).status_code != 401] == [
            "/health"
        ]
        assert (
            api.get("/workers", headers={"authorization": f"Bearer {TOKEN}", "host": "crawl.test"}).status_code == 200
        )
    doc = "".join((ROOT / "docs" / name).read_text() for name in ("http.md", "agents.md"))
    assert [route for route in routes if f"`{route[0].upper()} {route[1]}`" not in doc] == []


def test_every_field_and_parameter_is_described(strict):
    api = strict.get("/openapi.json").json()
    fields = [
        (f"{name}.{field}", details)
        for name, schema in api["components"]["schemas"].items()
        for field, details in schema.get("properties", {}).items()
    ]
    fields += [
        (f"{path}?{parameter['name']}", parameter)
        for path, methods in api["paths"].items()
        for operation in methods.values()
        for parameter in operation.get("parameters", ())
    ]
    assert len(fields) > 400
    assert [name for name, details in fields if not details.get("description")] == []
    # A message that names a flag is shown with the field's label.
    labels = (ROOT / "duracrawl/api/page/forms/layout.js").read_text()
    names = {name for body in ("NewCrawl", "NewSchedule") for name in api["components"]["schemas"][body]["properties"]}
    assert [name for name in sorted(names - {"fail_fast"}) if not re.search(rf"\b{name}: ", labels)] == []


async def test_a_crawl_is_changed_reparsed_and_looked_through(api, home, site):
    shop = Reply("<title>Shop</title><p>Ropes and anchors.</p><i>1</i><i>2</i><i>3</i><img src=/gone.png>")
    site.serve(tree(12) | {"/1": Reply(status=503), "/2": shop, "/3": Reply(status=404), "/4": Reply("<i>4</i>")})
    body = {"seeds": [site.url()], "max_pages": 1, "retry_delays": "1h", "resources": True, "exclude": ["/8$"]}
    path = api.post("/crawls", json=body).headers["location"]
    crawl_id = path.rpartition("/")[2]
    assert (await home.finish(crawl_id)).limit == "max-pages"
    for refused, words in [
        ({}, "Say what to change"),
        ({"scope": "host"}, "cannot change"),
        ({"no_sitemaps": True}, "cannot change"),
        ({"proxy": "http://proxy.test"}, "no field"),
        ({"delay": "soon"}, "takes a duration"),
    ]:
        answer = api.patch(path, json=refused)
        assert (answer.status_code, words in answer.text) == (422, True), answer.text
    settings = api.patch(path, json={"max-pages": None, "timeout": "1m"}).json()["settings"]
    assert (settings["max_pages"], settings["timeout"], settings["exclude"]) == (None, 60, ["/8$"])
    await home.until(crawl_id, lambda status: status.state == "retrying" and status.resources["failed"])

    def urls(route, **query):
        return [
            each["url"].removeprefix(site.url(""))
            for each in api.get(f"{path}/{route}", params=query).json()["records"]
        ]

    assert (urls("urls", state="retrying"), urls("urls", cause="excluded")) == (["/1"], ["/8"])
    assert (urls("pages", contains=site.url("/5")), urls("failures", cause="HTTP 500")) == (["/5"], [])
    assert [each["url"] for each in api.get(f"{path}/failed-resources").json()] == [site.url("/gone.png")]
    assert [len(api.get(f"{path}/sites?{query}").json()) for query in ("", "offset=1", "state=failed")] == [1, 0, 0]
    assert api.get(f"{path}/search?query=anchor").json()[0]["url"] == site.url("/2")
    assert api.post(f"{path}/reparse").status_code == 409
    site.serve({"/1": page()})
    assert [api.post(f"{path}/retry", json={"cause": each}).json()["requeued"] for each in ("DNS", "HTTP 503")] == [
        0,
        1,
    ]
    await home.until(crawl_id, lambda status: status.state == "completed")
    assert site.page_hits["/3"] == 1

    assert api.post(f"{path}/reparse", json={"hook": ["hooks.py"]}).status_code == 422
    assert api.post(f"{path}/reparse", json={"item": "i", "field": ["n=::text"]}).status_code == 202
    await home.until(crawl_id, lambda status: not status.reparse["left"])
    first = api.get(f"{path}/items?limit=2").json()
    rest = api.get(f"{path}/items?after={first['next']}").json()
    assert [[item["fields"]["n"] for item in part["items"]] for part in (first, rest)] == [["1", "2", "3"], ["4"]]
    assert rest["next"] is None
    checks = {each["check"]: each for each in api.get(f"{path}/audit/summary?limit=1&max_clicks=0").json()["checks"]}
    assert [each["url"] for each in checks["broken-link"]["findings"]] == [site.url("/3")]
    assert checks["missing-description"]["count"] > len(checks["missing-description"]["findings"]) == 1


def test_one_page_is_tried_without_a_crawl(api, strict, site):
    site.serve({"/": page(text="<b>Nine</b>")})
    assert api.post("/get", json={"url": site.url(), "field": ["hour=b"]}).json()["fields"] == {"hour": "Nine"}
    requests = len(site.requests)
    assert strict.post("/get", json={"url": site.url()}).status_code == 403
    assert api.post("/get", json={"url": site.url(), "hook": ["hooks.py"]}).status_code == 422
    assert len(site.requests) == requests
    assert "HTTP 404" in api.post("/get", json={"url": site.url("/none")}).json()["detail"]


async def test_new_seeds_get_neither_the_credentials_nor_the_trust_of_what_exists(api, strict, home, site, other_site):
    name, seed, elsewhere = f"kept-{site.port}", site.url(), {"seeds": [other_site.url()]}
    api.post("/crawls", json={"id": name, "seeds": [seed], "auth": "a:b", "start_at": "+300d"}).raise_for_status()
    assert "credentials" in api.patch(f"/crawls/{name}", json=elsewhere).json()["detail"]
    assert api.patch(f"/crawls/{name}", json={"seeds": [site.url("/more")]}).status_code == 200
    await home.client.delete(name)
    await home.client.start(seed, crawl_id=name, start_at="+300d")
    for seeds in (["site.test"], [site.url("/more")]):
        assert strict.patch(f"/crawls/{name}", json={"seeds": seeds}).status_code == 403
    await home.client.delete(name)

    path = f"/schedules/{name}"
    api.post("/schedules", json={"name": name, "seeds": [seed], "auth": "a:b", "every": "300d"}).raise_for_status()
    api.post(f"{path}/pause").raise_for_status()
    attempts = [
        elsewhere,
        elsewhere | {"forget": ["credentials"]},
        {"notify_on": "failed"},
        {"forget": ["credentials"]},
    ]
    assert [api.patch(path, json=body).status_code for body in (*attempts, elsewhere)] == [403, 422, 422, 200, 200]
    assert api.get(f"{path}/seeds").json() == elsewhere["seeds"]
    for body in ({"seeds": ["site.test"]}, {"webhook": "https://site.test/", "webhook_secret": SECRET}):
        assert "--allow-private" in strict.patch(path, json=body).json()["detail"]
    assert strict.patch(path, json={"keep": 3}).status_code == 200
    [(secrets,)] = home.query("SELECT CAST(secrets AS TEXT) FROM schedules WHERE name = ?", name)
    await home.client.schedules.remove(name)
    assert (json.loads(secrets)["allow_private"], api.patch(path, json=elsewhere).status_code) == (True, 404)


async def test_a_caller_cannot_send_a_form_with_a_schedules_credentials_or_trust(home, api, strict, site):
    name, schedules = f"form-{site.port}", home.client.schedules
    await schedules.add(name, site.url(), every="300d", access=Access(header={"Authorization": "Bearer mine"}))
    path, login = f"/schedules/{name}", {"login": "/admin/notes", "login_field": {"note": "x"}}
    assert "forget them first" in api.patch(path, json=login).json()["detail"]
    api.patch(path, json={"forget": ["credentials"]}).raise_for_status()
    assert "--allow-private" in strict.patch(path, json=login).json()["detail"]
    with pytest.raises(DuracrawlError, match="may reach private addresses"):
        await schedules.update(name, seeds="http://127.0.0.2/", access=Access(allow_private=False))
    assert api.patch(path, json=login).json()["has_credentials"]
    await schedules.remove(name)


async def test_a_hook_does_not_hide_that_a_moved_login_has_lost_its_fields(home, site, tmp_path):
    (tmp_path / "mine.py").write_text("def read_fields(page):\n    return {}\n")
    name, schedules = f"hooked-{site.port}", home.client.schedules
    settings = CrawlSettings(login="/login", hook=[str(tmp_path / "mine.py")])
    await schedules.add(name, site.url(), settings, every="300d", access=Access(login_field={"password": "x"}))
    with pytest.raises(DuracrawlError, match="needs the form's values again"):
        await schedules.update(name, scope="domain")
    assert (await schedules.status(name)).has_credentials
    await schedules.remove(name)


@pytest.mark.parametrize("seed", ["shop.a.test", "www.a.test", "a.test"])
def test_a_schedules_password_does_not_follow_its_login_to_another_host(strict, site, seed):
    path, login = f"/schedules/login-{site.port}", {"login": "/login", "login_field": {"password": "hunter2"}}
    body = {"name": f"login-{site.port}", "seeds": [seed, "b.test"], "every": "300d", **login}
    strict.post("/schedules", json=body).raise_for_status()
    moves = [
        {"login": "https://b.test/login"},
        {"seeds": ["b.test"]},
        {"scope": "domain", "login": "https://users.a.test/"},
        {"scope": "domain"},
    ]
    assert all("needs the form's values" in strict.patch(path, json=move).json()["detail"] for move in moves)
    assert strict.patch(path, json={"login": "/sign-in"}).json()["has_credentials"]
    forgotten = strict.patch(path, json={"forget": ["credentials"]}).json()
    assert (forgotten["has_credentials"], forgotten["settings"]["login"]) == (False, None)
    strict.delete(path).raise_for_status()


async def test_a_ticket_opens_one_download_for_a_minute(home, site, monkeypatch):
    site.serve(tree(1))
    path = f"/crawls/{(await home.crawl(site.url())).id}"
    with serving(home, "--token", TOKEN) as api:

        def sign(address):
            return api.post("/downloads", json={"address": address}, headers={"authorization": f"Bearer {TOKEN}"})

        address = sign(f"{path}/export?format=csv&match=.|é x").json()["address"]
        assert api.get(address).text.count(site.url()) and api.get(sign(f"{path}/export").json()["address"]).is_success
        monkeypatch.setattr(tickets, "SECONDS", -1)
        others = [address.replace("csv", "jsonl"), address.replace("export", "audit"), address + "&all=true"]
        others += [f"{path}/export?{tickets.with_ticket(TOKEN, f'{path}/export', '')}"]
        assert [api.get(each).status_code for each in others] == [401] * 4
        assert [sign(each).status_code for each in ("/crawls", f"{path}/events", path)] == [422] * 3

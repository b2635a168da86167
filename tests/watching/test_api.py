import json
from concurrent.futures import ThreadPoolExecutor

import pytest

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

from tests.support.site import Reply, tree

FORM = Reply("<title>Sign in</title><form><input name=user><input type=password name=word></form>")


def test_a_session_that_expires_half_way_is_renewed_and_every_page_is_stored_once(home, site):
    def check(path):
        key, cookie = (site.current.headers.get(name) for name in ("X-Key", "Cookie"))
        is_renewed = (key, sorted(str(cookie).split("; "))) == ("new", ["sid=2", "theme=dark"])
        is_in = is_renewed or (cookie and len(site.requests) <= 20)
        return None if is_in or "." in path else FORM

    site.serve(tree(40))
    site.intercept = check
    crawl_id = f"login-{site.port}"
    credentials = ["--cookie", "sid=1; theme=dark", "--header", "X-Key: old"]
    stopped = home.run("start", site.url(), "--id", crawl_id, *credentials, expect=1).stderr
    assert "has run out" in stopped and f"update {crawl_id} --cookie" in stopped

    assert "new credentials" in home.run("update", crawl_id, "--cookie", "sid=2", "--header", "X-Key: new").stderr
    home.run("resume", crawl_id)
    records = home.json_lines("export", crawl_id, "--all")
    assert sorted((each["url"], each["title"], each["attempts"]) for each in records) == sorted(
        (site.url(path), "T", 1) for path in tree(40)
    )

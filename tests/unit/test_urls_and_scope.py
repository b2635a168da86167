import pytest

from duracrawl import CrawlSettings, InvalidInput
from duracrawl.network.proxies import capture_proxies, proxy_for
from duracrawl.urls.normal_form import parse_seed, resolve
from duracrawl.urls.roles import is_later_page
from duracrawl.urls.scope import UrlRules, seed_folder, site_key


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("\n  /b  ", "http://site.test/b"),
        ("/c\n\td", "http://site.test/cd"),
        ("/e f", "http://site.test/e%20f"),
        ("/t/in%252Fout", "http://site.test/t/in%252Fout"),
        ("..\\up", "http://site.test/up"),
        ("HTTP://SITE.test:80/b#top", "http://site.test/b"),
        ("//user:secret@BÜCHER.test/a@b", "http://xn--bcher-kva.test/a@b"),
        ("http://[your-site]/", None),
        ("http://site.test:port/", None),
        ("mailto:info@site.test", None),
        ("javascript:go()", None),
    ],
)
def test_links_resolve_as_in_a_browser(reference, expected):
    assert resolve(reference, "http://site.test/dir/page") == expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("site.test", "https://site.test/"),
        (" SITE.test/Docs?x=1#y ", "https://site.test/Docs?x=1"),
        ("site.test:8443/a", "https://site.test:8443/a"),
        ("site.test:80", "http://site.test/"),
        ("localhost", "http://localhost/"),
        ("localhost:8000/a", "http://localhost:8000/a"),
        ("127.0.0.2:81", "http://127.0.0.2:81/"),
        ("[::1]:81", "http://[::1]:81/"),
        ("http://intranet", "http://intranet/"),
    ],
)
def test_a_bare_host_means_https_except_on_loopback(typed, expected):
    assert parse_seed(typed) == expected


@pytest.mark.parametrize(
    "typed",
    ["", "not a url", "word", "42", "ftp://site.test", "http://", "/etc/hosts", "./page.html", "a@site.test", 7],
)
def test_what_is_no_url_is_refused_as_a_seed(typed):
    with pytest.raises(InvalidInput):
        parse_seed(typed)


@pytest.mark.parametrize("scheme", ["https://", "ftp://", ""])
def test_refusing_a_seed_with_a_password_does_not_repeat_it(scheme):
    with pytest.raises(InvalidInput) as refusal:
        parse_seed(f"{scheme}me:hunter2@site.test/")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("seed", "scope", "url", "is_admitted"),
    [
        ("https://site.test/docs", "prefix", "https://site.test/docs/a", True),
        ("https://site.test/docs/", "prefix", "https://site.test/docs", True),
        ("https://site.test/docs", "prefix", "https://site.test/docs-old/a", False),
        ("https://site.test/docs/intro.html", "prefix", "http://www.site.test/docs/b", True),
        ("https://site.test/docs/3.11", "prefix", "https://site.test/docs/3.12/a", False),
        ("https://site.test/docs", "host", "https://site.test/blog", True),
        ("https://site.test/", "host", "https://site.test:8443/", False),
        ("https://site.test/", "host", "https://blog.site.test/", False),
        ("https://docs.site.test/a", "domain", "https://blog.site.test/", True),
        ("https://site.test/", "domain", "https://mysite.test/", False),
        ("https://me.github.io/", "domain", "https://you.github.io/", False),
        ("http://127.0.0.1/", "domain", "http://128.0.0.1/", False),
        ("https://site.test/", "page", "https://site.test/a", False),
    ],
)
def test_scope(seed, scope, url, is_admitted):
    folder = seed_folder(seed, scope)
    folders = [folder] if folder and site_key(url, scope) == site_key(seed, scope) else []
    assert (UrlRules(CrawlSettings(scope=scope)).judge(url, folders).refusal is None) == is_admitted


def test_proxy_variables_are_captured_with_their_exceptions(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", "inside.test")
    proxies = capture_proxies()
    assert proxy_for("https://site.test/", proxies) == "http://proxy.test:3128/"
    assert [
        proxy_for(url, proxies) for url in ("http://site.test/", "https://a.inside.test/", "https://localhost/")
    ] == [None] * 3


def test_of_several_page_numbers_the_same_one_always_decides():
    assert {is_later_page(f"http://site.test/b?p=2&page={page}", "http://site.test/a") for page in range(2, 40)} == {
        False
    }

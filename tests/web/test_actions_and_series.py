import pytest

from duracrawl.urls.actions import what_it_does
from duracrawl.urls.roles import is_later_page
from tests.support.site import Reply, page

ACTIONS = """
/shop?add-to-cart=8 /?add_to_wishlist=3 /cart/add?id=3 /cart/remove/3 /checkout/cart/add/uenc/x/product/4/
/index.php?route=checkout/cart/add&id=1 /x.php?action=buy_now&products_id=2 /basket?remove_item=12 /add-to-basket/7
/logout /users/sign_out /account/log-out/ /logout.php?t=1 /wp-login.php?action=logout /ucp.php?mode=logout /?logout
/posts/12/delete /delete/12 /delete.php?id=3 /doku.php?do=delete /comments/5/upvote /unsubscribe?token=x
/set-language/de /i18n/setlang/?language=de /?setlang=de /change-currency/eur /docs/a.html?add-to-cart=1
/abmelden /blog/7/delete /cart/change?line=1&quantity=0
/cart/12/add /cart?action=remove&id=3 /logout/3fa2c81b /wiki/Special:UserLogout /articles/7/delete /?p=3&_wpnonce=ab
"""
PAGES = """
/ /cart /about /checkout /docs/logout /cli/auth/logout /logout.html /sql-delete.html /delete /api/users/delete
/blog/how-to-log-out /wiki/Logout /help/add-to-cart /docs/15/delete /search?q=logout /search?q=delete /?lang=de /de/
/lang/de/ /w/index.php?title=Tide&action=history /vote /vote/results /2024/vote /?logout=false /sign-out-sheets
/logout/why-it-matters /product/trash-can /hund/abmelden /settings /address?id=3 /?mode=list
"""


def test_a_link_acts_only_if_its_address_plainly_says_so():
    assert [target for target in ACTIONS.split() if not what_it_does(f"http://site.test{target}")] == []
    assert [target for target in PAGES.split() if what_it_does(f"http://site.test{target}")] == []


async def test_nothing_is_put_in_a_cart(crawl, site):
    shop = ["/", *(f"/{number}" for number in range(8))]
    site.intercept = lambda path: page(*shop, *(f"?add-to-cart={n}" for n in range(1, 9))) if "." not in path else None
    crawled = await crawl(no_guard=["soft-404"])
    assert (sorted(site.page_hits), crawled.status.skipped_by_cause) == (shop, {"link that acts": 72})
    assert "it changes a cart" in (await crawled.home.client.explain(None, "/?add-to-cart=1")).reason
    assert len((await crawl(no_guard=["actions", "soft-404"])).pages) == 81


@pytest.mark.parametrize(
    ("switch", "cookie"),
    [("/set-language/de", "l=de"), ("/de/", "site_lang=de-DE"), ("/?hl=de", "pref=de"), ("/language/2", "lang_id=2")],
)
async def test_a_crawl_stays_in_one_language(crawl, site, switch, cookie):
    switched = Reply("<p>Hallo", headers={"Content-Type": "text/html", "Set-Cookie": f"{cookie}; Path=/"})
    speaks = lambda: page(title="de" if cookie in site.current.headers.get("Cookie", "") else "en")  # noqa: E731
    site.serve({"/": page(switch, "/a"), switch: switched, "/a": page("/b"), "/b": speaks})
    assert (await crawl()).pages["/b"].title == "en"
    assert (await crawl(no_guard=["actions", "languages"])).pages["/b"].title == "de"
    assert (await crawl([site.url(switch), site.url()])).pages["/b"].title == "de"


async def test_a_page_that_insists_on_its_language_cookie_gets_it(crawl, site):
    gate = Reply(status=302, headers={"Location": "/a", "Set-Cookie": "lang=en"})
    site.serve({"/": page("/a"), "/a": lambda: page() if "lang=en" in site.current.headers.get("Cookie", "") else gate})
    assert [*(await crawl()).pages] == ["/", "/a"]


@pytest.mark.parametrize(
    ("url", "first", "expected"),
    [
        *[(f"/topic{rest}", "/topic", True) for rest in ("?page=2", "/page/3/", "/2", "?start=20", "?p=2", "-p2")],
        ("/topic.php?t=5&start=15", "/topic.php?t=5", True),
        ("/t?product-page=8", "/t", True),
        ("/story-2.html", "/story.html", True),
        ("/list/3", "/list/1", True),
        ("/list?page=3", "/list?page=1", True),
        *[(f"/topic{rest}", "/topic", False) for rest in ("?page=0", "/page/1", "?start=0", "?print=1", "/amp", "/")],
        ("/?p=123", "/a-post/", False),
        ("/topic?page=2&sort=new", "/topic?page=2", False),
    ],
)
def test_a_later_page_of_a_series(url, first, expected):
    assert is_later_page(f"http://site.test{url}", f"http://site.test{first}") is expected


async def test_a_series_with_one_canonical_link_has_no_duplicates(crawl, site):
    paths = ["/topic", "/topic?page=2", "/topic?page=3", "/topic?print=1"]
    site.serve({path: page(*paths, text=f"<link rel=canonical href=/topic>Post {n}") for n, path in enumerate(paths)})
    crawled = await crawl(site.url("/topic"))
    assert [path for path, record in crawled.pages.items() if record.duplicate_of] == paths[3:]
    assert "a later page" in (await crawled.home.client.explain(None, paths[1])).reason
    unguarded = await crawl(site.url("/topic"), no_guard=["series"])
    assert [path for path, record in unguarded.pages.items() if record.duplicate_of] == paths[1:]

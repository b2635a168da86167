"""The site that a release's home crawled. It is reached through a proxy, so that its URLs name no port."""

from tests.support.site import Reply, redirect, robots, tree

ORIGIN = "http://harbour.test"
PAGES = 40


def harbour():
    routes = tree(PAGES) | {
        "/robots.txt": robots("User-agent: *\nDisallow: /office"),
        "/moved": redirect("/1", 301),
        "/gone": Reply(status=404),
    }
    links = "".join(f'<a href="{link}">more</a>' for link in ("/moved", "/gone", "/office", "http://other.test/"))
    routes["/"] = Reply(routes["/"].body + links, headers=routes["/"].headers | {"Set-Cookie": "berth=12"})
    return {ORIGIN + path: reply for path, reply in routes.items()}

"""A made-up web of a few pages, and the crawls that somebody starts on it."""

from dataclasses import dataclass

MAIN_HOST = "a.test"
SITEMAP = f"http://{MAIN_HOST}/sitemap.xml"
RETRY_DELAYS = (1, 30)  # The second is long enough for a site to give up its slot.

_OTHER_HOSTS = ("b.test", f"shop.{MAIN_HOST}", f"www.{MAIN_HOST}")
_FOLDERS = ("/", "/docs/", "/docs/", "/private/")
_PATTERNS = (r"[13]\.html", r"[246]\.html", "/docs/", "/private/")


@dataclass(frozen=True, kw_only=True)
class Resource:
    status: int = 200
    links: tuple[str, ...] = ()
    nofollow: bool = False
    location: str | None = None
    stumbles: int = 0  # It answers 503 this many times first, which is fewer than a URL has attempts.
    retry_after: float = 0


@dataclass(frozen=True, kw_only=True)
class Robots:
    disallow: str = ""
    delay: float = 0
    stumbles: int = 0

    @property
    def text(self):
        rules = f"User-agent: *\nDisallow: {self.disallow}\nCrawl-delay: {self.delay}\n"
        return f"{rules}Sitemap: {SITEMAP}\n"


@dataclass(frozen=True)
class Web:
    resources: dict[str, Resource]  # Any other URL is a 404.
    robots: dict[str, Robots]  # By host.
    listed: tuple[str, ...]  # In the sitemap.

    def at(self, url):
        return self.resources.get(url, Resource(status=404))


def host_of(url):
    return url.split("/")[2]


def path_of(url):
    return "/" + url.split("/", 3)[3]


def make_web(dice):
    hosts = [MAIN_HOST, *dice.sample(_OTHER_HOSTS, dice.choice((0, 1, 1)))]
    urls = [f"http://{MAIN_HOST}{dice.choice(_FOLDERS[:2])}0.html"]
    urls += [f"http://{dice.choice(hosts)}{dice.choice(_FOLDERS)}{n}.html" for n in range(1, dice.randint(5, 10))]
    # A tree, so that most pages can be reached, with short cuts and ways back.
    links = {url: dice.sample(urls, dice.choice((0, 1, 1, 2))) for url in urls}
    for number, url in enumerate(urls[1:], 1):
        links[urls[dice.randrange(number // 2 + 1)]].append(url)
    resources = {url: _make_resource(dice, urls[number:], links[url]) for number, url in enumerate(urls)}
    robots = {
        host: Robots(
            disallow=dice.choice(("", "/private/")),
            delay=dice.choice((0, 0, 0, 0, 2)),
            stumbles=dice.choice((0, 0, 0, 0, 1)),
        )
        for host in hosts
    }
    return Web(resources, robots, tuple(url for url in dice.sample(urls, 3) if host_of(url) == MAIN_HOST))


def _make_resource(dice, from_here_on, links):
    url, links = from_here_on[0], tuple(dict.fromkeys(links))
    kinds = {
        Resource(links=links): 60 if url.endswith("/0.html") else 16,
        Resource(links=links, stumbles=dice.randint(1, 2), retry_after=dice.choice((0, 0, 8))): 4,
        Resource(links=links, nofollow=True): 1,
        Resource(status=301, location=dice.choice(from_here_on)): 4,  # The only loops are those of one URL.
        Resource(status=404): 1,
        Resource(status=503): 1,
    }
    return dice.choices(list(kinds), list(kinds.values()))[0]


def make_crawl(dice, web):
    """Its seeds and its settings."""
    first, *others = web.resources
    scope = dice.choice(("host", "host", "domain", "domain", "prefix", "page"))
    seeds = [first, *dice.sample(others, 3 if scope == "page" else dice.choice((0, 1, 1)))]
    settings = {
        "scope": scope,
        "delay": dice.choice((0, 0, 0, 1)),
        "concurrency": dice.choice((1, 2, 2, 4)),
        "retry_delays": RETRY_DELAYS,
        "sitemaps": scope in ("host", "domain") and dice.random() < 0.2,
    }
    for _ in range(dice.choice((0, 1, 1, 2))):
        settings |= make_change(dice, settings)
    return seeds, settings


def make_change(dice, settings):
    choices = [
        ("max_pages", dice.randint(1, 5)),
        ("max_pages", dice.randint(2, 7)),
        ("max_time", dice.choice((3, 20, 60))),
        ("max_sites", 1),
        ("include", (dice.choice(_PATTERNS),)),
        ("exclude", (dice.choice(_PATTERNS),)),
        ("priority", (f"{dice.choice(_PATTERNS)}={dice.choice((-5, 5))}",)),
        ("ignore_robots", True),
        ("delay", dice.choice((0, 1, 3))),
        ("concurrency", dice.choice((1, 2, 4))),
    ]
    if not settings["sitemaps"]:  # Under --max-depth no sitemap is read, so the pages would depend on when it was set.
        choices += [("max_depth", dice.randint(0, 2)), ("max_depth", dice.randint(1, 3))]
    return dict([dice.choice(choices)])

"""What a crawl should find, worked out breadth first from the documentation's rules, with none of duracrawl's code."""

import math
import re
from collections import deque

from tests.simulation.web import host_of, path_of


class Model:
    def __init__(self, web, seeds, settings, answered=frozenset()):
        """`answered` are URLs that were fetched under earlier settings. They stay, whatever these say."""
        self._web, self._settings, self._answered = web, settings, answered
        self._seeds = set()
        for url in seeds:
            while url and url not in self._seeds:  # A seed's redirect gives another seed.
                self._seeds.add(url)
                url = web.at(url).location if url in answered or self._robots_allow(url) else None

    def allows(self, url, depth):
        max_depth = self._settings.get("max_depth")
        is_wanted = url in self._seeds or (self._is_in_scope(url) and self._passes_patterns(url))
        return is_wanted and self._robots_allow(url) and (max_depth is None or depth <= max_depth)

    def depths(self):
        """Of every URL that is requested."""
        found = {}
        line = deque((url, 0) for url in sorted(self._seeds))
        line.extend((url, 1) for url in self._web.listed if self._settings["sitemaps"])
        while line:
            url, depth = line.popleft()
            if depth < found.get(url, math.inf) and (url in self._answered or self.allows(url, depth)):
                found[url], resource = depth, self._web.at(url)
                if resource.location:
                    line.appendleft((resource.location, depth))
                elif not resource.nofollow or self._settings.get("ignore_robots"):
                    line.extend((link, depth + 1) for link in resource.links)
        return found

    def _robots_allow(self, url):
        forbidden = self._web.robots[host_of(url)].disallow
        return self._settings.get("ignore_robots") or not (forbidden and path_of(url).startswith(forbidden))

    def _passes_patterns(self, url):
        include, exclude = (self._settings.get(name) or () for name in ("include", "exclude"))
        return not _matches(exclude, url) and (not include or _matches(include, url))

    def _is_in_scope(self, url):
        match self._settings["scope"]:
            case "domain":
                return any(_domain(url) == _domain(seed) for seed in self._seeds)
            case "host":
                return any(bare_host(url) == bare_host(seed) for seed in self._seeds)
            case "prefix":
                folders = (
                    path_of(seed).rpartition("/")[0] for seed in self._seeds if bare_host(url) == bare_host(seed)
                )
                return any(path_of(url).startswith(f"{folder}/") for folder in folders)
        return False


def bare_host(url):
    return host_of(url).removeprefix("www.")


def _domain(url):
    return host_of(url).split(".")[-2:]


def _matches(patterns, url):
    return any(re.search(pattern, url) for pattern in patterns)

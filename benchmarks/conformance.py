"""Run public test suites through duracrawl's own code, and list where it differs. Nothing is requested.

Usage: python benchmarks/conformance.py FOLDER, where FOLDER has
  url/urltestdata.json, url/toascii.json   from web-platform-tests
  robots/robots.json                       google/robotstxt-spec-test as [{name, robotstxt, agent, url, allowed, kind}]
  encoding/*.dat                           from html5lib-tests
  sitemaps/                                samples from crawler-commons
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import webencodings

from duracrawl.hosts.robots import decode_robots, parse_robots
from duracrawl.markup.decoding import decode_html
from duracrawl.parse.sitemaps import read_sitemap
from duracrawl.urls.normal_form import resolve, split

Case = tuple[str, object, object]  # Its name, what we give, and what is expected.


def cases_in(path: Path) -> Iterator[dict]:
    return (case for case in json.loads(path.read_text()) if isinstance(case, dict))


def urls(folder: Path) -> Iterator[Case]:
    for case in cases_in(folder / "url/urltestdata.json"):
        expected = None
        if case.get("protocol") in ("http:", "https:"):
            query = "?" + case["search"][1:] if "?" in case["href"].partition("#")[0] else ""
            expected = f"{case['protocol']}//{case['host']}{case['pathname']}{query}"
        yield ascii(case["input"]), resolve(case["input"], case["base"]), expected


def hosts(folder: Path) -> Iterator[Case]:
    for case in cases_in(folder / "url/toascii.json"):
        url = resolve(f"https://{case['input']}/x")
        yield ascii(case["input"]), url and split(url).host, case["output"]


def robots(folder: Path) -> Iterator[Case]:
    for case in cases_in(folder / "robots/robots.json"):
        if case["kind"] == "standard":
            rules = parse_robots(decode_robots(case["robotstxt"].encode("latin-1")), case["agent"])
            yield case["name"], rules.allows(resolve(case["url"]) or case["url"]), case["allowed"]


def encodings(folder: Path) -> Iterator[Case]:
    for path in sorted(folder.glob("encoding/*.dat")):
        for number, (body, label) in enumerate(re.findall(rb"(?s)#data\n(.*?)\n#encoding\n(\S+)", path.read_bytes())):
            yield (
                f"{path.name} {number}: {body[:150]!r}",
                decode_html(body, None)[1],
                webencodings.lookup(label.decode()).name,
            )


def main(folder: Path) -> None:
    for suite in (urls, hosts, robots, encodings):
        cases = list(suite(folder))
        differing = [case for case in cases if case[1] != case[2]]
        print(f"{suite.__name__}: {len(cases) - len(differing)} of {len(cases)}")
        for name, ours, expected in differing:
            print(f"  {name}: {ours!a}, not {expected!a}")
    for path in sorted(path for path in (folder / "sitemaps").iterdir() if path.name != "LICENSE"):
        sitemap = read_sitemap(path.read_bytes(), "http://site.test/")
        print(
            f"{path.name}:",
            sitemap and f"{len(sitemap.pages)} pages, {len(sitemap.sitemaps)} sitemaps {sitemap.problem}",
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

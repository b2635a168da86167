"""What can be told from the links between pages."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from sqlalchemy import case
from sqlmodel import col

from duracrawl.model.wording import count_of, printable
from duracrawl.results.audit.addresses import Addresses
from duracrawl.results.audit.findings import Finding
from duracrawl.results.audit.languages import is_language_tag
from duracrawl.results.audit.page_checks import Pages, stored_pages
from duracrawl.store.database import Database
from duracrawl.store.surveys import Link, links_in
from duracrawl.store.tables import Page
from duracrawl.urls.normal_form import resolve, route_of

_FROM_THE_TOP = re.compile(r"/|https?://").match
_IS_WEB_ADDRESS = re.compile(r"https?://").match
_CLICKED = ("link", "frame")
_LOADED = ("frame", "image", "script", "style", "media")
MOST_COUNTED = 100_000
_EXAMPLES = 3
_RESOLVED_KEPT = 50_000


class Links:
    def __init__(self, database: Database, crawl_id: str, addresses: Addresses, pages: Pages) -> None:
        self._addresses, self._pages = addresses, pages
        # The pages of each finding, by its check, URL and detail.
        self._found: dict[tuple[str, str, str], array[int]] = defaultdict(partial(array, "I"))
        self._onward: dict[int, array[int]] = {}  # The pages that are one click from each.
        self._translations: dict[int, array[int]] = {}
        self._resolved: dict[tuple[str, str], str | None] = {}
        self._unchecked: set[int] = set()
        self.unchecked_examples: list[str] = []
        self.lacks_checks = False  # Some of the unchecked are not just pages that the site kept from the crawl.
        self.lacks_parts = False  # Scripts, style sheets or media that were never requested.
        only_if_old = case((col(Page.survey).is_(None), col(Page.links))).label("links")
        for number, page in stored_pages(database, crawl_id, addresses, Page.survey, only_if_old):
            old: list[Link] = [("link", url, None, False) for url in page.links or ()]
            self._read(number, links_in(page.survey) if page.survey else old)
        for seed in addresses.seeds:
            self._follow(None, seed)
        self._check_return_links()

    @property
    def unchecked(self) -> int:
        """The URLs that links or images name, and that gave the crawl no clear answer or were never requested."""
        return len(self._unchecked)

    def has_not_checked(self, url: str) -> bool:
        return hash(url) in self._unchecked

    def findings(self) -> Iterator[Finding]:
        for (check, url, detail), pages in self._found.items():
            yield Finding(check, url, detail, [self._addresses.urls[number] for number in pages])

    def linked(self) -> set[int]:
        """The pages that another one links to."""
        linked: set[int] = set()
        for onward in self._onward.values():
            linked.update(onward)
        return linked

    def clicks(self) -> dict[int, int]:
        """From the nearest seed, for the pages that links lead to. A sitemap gives no shorter way."""
        ends = (self._addresses.end_of(seed) for seed in self._addresses.seeds)
        clicks = {page: 0 for page in ends if page is not None and page in self._addresses.pages}
        for page in (reached := [*clicks]):
            for target in self._onward.get(page, ()):
                if target not in clicks:
                    clicks[target] = clicks[page] + 1
                    reached.append(target)
        return clicks

    def _read(self, page: int, links: Sequence[Link]) -> None:
        url, numbers, onward, canonicals = self._addresses.urls[page], self._addresses.numbers, set[int](), set[str]()
        base = self._pages.bases.get(page, url)
        folder = base.partition("?")[0].partition("#")[0].rpartition("/")[0]
        origin = "/".join(folder.split("/", 3)[:3])
        for kind, address, text, _ in links:
            reference, mark, fragment = address.partition("#")
            if (
                target := self._resolve(reference + mark, base, origin if _FROM_THE_TOP(reference) else folder)
            ) is None:
                if _IS_WEB_ADDRESS(address := address.strip()):
                    self._note(
                        "broken-image" if kind == "image" else "broken-link", address, "It is no valid URL.", page
                    )
                continue
            if kind in _CLICKED:
                number = numbers.get(target + route_of(address)) if fragment[:1] in ("/", "!") else None
                if (end := self._follow(page, numbers.get(target, target) if number is None else number)) is not None:
                    onward.add(end)
                    if fragment and self._pages.lacks_anchor(end, fragment := fragment.strip()):
                        self._note("broken-anchor", f"{target}#{fragment}", "The page has no such id or name.", page)
            elif kind == "canonical":
                canonicals.add(target)
            elif kind == "hreflang":
                self._check_translation(page, target, text or "")
            elif kind == "image":
                self._check_part(page, kind, target)
                if text is None:
                    self._note("missing-alt", target, "", page)
            else:
                self.lacks_parts |= target not in numbers
                self._check_part(page, kind, target)
            if kind in ("canonical", "hreflang") and target not in numbers:
                self._leave_unchecked(target)
            if kind in _LOADED and target.startswith("http:") and url.startswith("https:"):
                self._note("mixed-content", target, f"This {kind} is loaded without HTTPS.", page)
        self._onward[page] = array("I", onward - {page})
        self._check_canonical(page, canonicals)

    def _resolve(self, reference: str, base: str, folder: str) -> str | None:
        """Pages share most of their links. `folder` is as much of `base` as this one depends on."""
        if reference.lstrip()[:1] in ("", "?", "#") or reference.lower().startswith(("http:?", "https:?")):
            return resolve(reference, base)
        if (key := (folder, reference)) not in self._resolved:
            if len(self._resolved) > _RESOLVED_KEPT:
                self._resolved.clear()
            self._resolved[key] = resolve(reference, base)
        return self._resolved[key]

    def _follow(self, page: int | None, target: int | str) -> int | None:
        """The page that a link leads to, if there is one. `target` is a number, or else a URL that has none."""
        addresses = self._addresses
        if isinstance(target, int) and target in addresses.pages:
            return target
        if isinstance(target, str):
            self._leave_unchecked(target)
            return None
        steps, end, is_loop = addresses.way_from(target)
        if is_loop:
            self._note("redirect-chain", steps[0], "It never ends: " + " → ".join([*dict.fromkeys(steps), "…"]), page)
        elif len(steps) > 2:
            self._note("redirect-chain", steps[0], f"{count_of(len(steps) - 1, 'redirect')}: {' → '.join(steps)}", page)
        if end in addresses.broken:
            via = f"It redirects to {steps[-1]}: " if steps[1:] else ""
            self._note("broken-link", steps[0], via + addresses.broken[end], page)
        elif not (end in addresses.pages or end in addresses.working or is_loop):
            self._leave_unchecked(steps[0])
        return end if end in addresses.pages else None

    def _check_part(self, page: int, kind: str, url: str) -> None:
        """An image, a script, a style sheet or a media file."""
        addresses, check = self._addresses, "broken-image" if kind == "image" else "broken-link"
        steps, end, is_loop = (
            addresses.way_from(addresses.numbers[url]) if url in addresses.numbers else ([], None, False)
        )
        via = f"It redirects to {steps[-1]}: " if steps[1:] else ""
        if is_loop:
            self._note(check, url, "It redirects without end.", page)
        elif end in addresses.broken:
            self._note(check, url, via + addresses.broken[end], page)
        elif end in addresses.html and kind == "image" and url != addresses.urls[page]:
            self._note(check, url, via + "an HTML page comes in its place", page)
        elif not (end in addresses.pages or end in addresses.working):
            self._leave_unchecked(url)

    def _check_canonical(self, page: int, canonicals: set[str]) -> None:
        url, problem = self._addresses.urls[page], None
        if len(canonicals) > 1:
            problem = f"It names several: {', '.join(sorted(canonicals)[:3])}."
        elif target := self._pages.canonicals.get(page):
            number = self._addresses.numbers.get(target, -1)
            fault = self._addresses.fault_of(target) or ("is marked noindex" if number in self._pages.noindex else None)
            if number in self._pages.canonicals:
                fault = f"names {self._pages.canonicals[number]} in turn"
            problem = fault and f"It names {target}, which {fault}."
        if problem:
            self._note("bad-canonical", url, problem, None)

    def _check_translation(self, page: int, target: str, tag: str) -> None:
        url, number = self._addresses.urls[page], self._addresses.numbers.get(target)
        if not is_language_tag(tag):
            self._note("bad-hreflang", url, f"'{tag}' is no code of a language, with or without a country.", None)
        if fault := self._addresses.fault_of(target):
            self._note("bad-hreflang", url, f"It names {target}, which {fault}.", None)
        elif number is not None and number in self._addresses.pages:
            self._translations.setdefault(page, array("I")).append(number)

    def _check_return_links(self) -> None:
        urls = self._addresses.urls
        for page, targets in self._translations.items():
            # A copy has the links of its original, and cannot expect any back.
            for target in () if page in self._pages.canonicals else dict.fromkeys(targets):
                if target != page and page not in self._translations.get(target, ()):
                    self._note("bad-hreflang", urls[page], f"It names {urls[target]}, which does not name it.", None)

    def _leave_unchecked(self, url: str) -> None:
        if hash(url) in self._unchecked:
            return
        number = self._addresses.numbers.get(url)
        is_forbidden = number in self._addresses.forbidden
        self.lacks_checks |= not (is_forbidden or number in self._addresses.unread)
        if len(self.unchecked_examples) < _EXAMPLES:
            self.unchecked_examples.append(printable(url, 200) + " (robots.txt forbids it)" * is_forbidden)
        if len(self._unchecked) < MOST_COUNTED:
            self._unchecked.add(hash(url))

    def _note(self, check: str, url: str, detail: str, page: int | None) -> None:
        pages = self._found[check, url, detail]
        if page is not None and not (pages and pages[-1] == page):
            pages.append(page)

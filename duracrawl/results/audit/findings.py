"""The checks, the worst first, and what they find."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple


class Check(NamedTuple):
    severity: Literal["error", "warning", "notice"]
    title: str
    why: str


CHECKS = {
    "broken-link": Check("error", "Broken links", "Visitors who follow one get an error in the place of a page."),
    "broken-image": Check("error", "Broken images", "Visitors see a gap in the place of a picture."),
    "mixed-content": Check(
        "error", "Mixed content", "Browsers block, or warn of, what a secure page loads without HTTPS."
    ),
    "sitemap-error": Check(
        "error", "Sitemap errors", "Search engines trust a sitemap less if it lists what they cannot index."
    ),
    "bad-canonical": Check(
        "error", "Bad canonical links", "Search engines ignore one, or index the wrong page for it."
    ),
    "missing-title": Check("error", "Missing titles", "The title names a page in search results, tabs and bookmarks."),
    "broken-anchor": Check(
        "warning", "Broken anchors", "Visitors land at the top of a page, and not at the part that was meant."
    ),
    "redirect-chain": Check(
        "warning", "Redirect chains", "Each step makes visitors wait, and a loop never gets them there."
    ),
    "bad-hreflang": Check(
        "warning", "Bad hreflang links", "Search engines ignore one, and may show visitors another language."
    ),
    "duplicate-content": Check(
        "warning", "Duplicate content", "Copies compete in search results, unless they name one as canonical."
    ),
    "duplicate-title": Check(
        "warning", "Duplicate titles", "Nobody can tell such pages apart in search results or tabs."
    ),
    "orphan": Check("warning", "Orphan pages", "Only the sitemap has them, so no visitor can click their way there."),
    "missing-alt": Check(
        "warning", "Images without alt text", "People who use a screen reader cannot tell what they show."
    ),
    "slow-page": Check("warning", "Slow pages", "Visitors leave while they wait."),
    "missing-h1": Check(
        "notice", "Missing main headings", "The h1 tells screen readers and search engines what a page is about."
    ),
    "missing-description": Check(
        "notice", "Missing descriptions", "Search engines then choose their own words to show for a page."
    ),
    "deep-page": Check("notice", "Deep pages", "Pages that take many clicks to reach are seldom visited."),
}


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    url: str
    detail: str = ""
    pages: Sequence[str] = ()  # Those that have the link, the image or the entry.
    change: Literal["new", "mended"] | None = None

    def as_json(self) -> dict[str, Any]:
        facts = {"detail": self.detail, "pages": [*self.pages], "change": self.change}
        return {"check": self.check, "severity": CHECKS[self.check].severity, "url": self.url, **facts}


@dataclass(frozen=True, kw_only=True)
class Audit:
    crawl: str
    seeds: list[str]
    crawled_at: datetime
    pages: int
    findings: list[Finding]  # The worst first.
    since: str | None = None
    mended: list[Finding] = field(default_factory=list)
    pages_by_clicks: dict[int, int] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # The checks that could not be made in full.
    notes: list[str] = field(default_factory=list)  # What could not be checked.

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(finding.check for finding in self.findings)
        return {check: found[check] for check in CHECKS}

"""An audit, cut to what a person reads on a screen."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from duracrawl.results.audit.findings import CHECKS, Audit, Finding

_PAGES_NAMED = 5


@dataclass(frozen=True, kw_only=True)
class BriefFinding:
    check: str
    url: str
    detail: str
    pages: list[str]
    page_count: int
    change: Literal["new", "mended"] | None


@dataclass(frozen=True, kw_only=True)
class CheckSummary:
    check: str
    severity: Literal["error", "warning", "notice"]
    title: str
    why: str
    is_whole: bool
    count: int
    new: int
    findings: list[BriefFinding]


@dataclass(frozen=True, kw_only=True)
class AuditSummary:
    pages: int
    since: str | None
    checks: list[CheckSummary]
    mended: list[BriefFinding]
    mended_count: int
    notes: list[str]


def summary_of(audit: Audit, limit: int) -> AuditSummary:
    found = defaultdict(list)
    for finding in sorted(audit.findings, key=lambda each: each.change != "new"):
        found[finding.check].append(finding)
    checks = [
        CheckSummary(
            check=name,
            **check._asdict(),
            is_whole=name not in audit.skipped,
            count=len(found[name]),
            new=sum(each.change == "new" for each in found[name]),
            findings=[*map(_brief, found[name][:limit])],
        )
        for name, check in CHECKS.items()
    ]
    mended = [*map(_brief, audit.mended[:limit])]
    return AuditSummary(
        pages=audit.pages,
        since=audit.since,
        checks=checks,
        mended=mended,
        mended_count=len(audit.mended),
        notes=audit.notes,
    )


def _brief(finding: Finding) -> BriefFinding:
    return BriefFinding(
        check=finding.check,
        url=finding.url,
        detail=finding.detail,
        pages=[*finding.pages[:_PAGES_NAMED]],
        page_count=len(finding.pages),
        change=finding.change,
    )

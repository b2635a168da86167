"""An audit as a file. The HTML is one page with no script, which loads nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from duracrawl.model.errors import InvalidInput
from duracrawl.model.wording import count_of
from duracrawl.results.audit.findings import CHECKS, Audit, Finding
from duracrawl.results.exports.csv import as_csv
from duracrawl.results.exports.json_lines import as_json_lines

_COLUMNS = ["check", "severity", "url", "detail", "pages", "change"]
_EXTENSIONS = (".html", ".htm", ".csv", ".jsonl")
_CELL_CHARACTERS = 32_000
_ROWS_SHOWN = 200
_PAGES_SHOWN = 20
_MOST_CLICKS_SHOWN = 8


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in _EXTENSIONS:
        raise InvalidInput(f"A report is a .html, .csv or .jsonl file, not {path.name}.")


def report_parts(audit: Audit, extension: str) -> Iterator[bytes]:
    rows = ([finding.as_json()] for finding in (*audit.findings, *audit.mended))
    if extension == ".csv":
        return as_csv(([*_within_cells(row)] for [row] in rows), _COLUMNS, for_excel=True)
    return as_json_lines(rows) if extension == ".jsonl" else (part.encode() for part in _page(audit))


def _within_cells(row: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Pages that a spreadsheet's cell has no room for go on in further rows."""
    pages, size = list[str](), 0
    for page in row["pages"]:
        if (size := size + len(page) + 1) > _CELL_CHARACTERS:
            yield row | {"pages": pages}
            pages, size = [], len(page)
        pages.append(page)
    yield row | {"pages": pages}


def _page(audit: Audit) -> Iterator[str]:
    by_check = defaultdict[str, list[Finding]](list)
    for finding in audit.findings:
        by_check[finding.check].append(finding)
    site = escape(audit.seeds[0].partition("://")[2].rstrip("/")) + " and others" * (len(audit.seeds) > 1)
    yield (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta name="referrer" content="no-referrer">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"<title>Audit of {site}</title><style>{Path(__file__).with_name('report.css').read_text()}</style>"
        f"<header><h1>Audit of {site}</h1><p>{count_of(audit.pages, 'page')}, crawled on "
        f"{audit.crawled_at.day} {audit.crawled_at:%B %Y}.</p></header><main>"
    )
    yield from _overview(audit, by_check)
    for name, findings in by_check.items():
        check = CHECKS[name]
        yield f'<section id="{name}"><h2>{check.title} <span class="tag {check.severity}">{len(findings):,}</span></h2>'
        yield f"<p>{check.why}</p>{_list_of(findings)}</section>"
    if audit.mended:
        yield '<section id="mended"><h2>Mended since the last audit '
        yield f'<span class="tag good">{len(audit.mended):,}</span></h2>'
        yield f"{_list_of(audit.mended)}</section>"
    if clean := [check.title.lower() for name, check in CHECKS.items() if name not in (*by_check, *audit.skipped)]:
        yield f"<section><h2>Nothing found</h2><p>{', '.join(clean).capitalize()}.</p></section>"
    if audit.notes:
        yield f"<section><h2>Not checked</h2>{''.join(f'<p>{escape(note)}</p>' for note in audit.notes)}</section>"
    yield "</main></html>\n"


def _overview(audit: Audit, by_check: Mapping[str, Sequence[Finding]]) -> Iterator[str]:
    totals = Counter[str](CHECKS[finding.check].severity for finding in audit.findings)
    tiles = [(totals[kind], kind + "s" * (totals[kind] != 1), kind) for kind in ("error", "warning", "notice")]
    if audit.since:
        tiles += [
            (sum(each.change == "new" for each in audit.findings), "new", "error"),
            (len(audit.mended), "mended", "good"),
        ]
    yield '<div class="tiles">'
    yield from (f'<p class="{kind if number else "good"}"><b>{number:,}</b> {word}</p>' for number, word, kind in tiles)
    yield '</div><div class="charts">'
    bars = [
        (f'<a href="#{name}">{CHECKS[name].title}</a>', len(its), CHECKS[name].severity)
        for name, its in by_check.items()
    ]
    yield _chart("Findings, the worst first", bars)
    clicks = Counter[int]()
    for far, pages in audit.pages_by_clicks.items():
        clicks[min(far, _MOST_CLICKS_SHOWN)] += pages
    bars = [
        (count_of(far, "click") + " or more" * (far == _MOST_CLICKS_SHOWN), pages, "notice")
        for far, pages in clicks.items()
    ]
    yield _chart("Pages by clicks from the start", bars) + "</div>"


def _chart(title: str, bars: Sequence[tuple[str, int, str]]) -> str:
    most = max((number for _, number, _ in bars), default=0)
    rows = "".join(
        f'<tr><th scope="row">{label}</th><td><i class="{kind}" style="width:{100 * number / most:.1f}%"></i></td>'
        f"<td>{number:,}</td></tr>"
        for label, number, kind in bars
    )
    return f"<table><caption>{title}</caption>{rows}</table>" if bars else ""


def _list_of(findings: Sequence[Finding]) -> str:
    shown = sorted(findings, key=lambda each: each.change != "new")[:_ROWS_SHOWN]
    rest = (
        f"<p>And {len(findings) - len(shown):,} more, which the CSV report has.</p>" if findings[_ROWS_SHOWN:] else ""
    )
    return f"<ul>{''.join(map(_item, shown))}</ul>{rest}"


def _item(finding: Finding) -> str:
    tag = {"new": '<span class="tag error">new</span> ', "mended": f"{CHECKS[finding.check].title}: ", None: ""}
    detail = f"<p>{escape(finding.detail)}</p>" if finding.detail else ""
    pages = "".join(f"<li>{_link(url)}</li>" for url in finding.pages[:_PAGES_SHOWN])
    pages += f"<li>and {len(finding.pages) - _PAGES_SHOWN:,} more</li>" if finding.pages[_PAGES_SHOWN:] else ""
    noun, is_open = "sitemap" if finding.check in ("orphan", "sitemap-error") else "page", len(finding.pages) <= 3
    where = f"<details{' open' * is_open}><summary>In {count_of(len(finding.pages), noun)}</summary>"
    where += f"<ul>{pages}</ul></details>"
    return f"<li>{tag[finding.change]}{_link(finding.url)}{detail}{where if pages else ''}</li>"


def _link(url: str) -> str:
    """Every URL here is http or https."""
    return f'<a href="{escape(url)}">{escape(url)}</a>'

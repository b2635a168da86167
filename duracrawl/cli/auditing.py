"""`crawl audit`."""

import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from duracrawl.cli.common import AsJson, LatestId, asynchronous, open_client
from duracrawl.cli.console import ExitCode, say, show, with_own_command
from duracrawl.model.durations import parse_duration
from duracrawl.model.errors import InvalidInput
from duracrawl.model.values import comma_separated, parse_whole_number
from duracrawl.model.wording import count_of, printable

if TYPE_CHECKING:
    from duracrawl.results.audit.findings import Audit

app = typer.Typer()
_EXAMPLES = 3


@app.command()
@asynchronous
async def audit(
    crawl_id: LatestId = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write a .html, .csv or .jsonl report.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="ID", help="The crawl to compare with. Default: the one that it built on.")
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="CHECK", help="Exit with 1 if this check, severity or `any` has a finding. Repeatable."),
    ] = None,
    max_clicks: Annotated[str, typer.Option(metavar="N", help="A page that takes more is deep.")] = "3",
    slow: Annotated[str, typer.Option(metavar="SECONDS", help="A page that takes longer is slow.")] = "1.5",
    as_json: AsJson = False,
) -> ExitCode:
    """Find a crawled site's broken links and other faults."""
    from duracrawl.results.audit.report import check_report_name, report_parts
    from duracrawl.results.exports import output_files

    fatal = _checks_named(named := [name.strip() for name in comma_separated(fail_on or [])])
    if output:
        check_report_name(output)
        output_files.check_file(output)
    clicks, seconds = parse_whole_number(max_clicks, "--max-clicks", 0), parse_duration(slow, "--slow")
    result = await open_client().audit(crawl_id, since=since, max_clicks=clicks, slow=seconds)
    if as_json:
        sys.stdout.buffer.writelines(report_parts(result, ".jsonl"))
        say(*result.notes)
    else:
        show(*_summary(result, has_report=bool(output)))
    if output:
        with output_files.replacing(output) as file:
            file.writelines(report_parts(result, output.suffix.lower()))
        say(f"Wrote {output}.")
    if unsure := [name for name in result.skipped if name in named]:
        say(f"This crawl does not allow a whole check of {', '.join(unsure)}.")
    if failed := [name for name, number in result.counts.items() if number and name in fatal]:
        say(f"It fails on {', '.join(failed)}.")
    return ExitCode.FAILED if failed else ExitCode.DONE


def _checks_named(names: list[str]) -> set[str]:
    from duracrawl.results.audit.findings import CHECKS

    severities = list(dict.fromkeys(check.severity for check in CHECKS.values()))
    chosen = set()
    for name in names:
        if name in (*severities, "any"):  # With all that are worse.
            worse = severities[: [*severities, "any"].index(name) + 1]
            chosen |= {each for each, check in CHECKS.items() if check.severity in worse}
        elif name in CHECKS:
            chosen.add(name)
        else:
            known = ", ".join([*CHECKS, *severities, "any"])
            raise InvalidInput(f"--fail-on takes {known}; not '{printable(name, 60)}'.")
    return chosen


def _summary(result: "Audit", *, has_report: bool) -> Iterator[str]:
    from duracrawl.results.audit.findings import CHECKS

    yield f"Crawl {result.crawl}: {count_of(len(result.findings), 'finding')} on {count_of(result.pages, 'page')}."
    if result.since:
        new = sum(each.change == "new" for each in result.findings)
        yield f"Since {result.since}: {new:,} new, {len(result.mended):,} mended."
    for name, group in groupby(result.findings, key=lambda finding: finding.check):
        findings = sorted(group, key=lambda each: each.change != "new")
        yield from ("", f"{name} ({len(findings):,}): {CHECKS[name].why}")
        for each in findings[:_EXAMPLES]:
            more = f" and {len(each.pages) - 1:,} more" if each.pages[1:] else ""
            yield f"  {'new: ' * (each.change == 'new')}{each.url}  {printable(each.detail, 200)}".rstrip()
            yield from (f"    in {page}{more}" for page in each.pages[:1])
    if result.mended:
        yield from (
            "",
            f"mended ({len(result.mended):,})",
            *(f"  {each.check}: {each.url}" for each in result.mended[:10]),
        )
    yield from ("", *map(with_own_command, result.notes))
    if result.findings and not has_report:
        yield with_own_command(f"All of them: `crawl audit {result.crawl} -o report.html`, or -o report.csv")

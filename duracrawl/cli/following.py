"""Following a crawl in the foreground: progress, Ctrl-C, the summary, the export and the exit code."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from duracrawl.cli import texts
from duracrawl.cli.console import ExitCode, say, show, show_json
from duracrawl.model.errors import InvalidInput
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import CrawlState
from duracrawl.model.wording import count_of

if TYPE_CHECKING:
    from duracrawl.cli.quick_client import QuickClient
    from duracrawl.model.status import CrawlStatus

STDOUT = "-"
_REPARSE_LINE_SECONDS = 5
_EXIT_CODES = {CrawlState.COMPLETED: ExitCode.DONE, CrawlState.FAILED: ExitCode.FAILED}


def exit_code_for(state: CrawlState) -> ExitCode:
    return _EXIT_CODES.get(state, ExitCode.NOT_FINISHED)


@dataclass(frozen=True, kw_only=True)
class Following:
    """Made before the crawl is touched, so that flags which cannot work are refused first."""

    output: str | None = None
    detach: bool = False
    until_done: bool = False
    as_json: bool = False
    can_resume: bool = True
    settings: CrawlSettings = field(default_factory=CrawlSettings)

    def __post_init__(self) -> None:
        if self.detach and (self.output or self.until_done):
            raise InvalidInput("--detach returns at once, so it goes with neither -o nor --until-done.")
        if self.output == STDOUT and self.as_json:
            raise InvalidInput("--json and `-o -` would both print to standard output; choose one.")
        if self.output and self.output != STDOUT:
            from duracrawl.results.exports.choices import choose_format
            from duracrawl.results.exports.export import check_format, check_writable

            check_format(export_format := choose_format(None, self.output), self.settings)
            check_writable(Path(self.output), export_format)

    async def run(
        self, client: "QuickClient", starting: Awaitable["CrawlStatus"], opening: Callable[["CrawlStatus"], list[str]]
    ) -> ExitCode:
        """`starting` is awaited here, so that a Ctrl-C in the middle of it leaves no crawl running."""
        try:
            status = await starting
            say(*opening(status))
            if self.detach:
                if status.state == CrawlState.INTERRUPTED:  # As when `crawl down` was waiting its turn.
                    say(f"It is recorded, but {status.reason}: `crawl resume {status.id}` takes it up.")
                else:
                    say(f"It runs in the background: `crawl status {status.id}` shows how it stands.")
                show_json(status) if self.as_json else show(status.id)
                return ExitCode.DONE
            status = await self._show_progress(client, status)
        except asyncio.CancelledError:  # Ctrl-C.
            if (crawl_id := await client.crawl_written()) is None:
                raise
            say("", "Stopping the requests...")
            stopped = await (client.full.pause if self.can_resume else client.full.cancel)(crawl_id)
            self._conclude(stopped)
            if self.output:
                say(f"Nothing was written to {self.output}; give -o again when you go on.")
            raise
        self._conclude(status, await self._export(client, status))
        return exit_code_for(status.state)

    async def reparse(self, client: "QuickClient", status: "CrawlStatus") -> ExitCode:
        say(f"Reparsing {count_of(status.counts['completed'], 'page')} of crawl {status.id}. It goes on after Ctrl-C.")
        if self.detach:
            show_json(status) if self.as_json else show(status.id)
            return ExitCode.DONE
        said_at = time.monotonic()
        async for status in client.follow(status.id):  # noqa: B020
            if time.monotonic() > said_at + _REPARSE_LINE_SECONDS:
                say(f"{texts.reparse_progress(status)}. {texts.waiting(status)}".strip())
                said_at = time.monotonic()
        say(
            f"{texts.reparse_progress(status)}.",
            *texts.matches(status),
            *status.notes,
            *filter(None, [await self._export(client, status)]),
        )
        if self.as_json:
            show_json(status)
        return ExitCode.NOT_FINISHED if status.reparse and status.reparse["left"] else ExitCode.DONE

    async def _export(self, client: "QuickClient", status: "CrawlStatus") -> str | None:
        if not (self.output and status.counts["completed"]):
            return None
        from duracrawl.results.exports.choices import ITEM_FORMATS, choose_format

        export_format = choose_format(None, self.output)
        items = bool(status.settings.item or status.items) and export_format in ITEM_FORMATS
        written = await client.full.export(status.id, sys.stdout if self.output == STDOUT else self.output, items=items)
        noun = "item" if items else texts.EXPORTED.get(export_format, "page")
        left_out = texts.items_left_out(status, written) if items else ""
        return (
            left_out or None
            if self.output == STDOUT
            else f"Wrote {count_of(written, noun)} to {self.output}. {left_out}".strip()
        )

    async def _show_progress(self, client: "QuickClient", status: "CrawlStatus") -> "CrawlStatus":
        from duracrawl.cli.progress import progress_display

        notes_said = len(status.notes) if status.counts["completed"] else 0
        with progress_display() as display:
            async for status in client.follow(status.id, until_done=self.until_done):  # noqa: B020
                say(*status.notes[notes_said:])
                notes_said = len(status.notes)
                display(status)
        return status

    def _conclude(self, status: "CrawlStatus", exported: str | None = None) -> None:
        say(*texts.summary(status, exported))
        if self.as_json:
            show_json(status)

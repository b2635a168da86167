"""One copy of a crawl, in any of its forms."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from duracrawl.model.states import STORED_KINDS, Cause, UrlState
from duracrawl.model.wording import count_of, printable
from duracrawl.results.copies.contents import Contents, Stored, empty_contents
from duracrawl.results.copies.file_names import file_names
from duracrawl.results.copies.mirror import Mirror
from duracrawl.results.copies.replay_records import replay_records
from duracrawl.results.copies.wacz import as_wacz
from duracrawl.results.exports.output_folders import ListedFolder
from duracrawl.results.exports.warc import Members, unpacking
from duracrawl.results.selection import Selection
from duracrawl.store.database import Database
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Crawl
from duracrawl.store.tally import commonest_causes, count, still_to_fetch
from duracrawl.store.warc import info_record, open_response

_GONE = ("HTTP 404", "HTTP 410", Cause.SOFT_404)
_LEAST_KEPT = 0.9


class Copy:
    """As in `Export`, its generators do a little at each step. `records` and `notes` are complete at their end."""

    def __init__(self, database: Database, segments: SegmentStore, crawl: Crawl, selection: Selection) -> None:
        self._database, self._crawl, self._selection = database, crawl, selection
        self._members, self._settings = Members(segments, crawl.id), crawl.crawl_settings
        self.records, self.notes = 0, list[str]()

    def as_warc(self, file_name: str) -> Iterator[bytes]:
        unpack = unpacking(file_name)
        yield from unpack([info_record(self._crawl.id, file_name)])
        with self._contents() as contents:
            yield from (b"" for _ in contents.gather(self._selection))
            for record in replay_records(self._counting(contents), self._members, self._settings.user_agent):
                yield from unpack(record.member)

    def as_wacz(self) -> Iterator[bytes]:
        with self._contents() as contents:
            yield from (b"" for _ in contents.gather(self._selection))
            records = replay_records(self._counting(contents), self._members, self._settings.user_agent)
            yield from as_wacz(records, contents.chosen, self._database, self._crawl)

    def write_mirror(self, path: Path) -> Iterator[object]:
        with self._contents() as contents, file_names() as names, ListedFolder(path, "mirror") as folder:
            yield from contents.gather(self._selection)
            yield from map(names.expect, contents.bodies())
            mirror = Mirror(contents, names, self._members, folder)
            for stored in self._counting(contents):
                yield from mirror.write(stored)
            mirror.write_start_page(self._crawl.id)
        if mirror.pages_with_modules:
            self.notes.append(
                f"Browsers run no script modules from a file, and those are on "
                f"{count_of(mirror.pages_with_modules, 'page')}; `python3 -m http.server` in the folder serves them."
            )

    def write_files(self, path: Path) -> Iterator[object]:
        with empty_contents(self._database, self._crawl) as contents, file_names() as names:
            # A picture may match where its page does not.
            yield from contents.gather(dataclasses.replace(self._selection, match=None))
            yield from map(names.expect, contents.bodies())
            with ListedFolder(path, "files") as folder:
                for stored in contents.chosen():
                    if not stored.redirects_to and self._matches(stored.url, name := names.name(stored)):
                        yield from folder.write(name, open_response(stored.response_in(self._members))[1])
                        self.records += 1
                    yield None

    def check_replacing(self, old_files: int, new_files: int) -> None:
        """A good copy must not be lost to an outage of its site, or to a mistyped filter."""
        tally = self._crawl.tally
        causes = [each for kind in STORED_KINDS for each in commonest_causes(tally, UrlState.FAILED, kind).items()]
        unsure = sum(number for cause, number in causes if cause not in _GONE)
        unsure += sum(count(tally, UrlState.RETRYING, kind=kind) for kind in STORED_KINDS)
        unsure += still_to_fetch(tally) - count(tally, UrlState.RETRYING) if not self._crawl.stopped_by else 0
        if old_files and not self.records:
            raise OSError(0, f"Nothing matches, so its {count_of(old_files, 'file')} would only be deleted")
        if unsure and new_files < _LEAST_KEPT * old_files:
            raise OSError(
                0,
                f"It would go from {old_files:,} files to {new_files:,}, and the crawl has {count_of(unsure, 'URL')} "
                "that it did not get but that may still be there; retry those first",
            )
        if new_files < old_files:
            self.notes.append(f"The folder had {count_of(old_files, 'file')}, and now has {new_files:,}.")

    def _matches(self, url: str, name: str) -> bool:
        """A document's URL need not end as its kind of file does."""
        stem, dot, extension = name.rpartition(".")
        return self._selection.matches(url) or self._selection.matches(stem + dot + extension.lower())

    def _counting(self, contents: Contents) -> Iterator[Stored]:
        for stored in contents.chosen():
            self.records += stored.is_page
            yield stored

    @contextlib.contextmanager
    def _contents(self) -> Iterator[Contents]:
        """For a copy that is to be looked at. At the end, it notes what that will lack."""
        with empty_contents(self._database, self._crawl) as contents:
            yield contents
            lacking, example = contents.lacking()
        if not self._settings.resources:
            self.notes.append(
                f"Crawl {self._crawl.id} had no --resources, so this copy lacks its pages' images, style sheets and "
                "scripts; crawl again with that flag for a whole one."
            )
        elif example:
            self.notes.append(
                f"This copy lacks {count_of(lacking, 'resource')} that the crawl has not stored, "
                f"such as {printable(example, 200)}"
            )

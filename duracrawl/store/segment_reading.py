"""Reading WARC segments, which may hold files too large for memory."""

import bisect
import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from duracrawl.store.segments import SegmentStore

Span = tuple[int, int]  # Offset and length.

READ_BYTES = 4 * 1024 * 1024
_LONGEST_GAP = 256 * 1024  # Reading over it is cheaper than another request to S3.


def read_in_pieces(segments: SegmentStore, key: str, offset: int = 0, length: int = 2**62) -> Iterator[bytes]:
    """Of a segment that ends early, it gives what there is."""
    for at in range(offset, offset + length, READ_BYTES):
        yield (piece := segments.read(key, at, min(READ_BYTES, offset + length - at)))
        if len(piece) < READ_BYTES:
            return


def local_copy(segments: SegmentStore, key: str) -> IO[bytes]:
    """The caller closes it."""
    copy = tempfile.SpooledTemporaryFile(READ_BYTES)  # noqa: SIM115
    for piece in read_in_pieces(segments, key):
        copy.write(piece)
    copy.seek(0)
    return copy


def local_path(segments: SegmentStore, key: str) -> str | None:
    """Where another process of this machine can read a WARC segment. A store in a folder is named after that."""
    path = Path(segments.name, key)
    return str(path) if path.is_absolute() and os.access(path, os.R_OK) else None


def copy_of_records(segments: SegmentStore, key: str, spans: list[Span]) -> IO[bytes]:
    """A named file with these records at their offsets, and holes between them. The caller closes it."""
    records = Records(segments, key, spans)
    with contextlib.ExitStack() as on_error:
        copy = on_error.enter_context(tempfile.NamedTemporaryFile(prefix="duracrawl-"))
        for span in spans:
            copy.seek(span[0])
            copy.writelines(records.pieces(span))
        copy.flush()
        on_error.pop_all()
    return copy


class Records:
    """Some records of one segment. The small ones are read at once, in few requests, and the others when asked for."""

    def __init__(self, segments: SegmentStore, key: str, spans: Iterable[Span]) -> None:
        self._segments, self._key = segments, key
        runs: list[list[int]] = []
        for offset, length in sorted(filter(_is_small, spans)):
            if runs and offset <= runs[-1][1] + _LONGEST_GAP:
                runs[-1][1] = max(runs[-1][1], offset + length)
            else:
                runs.append([offset, offset + length])
        self._starts = [start for start, _ in runs]
        self._runs = [segments.read(key, start, end - start) for start, end in runs]

    def pieces(self, span: Span) -> Iterable[bytes]:
        """Going through them blocks, unless the span is small."""
        if not _is_small(span):
            return read_in_pieces(self._segments, self._key, *span)
        run = bisect.bisect_right(self._starts, span[0]) - 1
        start = span[0] - self._starts[run]
        return [self._runs[run][start : start + span[1]]]


def _is_small(span: Span) -> bool:
    return span[1] <= READ_BYTES

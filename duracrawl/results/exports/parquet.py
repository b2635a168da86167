"""Parquet, a row group at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from duracrawl.results.exports.choices import Rows
from duracrawl.results.exports.outlet import Outlet
from duracrawl.results.json_text import to_json

_GROUP_BYTES = 16 * 1024 * 1024
_TYPES = {
    **dict.fromkeys(("status", "depth", "attempts"), pa.int32()),
    **dict.fromkeys(("fields", "open_graph", "json_ld", "items"), pa.json_()),
    "fetched_at": pa.timestamp("ms", "UTC"),
    "links": pa.list_(pa.string()),
    **dict.fromkeys(("noindex", "nofollow"), pa.bool_()),
}


def as_parquet(chunks: Iterable[Rows], columns: list[str]) -> Iterator[bytes]:
    schema, outlet, group = pa.schema((name, _TYPES.get(name, pa.string())) for name in columns), Outlet(), []
    with pq.ParquetWriter(outlet, schema, compression="zstd") as writer:
        for rows in chunks:
            group.append(
                pa.table([_column(field, [row[field.name] for row in rows]) for field in schema], schema=schema)
            )
            if sum(table.nbytes for table in group) > _GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group.clear()
            yield outlet.drain()
        if group:
            writer.write_table(pa.concat_tables(group))
    yield outlet.drain()


def _column(field: Any, values: list[Any]) -> Any:
    if field.type in (pa.json_(), pa.string()):
        values = [value if value is None or isinstance(value, str) else to_json(value) for value in values]
    return pa.array(values, field.type)

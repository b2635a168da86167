"""Inserting many rows at once. All rows of one call have the same keys."""

import importlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import repeat
from operator import itemgetter
from typing import Any

from sqlalchemy import JSON, Dialect, insert, literal_column
from sqlmodel import Session

from duracrawl.store.tables import Table

Rows = Sequence[dict[str, Any]]


def insert_rows(session: Session, table: type[Table], rows: Rows, *, unless_present: bool = False) -> None:
    if not rows:
        return
    connection = session.connection()
    if connection.dialect.name == "sqlite":
        statement, values_of = _for_sqlite(connection.dialect, table, tuple(rows[0]), unless_present)
        connection.exec_driver_sql(statement, [*zip(*values_of(rows), strict=True)])
    else:
        connection.execute(_for_postgresql(table, unless_present), rows)


def insert_and_number(session: Session, table: type[Table], rows: Rows) -> Sequence[int]:
    """Returns their ids."""
    connection = session.connection()
    if rows and connection.dialect.name != "sqlite":
        return connection.scalars(_returning_ids(table), rows).all()
    insert_rows(session, table, rows)
    last = connection.connection.execute("SELECT last_insert_rowid()").fetchone()[0] if rows else 0
    return range(last - len(rows) + 1, last + 1)  # There is no other writer.


@cache
def _for_sqlite(
    dialect: Dialect, table: Any, given: tuple[str, ...], unless_present: bool
) -> tuple[str, Callable[[Rows], list[Iterable[Any]]]]:
    """Column by column, and each default once. SQLAlchemy would take several times as long as SQLite does."""
    columns = [column for column in table.__table__.columns if column.name in given or column.default is not None]
    encoders = {column.name: _encoder(column, dialect) for column in columns}
    unset = [column for column in columns if column.name not in given]

    def encoded(name: str, values: Iterable[Any]) -> Iterable[Any]:
        return map(encode, values) if (encode := encoders[name]) else values

    defaults = [value for column in unset for value in encoded(column.name, [_default_of(column)])]

    def values_of(rows: Rows) -> list[Iterable[Any]]:
        own = [encoded(name, map(itemgetter(name), rows)) for name in given]
        return own + [repeat(value, len(rows)) for value in defaults]

    names = ", ".join(f'"{name}"' for name in (*given, *(column.name for column in unset)))
    marks = ", ".join("?" * len(columns))
    conflicts = " ON CONFLICT DO NOTHING" * unless_present
    return f"INSERT INTO {table.__tablename__} ({names}) VALUES ({marks}){conflicts}", values_of


def _encoder(column: Any, dialect: Dialect) -> Any:
    encode = column.type.dialect_impl(dialect).bind_processor(dialect)
    if not isinstance(column.type, JSON):
        return encode
    empty = {kind: encode(kind()) for kind in (list, dict, type(None))}  # Most of a page's are.
    return lambda value: encode(value) if value or type(value) not in empty else empty[type(value)]


def _default_of(column: Any) -> Any:
    return column.default.arg(None) if column.default.is_callable else column.default.arg


@cache
def _for_postgresql(table: type[Table], unless_present: bool) -> Any:
    statement = importlib.import_module("sqlalchemy.dialects.postgresql").insert(table)  # Slow, so only if it is used.
    statement = statement.on_conflict_do_nothing() if unless_present else statement
    return statement.returning(literal_column("1"))  # Only then does SQLAlchemy send many rows in one statement.


@cache
def _returning_ids(table: Any) -> Any:
    return insert(table).returning(table.id, sort_by_parameter_order=True)

"""Inserting many rows at once. All rows of one call have the same keys."""

import importlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Dialect, insert, literal_column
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
    encoders = {column.name: column.type.dialect_impl(dialect).bind_processor(dialect) for column in columns}
    defaults = {c.name: c.default.arg(None) if c.default.is_callable else c.default.arg for c in columns if c.default}

    def values_of(rows: Rows) -> list[Iterable[Any]]:
        def column(name: str) -> Iterable[Any]:
            values = [row[name] for row in rows] if name in given else [defaults[name]]
            values = [*map(encode, values)] if (encode := encoders[name]) else values
            return values if name in given else values * len(rows)

        return [*map(column, encoders)]

    names, marks = ", ".join(f'"{name}"' for name in encoders), ", ".join("?" * len(encoders))
    conflicts = " ON CONFLICT DO NOTHING" * unless_present
    return f"INSERT INTO {table.__tablename__} ({names}) VALUES ({marks}){conflicts}", values_of


@cache
def _for_postgresql(table: type[Table], unless_present: bool) -> Any:
    statement = importlib.import_module("sqlalchemy.dialects.postgresql").insert(table)  # Slow, so only if it is used.
    statement = statement.on_conflict_do_nothing() if unless_present else statement
    return statement.returning(literal_column("1"))  # Only then does SQLAlchemy send many rows in one statement.


@cache
def _returning_ids(table: Any) -> Any:
    return insert(table).returning(table.id, sort_by_parameter_order=True)

"""Statements that every checkpoint runs, built once. Building one costs several times what running it does."""

import itertools
from typing import Any

from sqlalchemy import Select
from sqlalchemy.sql.util import find_tables
from sqlmodel import Session


class Query:
    """Takes its values as `bindparam`s, and gives a table's objects if it selects that, or else plain rows.

    It sees changed objects as any statement does, but has them written only if one is of a table that it names. So a
    crawl's and a site's counters are not written again before each statement.
    """

    def __init__(self, statement: Any) -> None:
        self._statement = statement.execution_options(autoflush=False)
        self._tables = {table.name for table in find_tables(statement, include_crud=True)}
        self._gives_objects = isinstance(statement, Select) and isinstance(
            statement.column_descriptions[0]["expr"], type
        )

    def __call__(self, session: Session, /, **values: Any) -> Any:
        changed = itertools.chain(session.dirty, session.new, session.deleted)
        if any(type(row).__tablename__ in self._tables for row in changed):
            session.flush()
        if self._gives_objects:
            return session.scalars(self._statement, values)
        return session.connection().execute(self._statement, values)

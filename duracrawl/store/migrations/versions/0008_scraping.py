"""Logins, items, the requests of hooks, and screenshots."""

from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("crawls", sa.Column("matches", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("sites", sa.Column("login", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("urls", sa.Column("request", sa.JSON()))
    op.add_column("urls", sa.Column("logins", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("pages", sa.Column("items", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("pages", sa.Column("follows", sa.JSON()))
    op.add_column("pages", sa.Column("screenshot_offset", sa.BigInteger()))
    op.add_column("pages", sa.Column("screenshot_length", sa.Integer()))
    _count_fields()


def _count_fields() -> None:
    """Or status would say of each that it never matched."""
    crawls = sa.table("crawls", sa.column("id"), sa.column("settings", sa.JSON), sa.column("matches", sa.JSON))
    pages = sa.table("pages", sa.column("crawl_id"), sa.column("fields", sa.JSON))
    database = op.get_bind()
    for crawl_id, settings in database.execute(sa.select(crawls.c.id, crawls.c.settings)).all():
        if settings.get("field"):
            query = sa.select(pages.c.fields).where(pages.c.crawl_id == crawl_id).execution_options(yield_per=1000)
            rows = database.scalars(query)
            found = Counter(name for fields in rows for name, value in fields.items() if value not in (None, []))
            database.execute(crawls.update().where(crawls.c.id == crawl_id).values(matches={"fields": found}))

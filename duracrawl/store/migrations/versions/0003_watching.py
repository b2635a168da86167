"""Recrawls, events, schedules and webhooks."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table, column in (
        ("crawls", sa.Column("request_digest", sa.String(), nullable=False, server_default="")),
        ("crawls", sa.Column("labels", sa.JSON(), nullable=False, server_default="{}")),
        ("crawls", sa.Column("webhook", sa.JSON(), nullable=False, server_default="{}")),
        ("crawls", sa.Column("since", sa.String())),
        ("crawls", sa.Column("schedule", sa.String())),
        ("crawls", sa.Column("start_at", sa.Double())),
        ("crawls", sa.Column("unchanged", sa.BigInteger(), nullable=False, server_default="0")),
        ("crawls", sa.Column("last_event", sa.BigInteger(), nullable=False, server_default="0")),
        ("crawls", sa.Column("announced", sa.JSON(), nullable=False, server_default="{}")),
        ("crawls", sa.Column("notified_end", sa.Double())),
        ("crawls", sa.Column("notified_changes", sa.String(), nullable=False, server_default="")),
        ("crawls", sa.Column("is_being_deleted", sa.Boolean(), nullable=False, server_default=sa.false())),
        ("sites", sa.Column("announced", sa.String(), nullable=False, server_default="")),
        ("pages", sa.Column("signature", sa.String())),
        ("pages", sa.Column("calendar_shape", sa.String())),
        ("pages", sa.Column("is_unchanged", sa.Boolean(), nullable=False, server_default=sa.false())),
    ):
        op.add_column(table, column)
    op.create_index("crawls_by_token", "crawls", ["token"])
    op.create_index(
        "pages_by_borrowed_segment",
        "pages",
        ["segment", "crawl_id"],
        sqlite_where=sa.text("is_unchanged = 1"),
        postgresql_where=sa.text("is_unchanged"),
    )
    op.create_table(
        "events",
        sa.Column("crawl_id", sa.String(), primary_key=True),
        sa.Column("last_number", sa.BigInteger(), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("pages", sa.BigInteger(), nullable=False),
        sa.Column("events", sa.JSON(), nullable=False),
    )
    op.create_table(
        "schedules",
        sa.Column("name", sa.String(), primary_key=True),
        sa.Column("every", sa.Double()),
        sa.Column("cron", sa.String()),
        sa.Column("time_zone", sa.String(), nullable=False),
        sa.Column("keep", sa.Integer()),
        sa.Column("is_paused", sa.Boolean(), nullable=False),
        sa.Column("skipped", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("labels", "settings", "secrets", "webhook", "seeds")),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("crawl_id", sa.String(), nullable=False),
        sa.Column("type", sa.String(), nullable=False),
        sa.Column("webhook", sa.JSON(), nullable=False),
        sa.Column("secrets", sa.JSON(), nullable=False),
        sa.Column("body", sa.String(), nullable=False),
        sa.Column("error", sa.String(), nullable=False),
    )

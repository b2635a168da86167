"""Sites that take turns, outside queues, and indexes that PostgreSQL cannot mistake for each other."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    installation = op.create_table(
        "installation",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("has_segment_store", sa.Boolean(), nullable=False),
        sa.Column("run_by", sa.String(), nullable=False, server_default=""),
    )
    op.bulk_insert(installation, [{"id": secrets.token_hex(6), "has_segment_store": False}])
    for name in ("lateness", "recent_urls", "recent_at"):
        op.add_column("crawls", sa.Column(name, sa.Double(), nullable=False, server_default="0"))
    op.add_column("sites", sa.Column("place", sa.Double(), nullable=False, server_default="0"))
    op.add_column("sites", sa.Column("turn_started_at", sa.Double()))
    op.add_column("sites", sa.Column("queue_mark", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("batches", sa.Column("manifest_content", sa.LargeBinary()))

    for name in ("sites_by_state", "urls_by_fingerprint", "urls_by_crawl"):
        op.drop_index(name)
    op.create_index("sites_by_state", "sites", ["crawl_id", "state", "place", "id"])
    op.create_index("urls_by_fingerprint", "urls", ["fingerprint", "crawl_id"], unique=True)
    for name, table, columns, where in (
        ("sites_by_waiting", "sites", ["crawl_id", "waiting_until"], "waiting_until IS NOT NULL"),
        ("sites_by_turn", "sites", ["crawl_id"], "turn_started_at IS NOT NULL"),
        ("urls_by_crawl", "urls", ["crawl_id", "id"], "kind = 'page'"),
    ):
        op.create_index(name, table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))

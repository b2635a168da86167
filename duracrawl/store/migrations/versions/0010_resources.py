"""Resources, redirects and checked links."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("sites", sa.Column("is_outside", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("pages", sa.Column("resources", sa.JSON(), nullable=False, server_default="[]"))
    for kind in ("resource", "check"):
        where = sa.text(f"kind = '{kind}'")
        op.create_index(f"urls_of_{kind}s", "urls", ["crawl_id", "id"], sqlite_where=where, postgresql_where=where)
    op.create_table(
        "captures",
        sa.Column(
            "url_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True, autoincrement=False
        ),
        sa.Column("crawl_id", sa.String(), nullable=False),
        sa.Column("segment", sa.String(), nullable=False),
        sa.Column("segment_offset", sa.BigInteger(), nullable=False),
        sa.Column("segment_length", sa.Integer(), nullable=False),
        sa.Column("resources", sa.JSON(), nullable=False),
    )
    op.create_index("captures_by_crawl", "captures", ["crawl_id", "url_id"])

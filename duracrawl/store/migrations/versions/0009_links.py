"""The links and anchors of pages, and what sitemaps list."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("pages", sa.Column("survey", sa.LargeBinary()))
    op.create_table(
        "sitemap_files",
        sa.Column("site_id", sa.Integer(), primary_key=True),
        sa.Column("url_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("listed", sa.LargeBinary(), nullable=False),
    )

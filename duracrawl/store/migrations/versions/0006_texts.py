"""Which version wrote a page's text, the anchors of its headings, and whether --content matched."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("pages", sa.Column("text_version", sa.Integer(), nullable=False, server_default="1"))
    op.add_column("pages", sa.Column("anchors", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("pages", sa.Column("is_unmatched", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index(
        "pages_unmatched",
        "pages",
        ["crawl_id"],
        sqlite_where=sa.text("is_unmatched = 1"),
        postgresql_where=sa.text("is_unmatched"),
    )

"""Fields, metadata, rendered pages and reparsing."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("crawls", sa.Column("reparse", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("crawls", sa.Column("is_reparsing", sa.Boolean(), nullable=False, server_default=sa.false()))
    for column in (
        sa.Column("rendered_offset", sa.BigInteger()),
        sa.Column("rendered_length", sa.Integer()),
        sa.Column("description", sa.String()),
        sa.Column("open_graph", sa.JSON(), nullable=False, server_default="{}"),
        sa.Column("json_ld", sa.JSON(), nullable=False, server_default="[]"),
        sa.Column("fields", sa.JSON(), nullable=False, server_default="{}"),
    ):
        op.add_column("pages", column)

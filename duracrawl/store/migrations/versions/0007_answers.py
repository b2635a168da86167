"""What tells a page from an answer that only looks like one."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("sites", sa.Column("not_found", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("pages", sa.Column("gist", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("batches", sa.Column("has_old_credentials", sa.Boolean(), nullable=False, server_default=sa.false()))

"""The run of a crawl's workflow, to which its link leads."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("crawls", sa.Column("workflow_run", sa.String(), nullable=False, server_default=""))

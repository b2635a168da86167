"""The database's copy of what Temporal knows of a schedule."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    for name in ("kept_in", "note"):
        op.add_column("schedules", sa.Column(name, sa.String(), nullable=False, server_default=""))
    for name in ("is_deleted_there", "pause_is_due"):
        op.add_column("schedules", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("schedules", sa.Column("spec", sa.JSON(), nullable=True))
    op.add_column("schedules", sa.Column("skipped_there", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("schedules", sa.Column("paused_at", sa.Double(), nullable=False, server_default="0"))
    # Temporal never heard of a pause that was made while it was down.
    op.execute("UPDATE schedules SET pause_is_due = is_paused")

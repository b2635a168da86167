"""Our own faults, ended epochs, a queue for each host of a domain, and seed lists that are loaded in chunks."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("sites", sa.Column("faults", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("sites", sa.Column("ended_epochs", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("queue", sa.Column("host", sa.String(), nullable=False, server_default=""))
    has_host = sa.text("host != ''")
    op.create_index(
        "queue_by_host",
        "queue",
        ["site_id", "host", "rank", "url_id"],
        sqlite_where=has_host,
        postgresql_where=has_host,
    )
    op.create_table(
        "seed_chunks",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("crawl_id", sa.String(), nullable=False, index=True),
        sa.Column("urls", sa.JSON(), nullable=False),
    )
    # These are built again from `urls`, with hosts.
    crawls = sa.table("crawls", sa.column("id"), sa.column("settings", sa.JSON()))
    sites, queue = sa.table("sites", sa.column("id"), sa.column("crawl_id")), sa.table("queue", sa.column("site_id"))
    of_domains = sa.select(crawls.c.id).where(crawls.c.settings["scope"].as_string() == "domain")
    op.execute(queue.delete().where(queue.c.site_id.in_(sa.select(sites.c.id).where(sites.c.crawl_id.in_(of_domains)))))
    # A site that had never answered was given a probe with no URL, which no checkpoint could lease.
    op.execute(
        "UPDATE urls SET url = (SELECT min(page.url) FROM urls AS page WHERE page.site_id = urls.site_id "
        "AND page.kind = 'page' AND page.state != 'skipped') WHERE url = '' AND id IN (SELECT probe_id FROM sites)"
    )

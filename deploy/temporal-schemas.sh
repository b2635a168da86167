#!/bin/sh
# Creates Temporal's two databases, or brings them up to date. Safe to repeat.
set -eu
for pair in temporal:temporal temporal_visibility:visibility; do
    set -- temporal-sql-tool --plugin postgres12 --endpoint postgresql --port 5432 --user duracrawl --database "${pair%:*}"
    "$@" create
    "$@" setup-schema --version 0.0
    "$@" update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/${pair#*:}/versioned"
done

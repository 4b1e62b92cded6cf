#!/bin/sh
# Prepares a self-hosted Temporal for Readback. Both commands are safe to repeat.
#
#   setup.sh schema      creates or upgrades Temporal's tables; reads temporal-sql-tool's SQL_* variables
#   setup.sh namespace   creates the namespace and the search attributes; reads the TEMPORAL_* variables
set -eu

database() {
    temporal-sql-tool --database "$1" create-database
    temporal-sql-tool --database "$1" setup-schema --version 0.0
    temporal-sql-tool --database "$1" update-schema \
        --schema-dir "${SCHEMA_DIR:-/etc/temporal/schema}/postgresql/v12/$2/versioned"
}

# A server that has just started takes a while to answer, and to see a new namespace.
patiently() {
    tries=0
    until "$@"; do
        tries=$((tries + 1))
        [ "$tries" -lt 60 ] || return 1
        sleep 1
    done
}

namespace() {
    temporal operator namespace describe --namespace "$1" >/dev/null 2>&1 ||
        temporal operator namespace create --namespace "$1" --retention 30d
}

case "${1:-}" in
schema)
    database temporal temporal
    database temporal_visibility visibility
    ;;
namespace)
    name=${TEMPORAL_NAMESPACE:-default}
    patiently namespace "$name"
    patiently temporal operator search-attribute create --namespace "$name" \
        --name ReadbackStatus --type Keyword --name ReadbackNeedsHuman --type Bool
    ;;
*)
    echo "usage: setup.sh schema|namespace" >&2
    exit 2
    ;;
esac

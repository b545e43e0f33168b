#!/usr/bin/env bash
# Collects finished bulk operations, and sends approved changes.
# shellcheck source=pipelines/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"

begin_pipeline drain 360 "$@"
run_step fetch_feeds --for drain
run_step load_feeds --for drain
run_step apply_prices
run_step apply_products
run_step apply_collections
finish_pipeline

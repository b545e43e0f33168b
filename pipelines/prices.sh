#!/usr/bin/env bash
# Keeps prices equal to the feeds.
# shellcheck source=pipelines/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"

begin_pipeline prices 180 "$@"
run_step fetch_feeds --for prices
run_step load_feeds --for prices
run_step mark_prices
run_step apply_prices
finish_pipeline

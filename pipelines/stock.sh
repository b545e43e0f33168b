#!/usr/bin/env bash
# Keeps quantities equal to the feeds.
# shellcheck source=pipelines/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"

begin_pipeline stock 60 "$@"
start_background_step poll_orders
run_step fetch_feeds --for stock
run_step load_feeds --for stock
wait_for_background_step
run_step mark_stock
# Sends zeros, then the other quantities, then urgent prices, then the quantities that those prices blocked.
# The time limit keeps a long queue from delaying the zeros of the next run.
run_step apply_stock --minutes 4
finish_pipeline

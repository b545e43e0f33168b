#!/usr/bin/env bash
# Sends the orders that the stock pipeline has polled to their suppliers, and tracking numbers to the shop.
# shellcheck source=pipelines/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"

begin_pipeline orders 30 "$@"
run_step mark_orders
# The time limits let Shopify's cost bucket refill before the next stock run.
run_step apply_orders --minutes 2.5
run_step mark_shipments
run_step apply_shipments --minutes 1
finish_pipeline

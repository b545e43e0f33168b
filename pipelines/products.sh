#!/usr/bin/env bash
# Imports new products, updates their content, and assigns them to collections.
# shellcheck source=pipelines/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"

begin_pipeline products 720 "$@"
start_background_step poll_orders
run_step fetch_feeds
run_step load_feeds
wait_for_background_step
# A sold-out unit goes off sale before another unit of the same product is created.
run_step mark_stock
run_step apply_stock --minutes 4
run_step mark_products
# A variant that moves to another product goes off sale first.
has_not_sent group_move || run_step mark_stock
has_not_sent group_move || run_step apply_stock --minutes 4
run_step apply_products
is_idle=1
has_not_sent product || is_idle=0
# The import may have taken long, and a unit that the supplier has sold meanwhile must not go on sale.
((is_idle)) || run_step fetch_feeds --for stock
((is_idle)) || run_step load_feeds --for stock
((is_idle)) || run_step poll_orders
((is_idle)) || run_step mark_stock
((is_idle)) || run_step apply_stock --minutes 4
run_step mark_collections
run_step apply_collections
finish_pipeline

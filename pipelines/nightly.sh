#!/usr/bin/env bash
# Compares the shop with the feeds, backs up and prunes.
# shellcheck source=pipelines/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"

begin_pipeline nightly 720 "$@"
run_step poll_orders
run_step link_products
has_export_failed=$step_exit_code
((has_export_failed)) || run_step mark_drift --just-linked
((has_export_failed)) || run_step apply_pages
run_step load_feeds --unused-cells
run_step backup
run_step prune
finish_pipeline

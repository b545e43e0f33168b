#!/usr/bin/env bash
# Pulls orders and payments, and writes the report.
# shellcheck source=pipelines/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"

begin_pipeline sales 180 "$@"
run_step pull_orders
run_step pull_payments
run_step report
finish_pipeline

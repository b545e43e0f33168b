#!/usr/bin/env bash
# Sets up .venv in a clone, and runs the demo against the sandbox shop.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
# shellcheck source=pipelines/venv.sh
source pipelines/venv.sh

ensure_venv requirements.txt
exec .venv/bin/python scripts/demo.py "$@"

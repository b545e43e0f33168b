#!/usr/bin/env bash
# Sets up .venv, and runs the benchmarks. `--help` lists the suites.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
# shellcheck source=pipelines/venv.sh
source pipelines/venv.sh

ensure_venv requirements.txt requirements-dev.txt benchmarks/requirements.txt
PYTHONPATH=scripts:tests exec .venv/bin/python benchmarks/main.py "$@"

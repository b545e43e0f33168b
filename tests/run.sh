#!/usr/bin/env bash
# Sets up .venv, and runs the tests. Arguments are passed to pytest.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
# shellcheck source=pipelines/venv.sh
source pipelines/venv.sh

ensure_venv requirements.txt requirements-dev.txt
# Many tests wait for a process or a server, so one extra worker keeps the cores busy.
exec .venv/bin/python -m pytest --quiet --numprocesses $(($(nproc) + 1)) --dist worksteal "$@"

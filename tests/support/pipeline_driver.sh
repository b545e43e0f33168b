#!/usr/bin/env bash
# Interprets pipeline scripts for pipeline_runner.py, which executes their steps in its own process.
# Usage: pipeline_driver.sh PIPELINES_DIRECTORY
#
# stdin:  the pipeline name, SHELFSYNC_HOME and SHELFSYNC_DRY_RUN_STATE, then the exit code of each step,
#         each terminated by NUL.
# stdout: "step<TAB>SCRIPT_PATH<TAB>ARGUMENT..." for each step, then "finish<TAB>EXIT_CODE".
# shellcheck disable=SC2317,SC2329,SC2154,SC2034,SC1090,SC1091
pipelines_directory=$1
source "$pipelines_directory/lib.sh"

# lib.sh runs each step as: timeout --foreground --kill-after 30 SECONDS PYTHON SCRIPT_PATH ARGUMENT...
timeout() {
    local IFS=$'\t' exit_code
    shift 5
    echo "step$IFS$*"
    read -r -d '' exit_code || exit 0
    return "$exit_code"
}

# The runner executes one step at a time.
start_background_step() { run_step "$@"; }
wait_for_background_step() { :; }

# The runner touches the lock file. No lock is held and no heartbeat is recorded.
take_lock() { :; }

finish_pipeline() { printf 'finish\t%s\n' "$outcome"; }

# Releases 0.1 and 0.2 have `finish` for finish_pipeline, and `worst` for outcome.
finish() { printf 'finish\t%s\n' "$worst"; }

# lib.sh is loaded already. Turning a pipeline's `source` line into a comment saves five forks per run.
shopt -s expand_aliases
alias source='#'

while IFS= read -r -d '' pipeline; do
    IFS= read -r -d '' SHELFSYNC_HOME
    IFS= read -r -d '' SHELFSYNC_DRY_RUN_STATE
    outcome=0 worst=0
    set --
    . "$pipelines_directory/$pipeline.sh"
done

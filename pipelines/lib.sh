# shellcheck shell=bash
# What the pipelines share: the lock, the deadline, the dry run and the most severe exit code.
set -euo pipefail
umask 077

root_directory=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
python=${SHELFSYNC_PYTHON:-$root_directory/.venv/bin/python}
[[ -n ${SHELFSYNC_PYTHON:-} || -x $python ]] || python=python3
export SHELFSYNC_HOME=${SHELFSYNC_HOME:-$PWD} PYTHONUTF8=1
# `outcome` is the most severe exit code so far, or "late" once the deadline has passed.
outcome=0 killed_step='' html_path='' config_path=''

exit_with_error() {
    echo "shelfsync run $SHELFSYNC_PIPELINE: $1" >&2
    exit 2
}

# run_script SCRIPT [ARGUMENT...]: runs a script without the deadline.
run_script() {
    "$python" "$root_directory/scripts/$1.py" "${@:2}"
}

# begin_pipeline NAME DEADLINE_MINUTES [OPTION...]: parses the options, then takes the lock or starts a dry run.
begin_pipeline() {
    export SHELFSYNC_PIPELINE=$1
    local minutes=${SHELFSYNC_DEADLINE_MINUTES:-$2}
    [[ $minutes =~ ^[1-9][0-9]*$ ]] ||
        exit_with_error "SHELFSYNC_DEADLINE_MINUTES must be a whole number of minutes, not '$minutes'."
    deadline_seconds=$((minutes * 60))
    local is_dry_run='' usage="Usage: $1.sh [--verbose] [--dry-run [--config FILE] [--html FILE]]"
    shift 2
    while (($#)); do
        case $1 in
            --dry-run) is_dry_run=1 ;;
            --verbose) export SHELFSYNC_VERBOSE=1 ;;
            --config) config_path=${2:-}; validate_config_path; shift ;;
            --html) html_path=${2:-}; validate_html_path; shift ;;
            *) exit_with_error "$usage" ;;
        esac
        shift
    done
    [[ $is_dry_run || -z $html_path ]] || exit_with_error "--html requires --dry-run."
    [[ $is_dry_run || -z $config_path ]] || exit_with_error "--config requires --dry-run."
    if [[ $is_dry_run ]]; then copy_state; else take_lock; fi
}

validate_config_path() {
    [[ -f $config_path ]] || exit_with_error "--config needs the path of an existing file, not '$config_path'."
}

validate_html_path() {
    [[ $html_path == *.htm?(l) && -d $(dirname -- "$html_path") ]] ||
        exit_with_error "--html needs the path of an .html file in an existing directory, not '$html_path'."
}

# Takes the pipeline's lock and records its start, or exits if another run holds the lock.
take_lock() {
    [[ -d $SHELFSYNC_HOME/state ]] ||
        exit_with_error "$SHELFSYNC_HOME/state does not exist: run \`shelfsync init\` there, or set SHELFSYNC_HOME."
    local lock_path=$SHELFSYNC_HOME/state/locks/$SHELFSYNC_PIPELINE.pipeline.lock
    local exit_code=0 conflict_exit_code=75
    mkdir -p "${lock_path%/*}"
    # The kernel releases the lock when its last holder ends, even by a signal.
    exec 9>>"$lock_path"
    flock --nonblock --conflict-exit-code "$conflict_exit_code" 9 || exit_code=$?
    if ((exit_code == conflict_exit_code)); then
        if [[ -n $(find "$lock_path" -mmin "+$((deadline_seconds / 60 + 5))") ]]; then
            run_script heartbeat "$SHELFSYNC_PIPELINE" stuck
        fi
        [[ ! -t 2 && -z ${SHELFSYNC_VERBOSE:-} ]] ||
            echo "The $SHELFSYNC_PIPELINE pipeline is still running, so this run is skipped." >&2
        exit 0
    fi
    ((exit_code == 0)) || exit_with_error "flock failed: install util-linux."
    touch "$lock_path"
    run_script heartbeat "$SHELFSYNC_PIPELINE" start
}

# Points all steps at a temporary copy of the state, which makes the run a dry run.
copy_state() {
    scratch_directory=$(run_script copy_state ${config_path:+"--config=$config_path"})
    trap 'rm -rf -- "$scratch_directory"' EXIT
    export SHELFSYNC_DRY_RUN_STATE=$scratch_directory SHELFSYNC_DRY_RUN_CONFIG=$config_path
    mkdir -p "$scratch_directory/locks"
    touch "$scratch_directory/locks/$SHELFSYNC_PIPELINE.pipeline.lock"
}

# run_step SCRIPT [ARGUMENT...]: runs a script within the deadline, and sets `step_exit_code` and `outcome`.
# A failed step does not stop later steps, because the rest of the queue must still be sent.
run_step() {
    [[ $outcome != late ]] || return 0
    # An interactive run has no deadline, as the user can interrupt it. For `timeout`, 0 means no limit.
    local timeout_seconds=0
    [[ -t 2 ]] || timeout_seconds=$((deadline_seconds > SECONDS ? deadline_seconds - SECONDS : 1))
    step_exit_code=0
    # Cron would mail bash's own message about a killed step on every run, so the heartbeat reports it instead.
    {
        timeout --foreground --kill-after 30 "$timeout_seconds" \
            "$python" "$root_directory/scripts/$1.py" "${@:2}" 2>&3 || step_exit_code=$?
    } 3>&2 2>/dev/null
    record_step_outcome "$1"
}

# start_background_step SCRIPT [ARGUMENT...]: runs a step beside the following ones, until wait_for_background_step.
start_background_step() {
    background_step=$1
    (
        step_exit_code=0
        run_step "$@"
        exit "$step_exit_code"
    ) &
    background_pid=$!
}

wait_for_background_step() {
    step_exit_code=0
    wait "$background_pid" || step_exit_code=$?
    record_step_outcome "$background_step"
}

# record_step_outcome SCRIPT: merges `step_exit_code` into `outcome`.
record_step_outcome() {
    ((step_exit_code <= 128)) || killed_step=$1
    # The order of severity is 0, 1, 3, 2. `timeout` exits with 124, and any other code counts as 1.
    case $step_exit_code:$outcome in
        0:* | *:late) ;;
        124:*) outcome=late ;;
        2:* | 3:[013]) outcome=$step_exit_code ;;
        *:0) outcome=1 ;;
    esac
}

# has_not_sent RESOURCE_TYPE: whether no script has started sending it since this pipeline took its lock.
has_not_sent() {
    local locks_directory=${SHELFSYNC_DRY_RUN_STATE:-$SHELFSYNC_HOME/state}/locks
    [[ $locks_directory/$SHELFSYNC_PIPELINE.pipeline.lock -nt $locks_directory/$1.sent ]]
}

# Prints a dry run's report, or records a real run's end. Its exit code is the pipeline's.
finish_pipeline() {
    if [[ -n ${SHELFSYNC_DRY_RUN_STATE:-} ]]; then
        [[ $outcome == 2 ]] || run_step account ${html_path:+"--html=$html_path"}
        [[ -z $killed_step ]] || echo "$killed_step was killed." >&2
        exit "${outcome/late/1}"
    fi
    run_script heartbeat "$SHELFSYNC_PIPELINE" "$outcome" --killed "$killed_step"
}

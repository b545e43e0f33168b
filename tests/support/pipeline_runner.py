"""Runs the real pipeline scripts in a long-lived bash process that delegates each step to a callback.

The scripts' conditions and exit code logic apply as under cron, and no step pays for Python's start.
"""

import atexit
import os
import subprocess
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

DRIVER_SCRIPT = Path(__file__).with_name("pipeline_driver.sh")

# A pool, because a sandbox callback may run a pipeline while a step of another is blocked.
_idle_drivers_by_root = defaultdict(list)


def run_pipeline_script(root, pipeline, env, run_step):
    """Run `root`/pipelines/`pipeline`.sh, and return its exit code.

    `env` provides SHELFSYNC_HOME and, in a dry run, SHELFSYNC_DRY_RUN_STATE. `run_step(name, *arguments)`
    executes one step and returns its exit code.
    """
    home, dry_run_state = env["SHELFSYNC_HOME"], env.get("SHELFSYNC_DRY_RUN_STATE", "")
    _touch_pipeline_lock(Path(dry_run_state or f"{home}/state"), pipeline)
    idle_drivers = _idle_drivers_by_root[root]
    driver = idle_drivers.pop() if idle_drivers else _start_driver(root)
    try:
        message = _exchange_message(driver, pipeline, home, dry_run_state)
        while message[0] == "step":
            _, script_path, *arguments = message
            message = _exchange_message(driver, run_step(Path(script_path).stem, *arguments))
        assert message[0] == "finish", f"{pipeline}.sh exited before its last line"
    except BaseException:
        _stop_driver(driver)
        raise
    idle_drivers.append(driver)
    return int(message[1])


def _touch_pipeline_lock(state_directory, pipeline):
    """Record the pipeline's start time as lib.sh does, for the conditions that compare with it."""
    lock_path = state_directory / "locks" / f"{pipeline}.pipeline.lock"
    # Without a state directory, the steps report the error.
    with suppress(FileNotFoundError):
        lock_path.parent.mkdir(mode=0o700, exist_ok=True)
        lock_path.touch(mode=0o600)


def _start_driver(root):
    return subprocess.Popen(
        ["bash", DRIVER_SCRIPT, root / "pipelines"],
        env={"PATH": os.environ["PATH"]},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def _exchange_message(driver, *values):
    """Send `values` to the driver, and return the fields of its next output line."""
    driver.stdin.write(b"".join(os.fsencode(f"{value}\0") for value in values))
    driver.stdin.flush()
    return os.fsdecode(driver.stdout.readline()).removesuffix("\n").split("\t")


def _stop_driver(driver):
    driver.kill()
    driver.communicate()


@atexit.register
def _stop_idle_drivers():
    for drivers in _idle_drivers_by_root.values():
        while drivers:
            _stop_driver(drivers.pop())

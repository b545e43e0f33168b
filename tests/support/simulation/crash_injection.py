"""Kills a real process with SIGKILL at a chosen request."""

import atexit
import functools
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from shelfsync.sandbox.http_server import DropConnection
from support.harness import PROCESS_TIMEOUT_SECONDS, REPOSITORY_ROOT, get_inherited_env

SCRIPTS_DIRECTORY = REPOSITORY_ROOT / "scripts"
# Relative to the moment at which the sandbox executes the request.
PHASES = ("before", "after")


@functools.cache
def _get_fork_server():
    server = subprocess.Popen(
        [sys.executable, Path(__file__).with_name("fork_server.py")],
        env=get_inherited_env() | {"PYTHONPATH": str(SCRIPTS_DIRECTORY)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Unbuffered, so that `select` sees every line that has not been read.
        bufsize=0,
    )
    atexit.register(server.communicate)
    return server


def kill_at_request(harness, step, request_number, phase, only_writes=False):
    """Run the script `step`, and kill it at its request `request_number`, counted from 1.

    `phase` is one of `PHASES`. With `only_writes`, count only mutations. Return whether the process was
    killed; otherwise it succeeded with fewer requests.
    """
    callbacks = {"before": harness.sandbox.before_request, "after": harness.sandbox.after_request}[phase]
    server = _get_fork_server()
    lock = threading.Lock()
    request_count = 0

    def count_and_kill(request):
        nonlocal request_count
        with lock:
            if request.is_mutation or not only_writes:
                request_count += 1
                if request_count == request_number:
                    os.kill(process_id, signal.SIGKILL)
            if request_count >= request_number:
                raise DropConnection

    with tempfile.NamedTemporaryFile("r") as stderr_file:
        message = [str(SCRIPTS_DIRECTORY / f"{step}.py"), harness.process_env, stderr_file.name]
        # The callback must wait until `process_id` is known.
        with lock:
            callbacks.append(count_and_kill)
            server.stdin.write(f"{json.dumps(message)}\n".encode())
            process_id = int(server.stdout.readline())
        has_ended = select.select([server.stdout], [], [], PROCESS_TIMEOUT_SECONDS)[0]
        if not has_ended:
            os.kill(process_id, signal.SIGKILL)
        exit_code = int(server.stdout.readline())
        callbacks.remove(count_and_kill)
        assert has_ended, f"{step} timed out after {PROCESS_TIMEOUT_SECONDS} seconds"
        assert exit_code in (0, -signal.SIGKILL), stderr_file.read()
    return exit_code != 0


def kill_at_each_request(scenario, step, phase, only_writes=False):
    """Kill `step` at each of its requests in turn, and return the number of kills.

    After each kill, assert that one more run of the pipelines makes the `ConvergenceScenario` converge.
    """
    kill_count = 0
    while True:
        scenario.queue_changes_for_step(step)
        was_killed = kill_at_request(scenario.harness, step, kill_count + 1, phase, only_writes)
        scenario.run_pipelines()
        scenario.assert_converged()
        if not was_killed:
            return kill_count
        kill_count += 1

"""What real processes print to a pipe or a terminal."""

import os
import pty
import subprocess
import sys

from support.harness import REPOSITORY_ROOT


def test_log_follow_prints_new_entries(harness):
    harness.write_config().seed_inventory(A=1, B=1)
    harness.write_feed("A;", "B;2")
    harness.run_pipelines("stock")
    process = harness.start_process("log", "-f", "-n", "1", "--level", "warning")
    try:
        assert process.stdout.readline().endswith(f" A: {harness.list_warnings('A')[-1]}\n")
        harness.write_feed("A;", "B;")
        harness.run_pipelines("stock")
        assert process.stdout.readline().endswith(f" B: {harness.list_warnings('B')[0]}\n")
    finally:
        process.kill()
        process.communicate()


def test_terminal_gets_a_progress_bar(harness):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;2")
    for command in ("fetch-feeds", "load-feeds", "mark-stock"):
        harness(command)
    controller_fd, terminal_fd = pty.openpty()
    try:
        arguments = [sys.executable, REPOSITORY_ROOT / "scripts" / "apply_stock.py"]
        subprocess.run(arguments, env=harness.process_env, stderr=terminal_fd, check=True)
        output = os.read(controller_fd, 65536).decode()
    finally:
        os.close(controller_fd)
        os.close(terminal_fd)
    for expected_text in ("Sending stock", "100%", "confirmed 1 stock"):
        assert expected_text in output


def test_verbose_prints_progress_messages_to_a_pipe(harness):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;0")
    assert harness.run_process("run", "stock", "--verbose").stderr.endswith(
        "shelfsync run stock: Done: 1 sold out, 0 taken off sale, 0 created, 0 repriced, 0 held.\n"
    )
    harness.write_feed("A;2")
    harness("fetch-feeds")
    assert harness("load-feeds", "--verbose").stderr.startswith("shelfsync load-feeds: ")
    assert harness("mark-stock").stderr == ""


def test_error_is_prefixed_with_the_command_that_was_run(harness):
    harness.write_config().write_config(other=("sku quantity", "buffer = -1"))
    results_by_command = {
        "run stock": harness.run_process("stock.sh", exit_code=2),
        "status": harness("status", exit_code=2),
        "mark-stock": harness("mark-stock", exit_code=2),
    }
    for command, result in results_by_command.items():
        (line,) = result.stderr.splitlines()
        assert line.startswith(f"shelfsync {command}: ")
        assert "feeds.other.buffer" in line

"""The pipeline scripts as cron runs them: locks, deadlines, alerts and heartbeats."""

import os
import subprocess
import sys
import threading
import time

import pytest

from shelfsync.sandbox.http_server import Route, SandboxResponse
from support.harness import GROSS_PRICES_TOML, wait_for_process, wait_until

EVENT_TIMEOUT_SECONDS = 60


@pytest.fixture
def pings(harness):
    """Serve a heartbeat monitor on the sandbox's port, and return the path and status of each ping."""
    received_pings = []

    def record_ping(_, request):
        received_pings.append((request.path, request.query.get("status")))
        return SandboxResponse(200)

    harness.sandbox.routes.append(Route("control", "GET", "/(ping|api/push)/.*", record_ping))
    harness.write_env_file(**harness.sandbox.env, HEARTBEAT_URL_STOCK=f"{harness.sandbox.url}/ping/key")
    return received_pings


def block_stock_write(harness):
    """Set up one stock change whose write request blocks in the sandbox.

    Return an event that is set when the request arrives, and an event that releases it.
    """
    arrival, release = threading.Event(), threading.Event()

    def block_request(request):
        if request.has_operation("StockSet"):
            arrival.set()
            release.wait(EVENT_TIMEOUT_SECONDS)

    harness.shop_settings = f"timeout_seconds = {EVENT_TIMEOUT_SECONDS}\n"
    harness.write_config().seed_inventory(A=0)
    harness.write_feed("A;1")
    harness.sandbox.before_request.append(block_request)
    return arrival, release


def count_runs(harness, script):
    return len(harness.execute_sql("SELECT 1 FROM runs WHERE script = ?", script))


def test_crontab_line_runs_silently_in_an_empty_environment(harness):
    harness.write_config().seed_inventory(A=0)
    harness.write_feed("A;1")
    (line,) = (line for line in harness("crontab").stdout.splitlines() if "stock.sh" in line)
    command = line.split(maxsplit=5)[5]
    result = subprocess.run(["env", "-i", "/bin/sh", "-c", command], capture_output=True, cwd="/")
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert harness.shop.get_available("A") == 1
    assert harness.get_status()["pipelines"]["stock"]["last_success"]


def test_overlapping_runs_send_nothing_twice_and_a_stuck_lock_raises_an_alert(harness, pings):
    arrival, release = block_stock_write(harness)
    pipeline_process = harness.start_process("stock.sh")
    assert arrival.wait(EVENT_TIMEOUT_SECONDS)
    assert harness.run_process("stock.sh") == (0, "", "")

    manual_process = harness.start_process("apply_stock")
    wait_until(lambda: count_runs(harness, "apply_stock") == 2)

    # The manual run has the duration of this check to send a duplicate.
    two_hours_ago = time.time() - 7200
    os.utime(harness.home / "state" / "locks" / "stock.pipeline.lock", (two_hours_ago, two_hours_ago))
    assert "120 minutes" in harness.run_process("stock.sh", exit_code=1).stderr
    assert pings[-1] == ("/ping/key/fail", None)

    release.set()
    wait_for_process(pipeline_process)
    wait_for_process(manual_process)
    assert len(harness.sandbox.list_requests("StockSet")) == 1


def test_run_past_its_deadline_is_stopped_and_raises_an_alert(harness, pings):
    _, release = block_stock_write(harness)
    # Bash takes the run's elapsed time from SECONDS.
    result = harness.run_process("stock.sh", exit_code=1, SHELFSYNC_DEADLINE_MINUTES="1", SECONDS="57")
    release.set()
    assert "SHELFSYNC_DEADLINE_MINUTES" in result.stderr
    assert pings[-1] == ("/ping/key/fail", None)
    harness.run_process("stock.sh")
    assert harness.shop.get_available("A") == 1


def test_persistent_error_is_printed_once_a_day_and_hides_no_new_error(harness, pings):
    harness.write_config(absent=("sku quantity", "")).seed_inventory(A=0)
    harness.write_feed("A;1")
    assert "absent" in harness.run_process("stock.sh", exit_code=1).stderr
    assert harness.shop.get_available("A") == 1
    assert harness.run_process("stock.sh", exit_code=1).stderr == ""

    (harness.home / "main.csv").write_text("<html></html>")
    stderr = harness.run_process("stock.sh", exit_code=3).stderr
    assert "main" in stderr
    assert "absent" not in stderr

    harness.advance_clock(1.1)
    assert "absent" in harness.run_process("stock.sh", exit_code=3).stderr
    assert [path for path, _ in pings] == ["/ping/key/start", "/ping/key/fail"] * 4


def test_configuration_error_is_printed_once_and_always_reaches_the_monitor(harness, pings):
    harness.write_config(feed_settings="whole_shopp = true")
    (line,) = harness.run_process("stock.sh", exit_code=2).stderr.splitlines()
    assert line.startswith("shelfsync run stock: ")
    assert "feeds.main.whole_shopp" in line
    assert "whole_shop?" in line
    assert harness.run_process("stock.sh", exit_code=2).stderr == ""
    harness.database_path.unlink()
    harness.run_process("stock.sh", exit_code=2)
    assert [path for path, _ in pings] == ["/ping/key/fail"] * 3


def test_uptime_kuma_receives_up_and_then_down_for_a_stale_feed(harness, pings):
    push_url = f"{harness.sandbox.url}/api/push/key?status=up&msg=OK&ping="
    harness.write_env_file(**harness.sandbox.env, HEARTBEAT_URL_STOCK=push_url)
    harness.write_config().write_feed("A;1")
    harness.run_process("stock.sh")
    harness.advance_clock(4)
    assert "96 hours" in harness.run_process("stock.sh", exit_code=3).stderr
    assert pings == [("/api/push/key", "up"), ("/api/push/key", "down")]
    assert "check cron" not in harness("status", exit_code=3).stdout


def test_dry_run_prints_old_and_new_values_and_queues_nothing(harness, pings):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).seed_inventory(A=1)
    harness.write_feed("A;1;10")
    harness.run_pipelines("stock")
    harness.write_feed("A;4;11")
    assert "A  stock 1 → 4\n" in harness.run_process("stock.sh", "--dry-run").stdout
    assert "A  price 10.00 → 11.00\n" in harness.run_process("run", "prices", "--dry-run").stdout
    harness("apply-stock")
    harness("apply-prices")
    assert (harness.sandbox.write_requests, pings) == ([], [])
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 4


def test_unknown_option_runs_nothing(harness):
    harness.write_config().write_feed("A;1")
    assert "Usage" in harness.run_process("stock.sh", "--dryrun", exit_code=2).stderr
    assert harness.sandbox.requests == []


def test_killed_step_is_reported_once(harness, tmp_path):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;0")
    # This wrapper kills itself in place of load_feeds, runs the heartbeats, and skips the other steps.
    python_wrapper = tmp_path / "python"
    python_wrapper.write_text(
        "#!/bin/bash\n"
        "[[ $1 != *load_feeds.py ]] || kill -9 $$\n"
        f'[[ $1 != *heartbeat.py ]] || exec "{sys.executable}" "$@"\n'
    )
    python_wrapper.chmod(0o755)
    result = harness.run_process("stock.sh", exit_code=1, SHELFSYNC_PYTHON=str(python_wrapper))
    assert "load_feeds" in harness("log", "--level", "error").stdout
    assert len(result.stderr.splitlines()) == 1
    assert harness.run_process("stock.sh", exit_code=1, SHELFSYNC_PYTHON=str(python_wrapper)).stderr == ""


def test_products_pipeline_repeats_the_stock_steps_only_after_sending_products(harness):
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML).write_feed("A;2;5;Effi")
    harness.run_pipelines("products")
    assert (harness.shop.get_available("A"), count_runs(harness, "mark_stock")) == (2, 2)
    harness.run_pipelines("products")
    assert count_runs(harness, "mark_stock") == 3

    # A real run must also renew the lock's mtime, with which the condition compares.
    os.utime(harness.home / "state" / "locks" / "products.pipeline.lock", (0, 0))
    harness.run_process("products.sh")
    assert count_runs(harness, "mark_stock") == 4


def test_nightly_pipeline_skips_drift_after_a_failed_export_and_still_backs_up(harness):
    harness.write_config().write_feed("A;1")
    harness.run_pipelines("stock", "nightly")
    harness.sandbox.faults.inject_random_faults(1, kinds=["5xx"])
    harness.run_pipelines("nightly", exit_code=1)
    assert [count_runs(harness, script) for script in ("mark_drift", "apply_pages", "backup")] == [1, 1, 2]

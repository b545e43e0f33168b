"""A slow feed does not delay the stock updates of other feeds."""

import os
import signal
import threading
import time

import pytest

from shelfsync.core.locks import get_lock_held_seconds, get_lock_path
from shelfsync.feeds import background
from support.harness import GROSS_PRICES_TOML, build_feed_toml, wait_for_process, wait_until
from support.servers.file_servers import serve_http

SLOW_CSV = b"sku;quantity\nSLOW;0\n"


class SlowSupplier:
    """A server that keeps a download open by sending blank lines, until `end_download` is called."""

    def __init__(self, harness):
        self.harness = harness
        self.state_directory = harness.home / "state"
        self.stop_event = threading.Event()
        self.is_complete = True

    def handle_request(self, request):
        request.reply(200, SLOW_CSV, {"Content-Length": 100_000})
        sent_bytes = len(SLOW_CSV)
        while not self.stop_event.wait(0.1):
            sent_bytes += request.wfile.write(b"\n")
        if self.is_complete:
            request.wfile.write(b"\n" * (100_000 - sent_bytes))

    def configure_feeds(self, source, settings=""):
        slow_toml = build_feed_toml("slow", "sku quantity", settings).replace("slow.csv", source)
        # The slow feed comes first, so that a sequential fetch would wait for it.
        self.harness.write_config(
            None, slow_toml + build_feed_toml("main", "sku quantity") + GROSS_PRICES_TOML
        )
        self.harness.headers["main"] = ["sku", "quantity"]

    def is_being_fetched(self):
        return get_lock_held_seconds(self.state_directory, "fetch-slow") > 0

    def backdate_fetch_lock(self):
        """Make the running fetch look a minute old, so that a stock run does not wait for it."""
        os.utime(get_lock_path(self.state_directory, "fetch-slow"), (time.time() - 60,) * 2)

    def end_download(self, *, is_complete):
        self.is_complete = is_complete
        self.stop_event.set()
        wait_until(lambda: not self.is_being_fetched())


@pytest.fixture
def slow_supplier(harness):
    supplier = SlowSupplier(harness)
    with serve_http(supplier.handle_request) as supplier.server:
        supplier.configure_feeds(supplier.server.url)
        harness.seed_inventory(A=1, B=1, C=1, SLOW=1)
        harness.write_feed("A;0", "B;1", "C;1")
        try:
            yield supplier
        finally:
            supplier.end_download(is_complete=False)


def run_stock_with_workers(harness, exit_code=0):
    """Run the stock steps in this process with the variable from lib.sh that enables fetch workers."""
    harness.extra_env = {"SHELFSYNC_PIPELINE": "stock"}
    try:
        return harness.run_pipelines("stock", exit_code=exit_code)
    finally:
        harness.extra_env = {}


def test_zeros_are_sent_during_a_slow_download_and_a_later_run_loads_its_file(harness, slow_supplier):
    # `run_process` returns only once no process holds the pipes, so the worker has not inherited them.
    assert harness.run_process("stock.sh") == (0, "", "")
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 1, "C": 1, "SLOW": 1}

    harness.write_feed("A;0", "B;0", "C;1")
    slow_supplier.backdate_fetch_lock()
    assert harness.run_process("stock.sh") == (0, "", "")
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 0, "C": 1, "SLOW": 1}
    assert slow_supplier.is_being_fetched()
    assert len(slow_supplier.server.requests) == 1

    slow_supplier.end_download(is_complete=True)
    slow_supplier.server.handler = lambda request: request.reply(404)
    assert "404 Not Found" in run_stock_with_workers(harness, exit_code=1).stderr
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 0, "C": 1, "SLOW": 0}


def test_stock_steps_do_not_wait_for_a_manual_fetch(harness, slow_supplier):
    manual_fetch = harness.start_process("fetch_feeds", "--for", "stock")
    wait_until(lambda: slow_supplier.server.requests)
    slow_supplier.backdate_fetch_lock()
    for step in ("fetch_feeds", "load_feeds"):
        harness.run_process(step, "--for", "stock", SHELFSYNC_PIPELINE="products")
    harness("mark-stock")
    harness("apply-stock")
    assert (harness.shop.get_available("A"), manual_fetch.poll()) == (0, None)
    slow_supplier.end_download(is_complete=True)
    wait_for_process(manual_fetch)
    harness("load-feeds")
    assert harness.get_status()["feeds"]["slow"]["skus"] == 1


@pytest.mark.parametrize("cause", ["timed out after 0.005 minutes", "was killed"])
def test_failed_background_fetch_is_reported_by_the_next_run(harness, slow_supplier, cause):
    if "killed" not in cause:
        slow_supplier.configure_feeds(slow_supplier.server.url, "fetch_minutes = 0.005")
    failing_fetch = harness.start_process("fetch_feeds", "--feed", "slow")
    if "killed" in cause:
        wait_until((slow_supplier.state_directory / "feeds/slow/download.draft").exists)
        failing_fetch.send_signal(signal.SIGKILL)
    wait_for_process(failing_fetch, exit_code=-signal.SIGKILL if "killed" in cause else 1)
    slow_supplier.configure_feeds(slow_supplier.server.url)
    # On a busy machine, the first fetch may time out before it sends its request.
    request_count = len(slow_supplier.server.requests)
    next_fetch = harness.start_process("fetch_feeds", "--feed", "slow")
    wait_until(lambda: len(slow_supplier.server.requests) > request_count)
    slow_supplier.backdate_fetch_lock()
    assert cause in run_stock_with_workers(harness, exit_code=1).stderr
    assert harness.shop.get_available("A") == 0
    slow_supplier.end_download(is_complete=True)
    wait_for_process(next_fetch)
    assert run_stock_with_workers(harness) == (0, "", "")
    assert harness.shop.get_available("SLOW") == 0


def test_local_fetch_that_times_out_is_finished_by_a_worker(harness, monkeypatch):
    monkeypatch.setattr(background, "LOCAL_FETCH_TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(background, "WORKER_WAIT_SECONDS", 60)
    slow_toml = build_feed_toml("slow", "sku quantity").replace("settle_seconds = 0", "settle_seconds = 2")
    harness.write_config(extra_toml=slow_toml)
    harness.seed_inventory(A=1, B=1, C=1, SLOW=1)
    harness.write_feed("A;0", "B;1", "C;1")
    (harness.home / "slow.csv").write_bytes(SLOW_CSV)
    run_stock_with_workers(harness)
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 1, "C": 1, "SLOW": 0}
    query = "SELECT pipeline FROM runs WHERE script = 'fetch_feeds' ORDER BY id"
    assert harness.execute_sql(query) == [("stock",), (None,)]

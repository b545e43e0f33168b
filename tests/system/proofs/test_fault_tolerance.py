"""Failing requests, concurrent pipelines and a full disk lose no data, and no failure leaks a secret."""

import resource
import subprocess
import sys

import pytest

from support.harness import GROSS_PRICES_TOML, REPOSITORY_ROOT, generate_skus, wait_for_process
from support.simulation.convergence import ConvergenceScenario

STEPS_THAT_WRITE_FILES = ("fetch_feeds", "load_feeds", "mark_stock", "apply_stock", "backup")
# Above the size of SQLite's shared-memory file, so that the database can still be opened.
MAX_FILE_BYTES = 60_000


@pytest.mark.parametrize("use_bulk", [False, True], ids=["direct", "bulk"])
def test_shop_converges_with_30_percent_of_requests_failing(harness_both_behaviours, use_bulk):
    sandbox = harness_both_behaviours.sandbox
    scenario = ConvergenceScenario(harness_both_behaviours, seed=2, use_bulk=use_bulk)
    sandbox.options.hang_seconds = 0.05
    sandbox.faults.inject_random_faults(0.3, seed=3)
    for _ in range(3):
        scenario.change_feed(new_count=6, changed_count=4)
        scenario.run_pipelines_until_success()
        scenario.assert_converged()
    assert sandbox.stats["faults"] > 20


def test_shop_converges_with_all_pipelines_running_concurrently(harness):
    scenario = ConvergenceScenario(harness, seed=4, use_bulk=False, timeout_seconds=30)
    harness.sandbox.options.latency_ms = 20
    pipelines = ("products", "stock", "prices", "drain", "nightly", "stock")
    # The first round starts with an empty database, and the second also changes existing products.
    for _ in range(2):
        scenario.change_feed(new_count=15, changed_count=10)
        processes = [harness.start_process(f"{name}.sh") for name in pipelines]
        for process in processes:
            wait_for_process(process)
    scenario.run_pipelines()
    scenario.assert_converged()


def limit_file_size():
    """Make writes beyond `MAX_FILE_BYTES` fail, as they do on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))


@pytest.mark.parametrize("step", STEPS_THAT_WRITE_FILES)
def test_full_disk_fails_with_one_line_and_loses_nothing(harness, step):
    skus = generate_skus(600)
    harness.write_config("sku quantity description").seed_inventory(**dict.fromkeys(skus, 0))
    harness("link-products")
    # The descriptions do not compress, so the archived file also exceeds the limit.
    harness.write_feed(*((sku, 1, hash((index, 7)) ** 25) for index, sku in enumerate(skus)))
    for earlier_step in STEPS_THAT_WRITE_FILES[: STEPS_THAT_WRITE_FILES.index(step)]:
        harness(earlier_step)

    result = subprocess.run(
        [sys.executable, "-B", REPOSITORY_ROOT / "scripts" / f"{step}.py"],
        env=harness.process_env,
        preexec_fn=limit_file_size,
        capture_output=True,
        text=True,
    )

    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert len(result.stderr.splitlines()) == 1
    harness.run_pipelines("stock")
    assert set(harness.shop.get_available_by_sku().values()) == {1}
    assert harness.execute_sql("PRAGMA integrity_check") == [("ok",)]
    assert list(harness.home.glob("state/backups/*")) == []


def test_no_secret_appears_in_output_or_state_files(harness):
    sandbox = harness.sandbox
    secrets = {
        "SHOPIFY_CLIENT_SECRET": sandbox.options.client_secret,
        "OPENAI_API_KEY": "sk-very-secret",
        "FEED_KEY": "feed-very-secret",
        "HEARTBEAT_URL_STOCK": f"{sandbox.url}/ping-very-secret",
    }
    harness.write_env_file(**sandbox.env | secrets, OPENAI_BASE_URL=f"{sandbox.url}/nowhere")
    harness.shop.add_collection("Krimi")
    remote_feed_toml = (
        f'[feeds.remote]\nsource = "{sandbox.url}/f.csv?key=${{FEED_KEY}}"\ncolumns = {{ sku = "sku" }}\n'
    )
    harness.write_config(
        "sku quantity price title", f'{remote_feed_toml}{GROSS_PRICES_TOML}[collections]\nchoices = ["Krimi"]'
    )
    harness.write_feed("A;1;5;Effi")

    results = [harness.run_pipelines("products", "nightly", exit_code=None)]
    sandbox.faults.inject_random_faults(1, kinds=["html", "lost_reply", "expired_token"])
    harness.write_feed("A;0;5;Effi")
    results.append(harness.run_process("stock.sh", exit_code=None))
    for command in ("doctor", "status", "log -n 999", "explain A", "crontab"):
        results.append(harness(*command.split(), exit_code=None))

    text = "".join(result.stdout + result.stderr for result in results)
    for path in (harness.home / "state").rglob("*"):
        if path.is_file() and path.name != "token.json":
            text += f"{path}{path.read_bytes()!r}"
    tokens = {request.headers.get("x-shopify-access-token") for request in sandbox.requests} - {None}
    assert tokens
    assert [secret for secret in (*secrets.values(), "very-secret", *tokens) if secret in text] == []

"""`status` and the filters of `log`."""

from support.harness import GROSS_PRICES_TOML


def test_status_groups_failures_on_one_screen_and_exits_with_0_for_single_items(harness):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).seed_inventory(A=1, B=1, C=1)
    harness.write_feed("A;bald;0", "B;morgen;-1", "C;1;99")
    harness.run_pipelines("stock", "prices")
    status = harness.get_status()
    failures = {failure["what"]: failure for failure in status["failures"]}
    assert [failure["skus"] for failure in status["failures"]] == [["A", "B"], ["A", "B"]]
    assert failures.keys() == {"price set aside", "stock set aside"}
    price_reason = failures["price set aside"]["reason"]
    assert "…" in price_reason and "-1" not in price_reason
    (hold,) = status["holds"]
    assert (hold["concern"], hold["kind"], hold["count"]) == ("price", "jump", 1)
    stdout = harness("status").stdout
    assert f"2 price set aside: {price_reason} (A, B)" in stdout
    assert f"1 price: {hold['message']}" in stdout
    assert len(stdout.splitlines()) <= 24


def test_status_exits_with_3_when_stock_is_unsent_and_cron_has_stopped(harness):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;1")
    harness("heartbeat", "stock", "start")
    harness.run_pipelines("stock")
    harness("heartbeat", "stock", "0")
    harness.write_feed("A;0")
    for command in ("fetch-feeds", "load-feeds", "mark-stock"):
        harness(command)
    harness("status")
    harness.advance_clock(0.2)
    stdout = harness("status", exit_code=3).stdout
    assert "check cron" in stdout
    assert "shelfsync apply-stock" in stdout


def test_status_names_the_feed_that_failed_validation(harness):
    harness.write_config().write_feed("A;1", headers=["sku", "Anzahl"])
    harness.run_pipelines("stock", exit_code=3)
    (message,) = harness.get_status()["look_at"]
    assert message.startswith("Feed main: ") and "column 'quantity'" in message
    assert message in harness("status", exit_code=3).stdout


def test_log_filters_by_sku_level_and_run(harness):
    harness.write_config().seed_inventory(A=1, B=1)
    harness.write_feed("A;", "B;2")
    harness.run_pipelines("stock")
    ((run_id,),) = harness.execute_sql("SELECT id FROM runs WHERE script = 'apply_stock'")
    assert harness("log", "--sku", "A").stdout == harness("log", "--level", "warning").stdout != ""
    assert harness("log", "--run", run_id).stdout == harness("log", "-n", "1").stdout != ""
    assert harness("log", "--level", "error").stdout == ""


def test_status_groups_uncreated_products_by_cause_and_not_by_value(harness):
    rows = ("A;0;Effi", "B;-1;Stine", "C;;Faust", "D;5;Effi", "D;5;Stine", "E;5;Faust", "E;5;Cécile")
    harness.import_rows("sku price title", *rows, feed_settings='duplicates = "sum"')
    failures = harness.get_status()["failures"]
    assert sorted(failure["skus"] for failure in failures) == [["A", "B"], ["C"], ["D", "E"]]

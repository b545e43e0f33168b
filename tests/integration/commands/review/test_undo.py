"""The `undo` command."""

import json
import math

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows
from support.price_harness import get_last_price_run_id, seed_priced_shop, sync_prices

UNDO_MODULE = "shelfsync.commands.undo.command"


def undo_last_run(harness, exit_code=0):
    return harness("undo", get_last_price_run_id(harness), exit_code=exit_code)


def test_undo_restores_unchanged_prices_and_rejects_the_undone_ones(harness, monkeypatch):
    monkeypatch.setattr(f"{UNDO_MODULE}.SKU_BATCH_SIZE", 4)
    skus = seed_priced_shop(harness, 10)
    sync_prices(harness, *build_rows(skus, "9.60"))
    harness.shop.edit_sku("S007", price="12.00")
    assert "Putting back 9 prices; 1 has changed" in undo_last_run(harness).stdout
    assert harness.get_prices() == dict.fromkeys(skus, "10.00") | {"S007": "12.00"}
    assert harness.query_item("S000", "price_undone") == "960/"
    assert harness.execute_sql("SELECT script FROM runs ORDER BY id DESC LIMIT 1") == [("undo",)]

    # Neither new settings nor a retry without SKUs lifts the rejection.
    harness.write_config("sku price", f"{GROSS_PRICES_TOML}minimum = 1")
    harness("retry")
    assert harness.is_noop_run("prices", "nightly", "drain", "prices")
    harness("retry", "S001")
    sync_prices(harness, "S000;10.20", *build_rows(skus[1:], "9.60"))
    assert [harness.get_prices()[sku] for sku in skus[:3]] == ["10.20", "9.60", "10.00"]


def test_run_without_prices_is_an_error_that_lists_the_runs_with_prices(harness):
    harness.write_config("sku price quantity", GROSS_PRICES_TOML).seed_inventory(A=1)
    harness.write_feed("A;11;0")
    harness.run_pipelines("prices", "stock")
    ((stock_run_id,),) = harness.execute_sql("SELECT run FROM changes WHERE concern = 'stock'")
    message = harness("undo", stock_run_id, exit_code=2).stderr
    assert f"stock has no undo. Runs that did: {get_last_price_run_id(harness)} (1 at" in message


def test_undone_price_stays_rejected_when_the_list_price_changes(harness):
    harness.write_config("sku price compare_at", GROSS_PRICES_TOML).seed_inventory(A=1)
    sync_prices(harness, "A;10;20")
    sync_prices(harness, "A;6;20")
    undo_last_run(harness)
    sync_prices(harness, "A;6;21")
    assert harness.get_prices() == {"A": "10.00"}


def test_later_cost_write_does_not_prevent_an_undo(harness):
    harness.write_config("sku price cost", GROSS_PRICES_TOML).seed_inventory(A=1)
    sync_prices(harness, "A;10;3")
    sync_prices(harness, "A;6;3")
    faulty_run_id = get_last_price_run_id(harness)
    sync_prices(harness, "A;6;4")
    harness("undo", faulty_run_id)
    assert harness.get_prices() == {"A": "10.00"}


def test_corrected_cost_is_written_after_an_undo_of_costs(harness):
    harness.write_config("sku price cost", GROSS_PRICES_TOML).seed_inventory(A=1)
    sync_prices(harness, "A;10;3")
    sync_prices(harness, "A;10;300")
    undo_last_run(harness)
    harness.run_pipelines("prices")
    assert harness.shop.get_variant("A").inventory_item.cost == 3
    assert harness.query_item("A", "price_undone") == "1000/None/30000"
    sync_prices(harness, "A;10;4")
    assert harness.shop.get_variant("A").inventory_item.cost == 4


def test_dry_run_reads_only_the_listed_prices_and_counts_all(harness, monkeypatch):
    monkeypatch.setattr(f"{UNDO_MODULE}.MAX_PREVIEWED_SKUS", 5)
    skus = seed_priced_shop(harness, 10)
    sync_prices(harness, *build_rows(skus, "9.60"))
    run_id = get_last_price_run_id(harness)
    harness.shop.edit_sku("S009", price="12.00")
    sync_prices(harness, "S000;9.70", *build_rows(skus[1:], "9.60"))
    harness("link-products")
    harness.sandbox.clear_requests()
    assert (
        "Dry run: 8 prices would be put back; 2 have changed" in harness("undo", run_id, "--dry-run").stdout
    )
    (request,) = harness.sandbox.list_requests("Variants")
    assert len(request.variables["ids"]) <= 5
    assert harness.sandbox.write_requests == []
    assert "Putting back 8 prices; 2 have changed" in harness("undo", run_id).stdout


@pytest.mark.parametrize("manual_price", ["80.00", "11.00"])
def test_manual_price_that_is_not_in_the_snapshot_survives_a_faulty_run_and_its_undo(harness, manual_price):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(A=1, B=1)
    sync_prices(harness, "A;10", "B;10")
    harness.shop.edit_sku("A", price=manual_price)
    sync_prices(harness, "A;6", "B;6")
    undo_last_run(harness)
    harness.run_pipelines("prices", "drain")
    assert harness.get_prices() == {"A": manual_price, "B": "10.00"}


def test_manual_price_set_while_an_undo_is_queued_is_kept(harness):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(A=1)
    sync_prices(harness, "A;6")
    harness.sandbox.faults.inject_fault("402", math.inf, operation="VariantsUpdate")
    undo_last_run(harness, exit_code=1)
    harness.sandbox.faults.clear_faults()
    harness.shop.edit_sku("A", price="8.00")
    harness.run_pipelines("drain", "prices")
    assert harness.get_prices() == {"A": "8.00"}


def test_manual_price_found_by_undo_is_recorded_and_survives_a_resync(harness):
    harness.write_config("sku price quantity", GROSS_PRICES_TOML).seed_inventory(A=1)
    harness.write_feed("A;12;1")
    harness.run_pipelines("stock", "prices")
    harness.shop.edit_sku("A", price="15.00")
    undo_last_run(harness)
    assert harness("explain", "A").stdout.startswith("For sale: 1 at 15.00")
    assert " 0 prices" in harness("resync", "A").stdout
    harness.run_pipelines("drain")
    assert (harness.get_prices(), harness.get_status()["shop"]["priced_by_hand"]) == ({"A": "15.00"}, 1)


def test_cost_change_with_manual_overrides_is_previewed_recorded_and_undone_as_a_cost(harness):
    harness.write_config("sku price compare_at cost", GROSS_PRICES_TOML).seed_inventory(A=1, B=1)
    sync_prices(harness, "A;10;20;5", "B;10;20;5")
    harness.shop.edit_sku("A", price="15.55")
    harness.run_pipelines("nightly")
    harness.shop.edit_sku("B", compare_at="25.00")
    harness.write_feed("A;10;20;1", "B;10;20;1")
    assert harness.dry_run_pipeline("prices").stdout.splitlines()[:2] == [
        "A  price 15.55 → 15.55, cost 5.00 → 1.00",
        "B  price 10.00 → 10.00, cost 5.00 → 1.00",
    ]

    harness.run_pipelines("prices")
    run_id = get_last_price_run_id(harness)
    change_rows = json.loads(harness("changes", "--run", run_id, "--json").stdout)
    assert [row["field"] for row in change_rows] == ["cost", "cost"]
    assert "repriced" not in harness("mark-drift").stdout

    assert "Putting back 2 prices; 0 have" in harness("undo", run_id).stdout
    assert harness.is_noop_run("prices")
    assert [harness.shop.get_variant(sku).inventory_item.cost for sku in "AB"] == [5, 5]
    assert (harness.get_prices()["A"], harness.shop.get_compare_at_price("B")) == ("15.55", 25)


def test_held_cost_with_a_manual_price_counts_as_no_price_change_and_can_be_rejected(harness):
    skus = seed_priced_shop(harness, 25, "sku price cost")
    harness.seed_inventory(A=1)
    sync_prices(harness, "A;10;5")
    harness.shop.edit_sku("A", price="15.55")
    harness("link-products")
    sync_prices(harness, "A;10;1", *build_rows(skus, 11, ""), exit_code=3)
    assert "25 up, median +10.0%, largest +10.0%; 1 stays" in harness("approve").stdout
    summary = harness("explain", "A").stdout.splitlines()[0]
    assert summary.startswith("For sale: ")
    assert summary.endswith("at 15.55; a cost of 1.00 is held (hold 1)")
    harness("reject", "--all")
    harness.run_pipelines("stock")
    assert harness.is_noop_run("prices")


def test_undo_of_an_undo_leaves_neither_price_rejected(harness):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(A=1, B=1, MANUAL=1)
    sync_prices(harness, "A;12", "B;12", "MANUAL;12")
    harness.shop.edit_sku("MANUAL", price="13.00")
    for _ in range(2):
        undo_last_run(harness)
    assert harness.get_prices() == {"A": "12.00", "B": "12.00", "MANUAL": "13.00"}
    sync_prices(harness, "A;10", "B;11", "MANUAL;11")
    sync_prices(harness, "A;10", "B;12", "MANUAL;12")
    assert harness.get_prices() == {"A": "10.00", "B": "12.00", "MANUAL": "12.00"}

    # A third undo rejects the prices again.
    for _ in range(3):
        undo_last_run(harness)
    harness.run_pipelines("prices")
    assert harness.get_prices() == {"A": "10.00", "B": "11.00", "MANUAL": "11.00"}
    assert "at 11.00; a price of 12.00 is set aside" in harness("explain", "B").stdout.splitlines()[0]


def test_record_of_an_undo_is_deleted_once_its_writes_are_pruned(harness):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(A=1)
    sync_prices(harness, "A;11")
    undo_last_run(harness)
    harness.execute_sql("DELETE FROM changes")
    sync_prices(harness, "A;12")
    undo_last_run(harness)
    assert harness.execute_sql("SELECT run_id FROM undos") == [(get_last_price_run_id(harness),)]

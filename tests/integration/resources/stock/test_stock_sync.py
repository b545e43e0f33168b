import math

import pytest

from support.harness import GROSS_PRICES_TOML


def test_sold_unit_stays_off_sale_while_the_feed_lists_it(harness):
    harness.write_config().seed_inventory(A=0)
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    harness.shop.sell_units("A")
    for run in range(11):
        harness.write_feed("A;1", f"OTHER;{run}")
        assert harness.is_noop_run("stock")
        assert harness.shop.get_available("A") == 0


def test_open_order_is_subtracted_from_the_new_quantity(harness):
    harness.write_config().seed_inventory(A=3)
    harness.write_feed("A;3")
    harness.run_pipelines("stock")
    harness.shop.sell_units("A")
    harness.write_feed("A;2")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 1


def test_removed_row_goes_to_zero_until_it_returns(harness):
    harness.write_config().seed_inventory(A=0, B=0, C=4)
    observed_values = []
    for rows in (["A;1", "B;1"], ["B;1"], ["A;1", "B;1"]):
        harness.write_feed(*rows)
        harness.run_pipelines("stock")
        observed_values.append(harness.shop.get_available("A"))
        assert harness.shop.is_published("A")
    assert observed_values == [1, 0, 1]
    assert harness.shop.get_available("C") == 4
    assert harness.execute_sql("SELECT count(*) FROM changes WHERE sku = 'C'") == [(0,)]


def test_each_write_of_an_alternating_quantity_has_its_own_idempotency_key(harness):
    harness.write_config().seed_inventory(A=0)
    for number in (1, 0, 1, 0):
        harness.write_feed(f"A;{number}")
        harness.run_pipelines("stock")
        assert harness.shop.get_available("A") == number
    assert len({request.variables["key"] for request in harness.sandbox.list_requests("StockSet")}) == 4


@pytest.mark.parametrize("rows", [("A;1", "A;2"), ("A;2", "A;1")])
def test_duplicate_rows_use_the_minimum_and_are_reported(harness, rows):
    harness.write_config().seed_inventory(A=0)
    harness.write_feed(*rows)
    harness.run_pipelines("stock", "stock")
    assert harness.shop.get_available("A") == 1
    assert harness.list_warnings("A") == ["The SKU is on 2 rows of main; the lowest, 1, counts."]


def test_duplicate_rows_can_be_summed(harness):
    harness.write_config(feed_settings='duplicates = "sum"').seed_inventory(A=0)
    harness.write_feed("A;1", "A;1", "A;-5", "A;2")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 4


def test_negative_fractional_and_unparsable_quantities(harness):
    harness.write_config().seed_inventory(NEGATIVE=7, FRACTION=7, BLANK=7, WORDS=7, HUGE=7)
    harness.write_feed(
        "NEGATIVE;-2", "FRACTION;2,9", "BLANK;", "WORDS;bald", "HUGE;9783161484100", "NOT-IN-SHOP;1"
    )
    assert harness.run_pipelines("stock", "stock") == (0, "", "")
    assert harness.shop.get_available_by_sku() == {
        "NEGATIVE": 0,
        "FRACTION": 2,
        "BLANK": 0,
        "WORDS": 0,
        "HUGE": 0,
    }
    assert [len(harness.list_warnings(sku)) for sku in ("BLANK", "WORDS", "HUGE", "NOT-IN-SHOP")] == [
        1,
        1,
        1,
        0,
    ]
    harness.write_feed("BLANK;3")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {
        "NEGATIVE": 0,
        "FRACTION": 0,
        "BLANK": 3,
        "WORDS": 0,
        "HUGE": 0,
    }


def test_skus_are_text(harness):
    special_sku = """x" OR 1=1; '); DROP TABLE items; -- {$a}"""
    harness.write_config().seed_inventory(**{"0017": 0, "17": 0, "a": 0, "A": 0, special_sku: 0})
    harness.write_feed("0017;1", "17;2", "a;3", "A;4", (special_sku, 5))
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"0017": 1, "17": 2, "a": 3, "A": 4, special_sku: 5}


def test_deleted_items_stop_no_other_in_their_batch_and_are_reported_once(harness_both_behaviours):
    skus = [f"S{number:03}" for number in range(250)]
    harness_both_behaviours.write_config().seed_inventory(**dict.fromkeys(skus, 0))
    harness_both_behaviours("link-products")
    harness_both_behaviours.shop.delete_variant("S017")
    harness_both_behaviours.shop.delete_variant("S200")
    for number in (1, 2):
        harness_both_behaviours.write_feed(*(f"{sku};{number}" for sku in skus))
        harness_both_behaviours.run_pipelines("stock", "nightly")
        assert list(harness_both_behaviours.shop.get_available_by_sku().values()) == [number] * 248
    assert len(harness_both_behaviours.list_warnings("S017")) == 1


def test_batches_have_250_writes_and_an_idle_run_only_polls_orders(harness):
    skus = [f"S{number}" for number in range(600)]
    harness.write_config().seed_inventory(**dict.fromkeys(skus, 0))
    harness.write_feed(*(f"{sku};2" for sku in skus))
    harness.run_pipelines("stock")
    inputs = [request.variables["input"] for request in harness.sandbox.list_requests("StockSet")]
    assert sorted(len(input["quantities"]) for input in inputs) == [100, 250, 250]
    assert {input["name"] for input in inputs} == {"available"}
    harness.sandbox.clear_requests()
    harness.run_pipelines("stock")
    assert [request.operation for request in harness.sandbox.requests] == ["Orders"]


def test_refused_write_is_quarantined_and_retried_nightly_without_a_second_warning(harness):
    harness.write_config().seed_inventory(A=0, B=0)
    harness.shop.edit_sku("A", mutable=False)
    harness.write_feed("A;1", "B;1")
    harness.run_pipelines("stock", "nightly", "stock")
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 1}
    assert harness.query_item("A", "stock_status") == "set_aside"
    assert len(harness.list_warnings("A")) == 1
    harness.shop.edit_sku("A", mutable=True)
    assert harness.is_noop_run("stock")
    harness.run_pipelines("nightly", "stock")
    assert harness.shop.get_available("A") == 1


def test_failed_write_is_sent_by_the_next_run_of_an_unchanged_feed(harness):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;0")
    harness.sandbox.faults.inject_fault("5xx", math.inf, operation="StockSet")
    assert "HTTP 50" in harness.run_pipelines("stock", exit_code=1).stderr
    assert harness.query_item("A", "stock_last") == 1
    harness.sandbox.faults.clear_faults()
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 0


@pytest.mark.parametrize("fault", ["lost_reply", "5xx"])
@pytest.mark.parametrize("days", [0, 2])
def test_one_then_an_unanswered_zero_then_one_ends_at_one(harness, fault, days):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;0")
    harness.sandbox.faults.inject_fault(fault, math.inf, operation="StockSet")
    harness.run_pipelines("stock", exit_code=1)
    harness.sandbox.faults.clear_faults()
    harness.advance_clock(days)
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    assert (harness.shop.get_available("A"), harness.query_item("A", "stock_last")) == (1, 1)


@pytest.mark.parametrize("days", [0, 2])
def test_unanswered_increase_does_not_restock_a_unit_sold_since(harness, days):
    harness.write_config().seed_inventory(A=0)
    harness.write_feed("A;1")
    harness.sandbox.faults.inject_fault("lost_reply", math.inf, operation="StockSet")
    harness.run_pipelines("stock", exit_code=1)
    harness.sandbox.faults.clear_faults()
    harness.shop.fulfil_order(harness.shop.sell_units("A"))
    harness.advance_clock(days)
    harness.run_pipelines("stock", "stock")
    assert harness.shop.get_available("A") == 0


@pytest.mark.parametrize("injector_name", ["inject_concurrent_error", "inject_failed_attempt_error"])
def test_idempotency_errors_cost_only_a_retry(harness, injector_name):
    harness.write_config().seed_inventory(A=0, B=0)
    harness.write_feed("A;1", "B;1")
    getattr(harness.shop.idempotency_keys, injector_name)()
    harness.run_pipelines("stock")
    keys = {request.variables["key"] for request in harness.sandbox.list_requests("StockSet")}
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 1}
    assert len(keys) == (1 if injector_name == "inject_concurrent_error" else 2)


def test_unit_that_the_feed_lacks_stays_off_sale_after_a_cancellation(harness):
    harness.sandbox.options.rejects_on_hand_below_committed = True
    harness.write_config().seed_inventory(A=3, B=0)
    harness.write_feed("A;3", "B;0")
    harness.run_pipelines("stock")
    order = harness.shop.sell_units("A")
    harness.write_feed("A;0", "B;1")
    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")
    harness.shop.cancel_order(order)
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 1}


@pytest.mark.parametrize("closing_action", ["cancel_order", "fulfil_order"])
def test_refused_negative_quantity_is_retried_until_the_order_closes(harness, closing_action):
    harness.sandbox.options.rejects_on_hand_below_committed = (
        harness.sandbox.options.rejects_negative_available
    ) = True
    harness.write_config().seed_inventory(A=5)
    harness.write_feed("A;5")
    harness.run_pipelines("stock")
    order = harness.shop.sell_units("A", 2)
    harness.write_feed("A;1")
    harness.run_pipelines("stock", "stock")
    assert harness.shop.get_available("A") == 0
    getattr(harness.shop, closing_action)(order)
    harness.run_pipelines("stock")
    # Fulfilled units stay reserved during the booking delay.
    assert harness.shop.get_available("A") == (1 if closing_action == "cancel_order" else 0)
    assert harness.query_item("A", "stock_status") is None


def test_untracked_and_unstocked_variants_are_repaired(harness_both_behaviours):
    harness_both_behaviours.write_config()
    harness_both_behaviours.shop.add_product("UNTRACKED", 0, tracked=False)
    harness_both_behaviours.shop.add_product("UNSTOCKED", 0, stocked=False)
    harness_both_behaviours.shop.add_product("BOTH", 2, tracked=False, stocked=False)
    harness_both_behaviours.shop.add_product("NOT-OURS", 0, tracked=False)
    harness_both_behaviours.write_feed("UNTRACKED;0", "UNSTOCKED;1", "BOTH;2")
    harness_both_behaviours.run_pipelines("stock")
    harness_both_behaviours.approve_all()
    harness_both_behaviours.run_pipelines("stock")
    assert not harness_both_behaviours.shop.is_for_sale("UNTRACKED")
    assert harness_both_behaviours.shop.is_for_sale("UNSTOCKED")
    assert harness_both_behaviours.shop.is_for_sale("BOTH", 2)
    assert not harness_both_behaviours.shop.is_for_sale("BOTH", 3)
    assert harness_both_behaviours.shop.is_for_sale("NOT-OURS")
    assert harness_both_behaviours.is_noop_run("stock", "nightly", "stock")


def test_sku_that_two_variants_share_is_reported_and_not_written(harness):
    harness.write_config()
    duplicate_variants = [harness.shop.add_product("A", 5).variants[0] for _ in range(2)]
    harness.write_feed("A;1")
    assert harness.is_noop_run("stock", "nightly")
    assert len(harness.list_warnings("A")) == 1
    harness.shop.set_sku(duplicate_variants[0], "B")
    harness.run_pipelines("nightly", "stock")
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 5}


def test_manually_added_product_gets_its_stock_once_it_is_linked(harness_both_behaviours):
    harness_both_behaviours.write_config()
    harness_both_behaviours.write_feed("A;2")
    harness_both_behaviours.run_pipelines("stock")
    harness_both_behaviours.seed_inventory(A=0)
    harness_both_behaviours.run_pipelines("nightly", "stock")
    assert harness_both_behaviours.shop.get_available("A") == 2


def test_variant_whose_sku_was_edited_follows_its_new_row(harness):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;1", "B;7")
    harness.run_pipelines("stock")
    harness.shop.edit_sku("A", sku="B")
    harness.run_pipelines("nightly")
    harness.write_feed("A;3", "B;7")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"B": 7}


def test_linking_counts_the_in_stock_products_without_a_feed(harness):
    harness.write_config().seed_inventory(A=1, B=1, C=1, D=0)
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    assert "No feed carries 2 in-stock products; they stay on sale" in harness("log").stdout
    assert harness.get_status()["shop"]["in_stock_without_feed"] == 2


def test_only_sku_price_and_quantity_are_needed_in_any_order(harness):
    harness.write_config("sku price quantity", GROSS_PRICES_TOML).seed_inventory(A=0)
    harness.write_feed("A;12,00;3")
    harness.run_pipelines("stock", "prices", "products")
    assert (harness.shop.get_available_by_sku(), harness.get_prices()) == ({"A": 3}, {"A": "12.00"})
    harness.write_feed("3;A;12,00", headers=["quantity", "sku", "price"])
    assert harness.is_noop_run("stock", "prices", "products")

"""Revenue, cost, supplier and margin in the view `sales`."""

import time

from shelfsync.core import clock
from shelfsync.sandbox.orders import place_customer_order
from support.harness import SECONDS_PER_DAY
from support.sales_harness import COST_HISTORY_DAYS


def test_margins_account_for_discounts_refunds_tax_and_cost_changes(harness):
    shop = harness.shop
    shop.add_product("A", 10, price="21.40", cost="12.00")
    shop.add_product("B", 10, price="10.70")
    harness("link-products")
    harness.execute_sql("UPDATE costs SET since = ?", clock.get_cutoff(days=1))
    first_order = place_customer_order(
        shop, {"A": 3, "B": 1}, discount_percent=10, created_at=time.time() - 60
    )
    shop.refund_order(first_order, {"A": 1})
    harness.write_feed("A;21.40;13.50", "B;10.70;")
    harness.run_pipelines("prices")
    place_customer_order(shop, {"A": 2}, created_at=time.time() + 1)

    harness("pull-orders")

    lines_query = "SELECT sku, supplier, units, revenue, unit_cost, margin FROM sales ORDER BY sold_at, sku"
    expected_lines = [
        # 3 x 21.40 - 10% = 57.78, or 54.00 without 7% tax. One unit was refunded: 36.00 - 2 x 12.00.
        ("A", "main", 2, 3600, 1200, 1200),
        # 10.70 - 10% = 9.63, or 9.00 without tax. The cost is unknown.
        ("B", "main", 1, 900, None, None),
        # 2 x 21.40 = 42.80, or 40.00 without tax, - 2 x 13.50.
        ("A", "main", 2, 4000, 1350, 1300),
    ]
    assert harness.query_sales(lines_query) == expected_lines
    totals_query = "SELECT sum(revenue), sum(costed_revenue), sum(margin) FROM daily_sales"
    assert harness.query_sales(totals_query) == [(8500, 7600, 2500)]

    # shelfsync.db prunes old costs and unlinked variants, but sales.db must keep them.
    harness.execute_sql("DELETE FROM costs")
    harness.execute_sql("DELETE FROM feed_rows")
    harness.execute_sql("DELETE FROM inventory_levels")
    harness.execute_sql("DELETE FROM variants")
    harness("pull-orders", "--all")
    assert harness.query_sales(lines_query) == expected_lines


def test_revenue_for_each_kind_of_order_and_refund(harness):
    shop = harness.shop
    for sku in (
        "added-tax",
        "thirds",
        "x",
        "y",
        "z",
        "free",
        "withheld",
        "francs",
        "test",
        "cancelled",
        "gift",
    ):
        shop.add_product(sku, 10, price="0" if sku == "free" else "10.00")
    shop.edit_sku("gift", product_type="Gift Card")
    shop.refund_order(
        place_customer_order(shop, {"added-tax": 2}, taxes_included=False, tax_percent=10),
        {},
        extra_amount="1.10",
    )
    shop.refund_order(place_customer_order(shop, {"thirds": 3}, tax_percent=19), {"thirds": 1})
    shop.refund_order(
        place_customer_order(shop, {"x": 1, "y": 1, "z": 1}, tax_percent=0), {}, extra_amount="1.00"
    )
    shop.refund_order(
        place_customer_order(shop, {"withheld": 1}, tax_percent=0),
        {"withheld": 1},
        extra_amount="-2.50",
    )
    place_customer_order(shop, {"free": 1, "gift": 1})
    place_customer_order(shop, {"francs": 1}, currency="CHF", tax_percent=0)
    place_customer_order(shop, {"test": 1}, test=True)
    shop.cancel_order(place_customer_order(shop, {"cancelled": 1}))

    harness("pull-orders")

    assert dict(harness.query_sales("SELECT sku, revenue FROM sales")) == {
        "added-tax": 1900,  # 20.00, less the 1.00 of the 1.10 that is not tax
        "thirds": 1681,  # 30.00 - 4.79 tax = 25.21, less a third
        "x": 967,
        "y": 967,
        "z": 966,
        "withheld": 250,
        "free": 0,
        "francs": 1000,
    }
    totals_query = "SELECT currency, sum(revenue), sum(margin) FROM daily_sales GROUP BY 1"
    assert harness.query_sales(totals_query) == [("CHF", 1000, None), ("EUR", 6731, None)]


def test_sale_keeps_the_cost_and_supplier_at_its_order_time(harness):
    shop = harness.shop
    variant = shop.add_product("shop-sku", 10).variants[0]
    harness.insert_variant("9780000000003", feed="north")
    harness.link_variant("9780000000003", variant.local_id)
    for days, cost in ((30, 500), (10, 700)):
        harness.insert_cost("9780000000003", cost, age_days=days)
    shop.add_product("linked", 10)
    harness.insert_variant("linked", cost=300)
    for days in (COST_HISTORY_DAYS + 1, COST_HISTORY_DAYS - 1):
        place_customer_order(shop, {"linked": 1}, created_at=time.time() - days * SECONDS_PER_DAY)
    for days in (40, 15, 5):
        place_customer_order(shop, {"shop-sku": 1}, created_at=time.time() - days * SECONDS_PER_DAY)
    harness("pull-orders")

    harness.execute_sql("UPDATE inventory_levels SET feed = 'south'")
    place_customer_order(shop, {"shop-sku": 1}, created_at=time.time() + 120)
    harness("pull-orders")

    assert harness.query_sales("SELECT sku, supplier, unit_cost FROM sales ORDER BY sold_at") == [
        ("linked", "main", None),
        ("linked", "main", 300),
        ("9780000000003", "north", None),
        ("9780000000003", "north", 500),
        ("9780000000003", "north", 700),
        ("9780000000003", "south", 700),
    ]

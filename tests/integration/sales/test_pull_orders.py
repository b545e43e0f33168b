"""`pull-orders`: checkpoints, pagination and access limits."""

import json
import time

from shelfsync.core import clock
from shelfsync.sandbox import Route, SandboxResponse
from shelfsync.sandbox.admin_api import handle_graphql_request
from shelfsync.sandbox.options import DEFAULT_SCOPES
from shelfsync.sandbox.orders import place_customer_order
from support.harness import SECONDS_PER_DAY
from support.sales_harness import SILENT_SUCCESS


def inject_orders_error(sandbox, predicate, message, code):
    """Respond with a top-level error to each Orders query whose variables satisfy `predicate`."""

    def handle_request(backend, request):
        if request.has_operation("Orders") and predicate(request.variables):
            return SandboxResponse.json({"errors": [{"message": message, "extensions": {"code": code}}]})
        return handle_graphql_request(backend, request)

    sandbox.routes.insert(0, Route("graphql", "POST", r".*/graphql\.json", handle_request))


def test_incremental_pull_reads_only_updated_orders_with_an_overlap(harness):
    harness.shop.add_product("A", 10)
    unchanged, refunded, cancelled = (
        place_customer_order(harness.shop, {"A": 2}, tax_percent=0) for _ in range(3)
    )
    for order in harness.shop.orders:
        order.updated_at -= SECONDS_PER_DAY
    harness("pull-orders")
    harness.shop.refund_order(refunded, {"A": 1})
    harness.shop.cancel_order(cancelled)
    indexed_late = place_customer_order(harness.shop, {"A": 3}, tax_percent=0)
    indexed_late.updated_at -= 600
    unchanged.line_items[0].title = "Visible only to a full pull"

    harness("pull-orders")

    assert dict(harness.query_sales("SELECT order_id, revenue FROM sales")) == {
        unchanged.id: 2000,
        refunded.id: 1000,
        indexed_late.id: 3000,
    }
    assert harness.query_sales("SELECT DISTINCT title FROM sales") == [("Product A",)]


def test_no_line_item_is_lost_to_pagination_or_the_cost_limit(harness):
    quantities = {harness.shop.add_product(f"S{index}", 5).variants[0].sku: 2 for index in range(260)}
    harness.shop.refund_order(
        place_customer_order(harness.shop, quantities, tax_percent=0),
        dict.fromkeys(quantities, 1),
    )
    for sku in list(quantities)[:30]:
        place_customer_order(harness.shop, {sku: 1}, tax_percent=0)
    inject_orders_error(
        harness.sandbox,
        lambda variables: variables["orders"] > 20,
        "Query cost is too high",
        "MAX_COST_EXCEEDED",
    )

    harness("pull-orders")

    assert harness.query_sales("SELECT count(DISTINCT line_id), count(*), sum(revenue) FROM sales") == [
        (290, 290, 290_000)
    ]
    refund_lines_query = (
        "SELECT max(json_array_length(data, '$.refunds[0].refundLineItems.nodes')) FROM records"
    )
    assert harness.query_sales(refund_lines_query) == [(260,)]


def test_scopes_limit_the_pull_and_the_limit_is_reported_once(harness):
    harness.shop.add_product("A", 10)
    for days in (90, 1):
        place_customer_order(
            harness.shop,
            {"A": 1},
            created_at=time.time() - days * SECONDS_PER_DAY,
            email="reader@example.com",
        ).updated_at -= SECONDS_PER_DAY

    harness.sandbox.options.scopes = DEFAULT_SCOPES - {"read_orders"}
    assert "read_orders" in harness("pull-orders", exit_code=2).stderr

    harness.sandbox.options.scopes = DEFAULT_SCOPES
    assert "last 60 days" in harness("pull-orders").stderr
    assert harness("pull-orders") == SILENT_SUCCESS
    assert harness.query_sales("SELECT email, orders FROM customers") == [("reader@example.com", 1)]
    harness("report")
    assert "last 60 days" in (harness.state_directory / "report.html").read_text()

    harness.sandbox.options.scopes = DEFAULT_SCOPES | {"read_all_orders"}
    assert harness("pull-orders") == SILENT_SUCCESS
    assert harness.query_sales("SELECT email, orders FROM customers") == [("reader@example.com", 2)]


def test_orders_are_pulled_when_customer_data_is_withheld(harness):
    harness.shop.add_product("A", 10)
    place_customer_order(harness.shop, {"A": 1}, email="reader@example.com")
    harness.sandbox.options.protected_customer_data_level = 1

    assert "withholds customer data" in harness("pull-orders").stderr
    assert harness.query_sales("SELECT email FROM orders") == [(None,)]


def test_failed_pull_keeps_the_checkpoint_and_still_updates_the_views(harness):
    harness.shop.add_product("A", 10)
    place_customer_order(harness.shop, {"A": 1})
    harness("pull-orders")
    harness.set_checkpoint("shopify", clock.get_cutoff(days=3))
    checkpoint = harness.list_checkpoints()
    harness.query_sales("DROP VIEW sales")
    harness.query_sales("CREATE VIEW custom_view AS SELECT 1")
    harness.query_sales("""UPDATE meta SET value = '"of an older release"' WHERE key = 'views'""")
    inject_orders_error(harness.sandbox, lambda _: True, "Oops", "INTERNAL_SERVER_ERROR")

    assert "internal error" in harness("pull-orders", exit_code=1).stderr

    assert harness.list_checkpoints() == checkpoint
    assert harness.query_sales("SELECT sku FROM sales, custom_view") == [("A",)]


def test_dry_run_sends_no_request_and_creates_no_file(harness):
    harness.extra_env = {
        "SHELFSYNC_DRY_RUN_STATE": str(harness.state_directory),
        "STRIPE_API_KEY": "rk_test_unused",
        "STRIPE_API_BASE": harness.sandbox.url,
    }
    for command in (["pull_orders"], ["pull_payments"], ["report"], ["erase_customer", "a@example.com"]):
        assert harness(*command).stdout.startswith("Would ")
    assert harness.sandbox.requests == []
    assert {path.name for path in harness.state_directory.iterdir()} == {"shelfsync.db", "locks"}


def test_pull_continues_by_creation_time_at_the_pagination_limit(harness, monkeypatch):
    monkeypatch.setattr("shelfsync.sandbox.executor.MAX_PAGED_OBJECTS", 12)
    monkeypatch.setattr("shelfsync.shopify.orders.MAX_PAGINATED_OBJECTS", 12)
    monkeypatch.setattr("shelfsync.shopify.orders.ORDERS_PER_PAGE", 5)
    harness.shop.add_product("A", 100)
    now = int(time.time())
    # Groups of four share a second, so a search ends within a group.
    orders = [
        place_customer_order(harness.shop, {"A": 1}, created_at=now - index // 4) for index in range(30)
    ]

    harness("pull-orders")
    assert sorted(harness.query_sales("SELECT order_id FROM sales")) == sorted(
        (order.id,) for order in orders
    )

    for _ in range(13):
        place_customer_order(harness.shop, {"A": 1}, created_at=now - 100)
    assert "returned no later order" in harness("pull-orders", exit_code=1).stderr


def test_later_line_item_pages_have_the_fields_of_the_first_page(harness):
    place_customer_order(
        harness.shop, {harness.shop.add_product(f"S{index}", 1).variants[0].sku: 1 for index in range(11)}
    )

    harness("pull-orders")

    ((line_items,),) = harness.query_sales("SELECT line_items FROM orders")
    first_line, *_, last_line = json.loads(line_items)
    assert last_line.keys() == first_line.keys()

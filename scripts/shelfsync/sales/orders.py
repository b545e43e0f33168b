"""Pulls the orders that have changed from Shopify."""

from shelfsync.core.errors import ConfigError
from shelfsync.core.plurals import format_count
from shelfsync.sales.database import copy_catalogue_data, open_sales_database
from shelfsync.sales.records import SalesRecordStore
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.shopify.documents import load_document
from shelfsync.shopify.errors import MissingScopeError
from shelfsync.shopify.lookups import parse_granted_scopes
from shelfsync.shopify.orders import OrderReader, build_updated_filter
from shelfsync.store import meta
from shelfsync.store.context import RunContext

LIMITED_HISTORY_WARNING = (
    "Without the scope read_all_orders, Shopify shows only the orders of the last 60 days: "
    "older ones, and later refunds on them, are missing."
)
NO_PERSONAL_DATA_WARNING = (
    "Shopify withholds customer data from the app, so orders are stored without it. "
    "To store it, enable level 2 of protected customer data, and run `shelfsync pull-orders --all`."
)


def pull_orders(run: RunContext, *, is_full_pull: bool) -> None:
    """Copy the orders changed since the last pull into `sales.db`, or all of them if `is_full_pull`."""
    with connect_to_shop(run) as shop:
        scopes = parse_granted_scopes(shop.fetch_data("ShopCheck"))
        if "read_orders" not in scopes:
            raise ConfigError(str(MissingScopeError("read_orders")))
        has_full_history = "read_all_orders" in scopes
        has_customer_scope = "read_customers" in scopes
        reader = OrderReader(shop, is_for_sales=True, has_customer_scope=has_customer_scope)
        with open_sales_database(run.home) as db:
            store = SalesRecordStore(db, "shopify")
            access_scope = f"{has_full_history} {has_customer_scope} {load_document('Orders')}"
            with store.track_checkpoint(access_scope, is_full_pull=is_full_pull) as updated_since:
                # A notice is also printed, so only a full pull prints these limitations.
                log_limitation = run.log.warning if updated_since else run.log.notice
                if not has_full_history:
                    log_limitation(LIMITED_HISTORY_WARNING)
                search_filter = build_updated_filter(updated_since) if updated_since else ""
                for order_nodes in reader.fetch_order_pages(search_filter):
                    store.save_records("order", order_nodes)
                if not reader.includes_personal_data:
                    log_limitation(NO_PERSONAL_DATA_WARNING)
                meta.set_value(db, "sees_all_orders", has_full_history)
            copy_catalogue_data(db, run)
    run.log.info(f"{format_count(store.changed_count, 'order[s] [is|are]')} new or changed.")

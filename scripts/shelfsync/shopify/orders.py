"""The one reader of orders, which the stock poll and the sales pull share. It does not use the database."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from shelfsync.core.errors import ShelfsyncError, TransientError
from shelfsync.core.plurals import format_count
from shelfsync.model.orders import RemoteOrderLine
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.documents import load_document
from shelfsync.shopify.errors import JsonObject, PersonalDataDeniedError, get_error_code
from shelfsync.shopify.order_parsing import parse_order_lines
from shelfsync.shopify.paginated_export import MAX_PAGINATED_OBJECTS

ORDERS_PER_PAGE = 100
# How far a search must reach back before the previous one, to allow for index lag and small clock skew.
SEARCH_OVERLAP = timedelta(hours=1)


class OrderReader:
    """Searches orders, oldest first, and reads all their lines, refunds and fulfillments.

    An order can be yielded twice. Without the scope `read_orders` or without level 1 of protected customer
    data, the methods raise `AccessDeniedError`.
    """

    def __init__(
        self,
        shop: ShopifyClient,
        *,
        is_for_sales: bool = False,
        has_customer_scope: bool = False,
        sequence_key: str = "",
    ) -> None:
        """With `is_for_sales`, select the amounts and the customer instead of the fulfillments.

        With `sequence_key`, each search also reads that write sequence number into `installation`.
        """
        self._shop = shop
        self._sequence_key = sequence_key
        self.installation: JsonObject = {}
        self._page_size = ORDERS_PER_PAGE
        self._is_for_sales = is_for_sales
        self._has_customer_scope = has_customer_scope
        # Becomes false if Shopify denies access to personal data.
        self.includes_personal_data = is_for_sales

    def fetch_lines(self, updated_since: str, *, include_open: bool = False) -> Iterator[RemoteOrderLine]:
        """Yield the lines of the orders created or changed at or after the timestamp `updated_since`.

        With `include_open`, also yield those of all open orders. A line can be yielded twice.
        """
        search_filters = [build_updated_filter(datetime.fromisoformat(updated_since))]
        if include_open:
            search_filters.append("status:open")
        for search_filter in search_filters:
            for order_nodes in self.fetch_order_pages(search_filter):
                for order_node in order_nodes:
                    yield from parse_order_lines(order_node)

    def fetch_order_pages(self, search_filter: str) -> Iterator[list[JsonObject]]:
        """Yield pages of the order nodes that match `search_filter`, which may be empty.

        Cursors end at `MAX_PAGINATED_OBJECTS` results. A new search then starts at the last order's
        creation time, which is immutable, so the orders of that second are yielded twice.
        """
        created_from, cursor, order_count = "", None, 0
        while True:
            created_filter = f"created_at:>='{created_from}'" if created_from else ""
            connection = self._search_orders(f"{created_filter} {search_filter}".strip(), cursor)
            order_nodes = connection["nodes"]
            if not order_nodes:
                return
            for order_node in order_nodes:
                self._fetch_remaining_lines(order_node)
            yield order_nodes
            if not connection["pageInfo"]["hasNextPage"]:
                return
            cursor = connection["pageInfo"]["endCursor"]
            order_count += len(order_nodes)
            if order_count + self._page_size > MAX_PAGINATED_OBJECTS:
                # Shopify ignores a filter that it cannot parse, and this loop would never end.
                if order_nodes[-1]["createdAt"] <= created_from:
                    raise ShelfsyncError(
                        f"The search for orders created from {created_from} on returned no later order "
                        f"among {format_count(order_count, 'result[s]')}. Upgrade shelfsync."
                    )
                created_from, cursor, order_count = order_nodes[-1]["createdAt"], None, 0

    def _search_orders(self, search: str, cursor: str | None) -> JsonObject:
        """Return one page of the connection `orders`. Halve the page size while its cost is too high."""
        variables = {
            "search": search,
            "after": cursor,
            "orders": self._page_size,
            "forSales": self._is_for_sales,
            "withEmail": self.includes_personal_data,
            "withCustomer": self.includes_personal_data and self._has_customer_scope,
            "withSequence": bool(self._sequence_key),
            "sequenceKey": self._sequence_key,
        }
        try:
            body = self._shop.send_request(load_document("Orders"), variables)
        except PersonalDataDeniedError:
            # No figure depends on the personal fields.
            if not self.includes_personal_data:
                raise
            self.includes_personal_data = False
            return self._search_orders(search, cursor)
        if self._page_size > 1 and "MAX_COST_EXCEEDED" in map(get_error_code, body.get("errors") or ()):
            self._page_size //= 2
            return self._search_orders(search, cursor)
        data = self._shop.extract_data(body, "Orders")
        self.installation = data.get("currentAppInstallation", {})
        connection: JsonObject = data["orders"]
        return connection

    def _fetch_remaining_lines(self, order_node: JsonObject) -> None:
        """Append the later pages to each connection of `order_node`."""

        def extend_connection(owner: JsonObject, field: str, operation_name: str, **variables: bool) -> None:
            connection = owner[field]
            while connection["pageInfo"]["hasNextPage"]:
                cursor = connection["pageInfo"]["endCursor"]
                node = self._shop.fetch_field(operation_name, id=owner["id"], after=cursor, **variables)
                if node is None:
                    raise TransientError(
                        f"Order {order_node['name']} was deleted while it was read. The next run tries again."
                    )
                connection["nodes"] += node[field]["nodes"]
                connection["pageInfo"] = node[field]["pageInfo"]

        extend_connection(order_node, "lineItems", "OrderLines", forSales=self._is_for_sales)
        for refund in order_node["refunds"]:
            extend_connection(refund, "refundLineItems", "OrderRefundLines", forSales=self._is_for_sales)
        for fulfillment in order_node.get("fulfillments", ()):
            extend_connection(fulfillment, "fulfillmentLineItems", "OrderFulfillmentLines")


def build_updated_filter(updated_since: datetime) -> str:
    """Return the search term for orders updated at or after the UTC time `updated_since`."""
    return f"updated_at:>='{updated_since:%Y-%m-%dT%H:%M:%SZ}'"

"""The SQL examples in docs/sales.md."""

import re

from shelfsync.sandbox.orders import place_customer_order
from support.harness import REPOSITORY_ROOT


def test_each_documented_query_returns_rows(harness):
    harness.shop.add_product("A", 1)
    place_customer_order(harness.shop, {"A": 1}, email="reader@example.com")
    harness("pull-orders")

    queries = re.findall(r"```sql\n(.*?)```", (REPOSITORY_ROOT / "docs" / "sales.md").read_text(), re.DOTALL)

    assert queries and all(harness.query_sales(query) for query in queries)

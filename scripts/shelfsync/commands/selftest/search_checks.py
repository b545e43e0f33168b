"""Checks Shopify's search. It runs late, because the search index lags behind writes."""

from shelfsync.commands.selftest.assumptions import CheckRegistry
from shelfsync.commands.selftest.context import CheckSkippedError, SelftestContext
from shelfsync.commands.selftest.temporary_resources import SELFTEST_SKU
from shelfsync.resources.products.variant_search import VariantSearch
from shelfsync.shopify import lookups
from shelfsync.shopify.ids import parse_gid

checks = CheckRegistry()


@checks.register_check(
    "A search by tag finds a draft",
    f"the tag {lookups.IGNORE_TAG} protects a draft only from the next night on",
)
def check_tag_search_finds_draft(context: SelftestContext) -> bool:
    product_id = parse_gid(context.product_gid)
    # The search by SKU shows that the index has the product, so a miss below is not caused by lag.
    if not context.wait_until(lambda: VariantSearch(context.shop, "sku").find_existing_keys([SELFTEST_SKU])):
        raise CheckSkippedError("the product is not in the search index yet: increase --wait")
    return context.wait_until(lambda: product_id in lookups.fetch_ignored_product_ids(context.shop))

"""Searches the shop for the SKUs or barcodes of variants that are about to be created.

Shopify's search index lags behind writes, so the absence of a result proves nothing.
"""

from collections.abc import Collection
from functools import cached_property

from shelfsync.core.batching import iter_batches
from shelfsync.core.parsing.barcodes import get_barcode_key, list_barcode_representations
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject

KEYS_PER_REQUEST = 100
ALREADY_EXISTS_MESSAGE = (
    "the shop already has this variant; `shelfsync link-products` or the nightly run links the SKU to it"
)
SECONDARY_BARCODE_MESSAGE = (
    "a variant in the shop has this barcode as a further barcode: make it that variant's first barcode, "
    "and the row is linked to it"
)


class VariantSearch:
    """Searches by `match_field`, the value of `shop.match_by`."""

    def __init__(self, shop: ShopifyClient, match_field: str) -> None:
        self._shop = shop
        self._match_field = match_field

    def find_existing_keys(self, keys: list[str]) -> dict[str, str]:
        """Return, for each of `keys` that the shop has, the message that says why it is not created."""
        search = self._search_barcodes if self._match_field == "barcode" else self._search_skus
        messages_by_key: dict[str, str] = {}
        for _, batch_messages in self._shop.run_in_parallel(search, iter_batches(keys, KEYS_PER_REQUEST)):
            messages_by_key |= batch_messages
        return messages_by_key

    def _search_skus(self, skus: list[str]) -> dict[str, str]:
        remote_skus = {(node["sku"] or "").strip() for node in self._fetch_nodes(skus)}
        return dict.fromkeys(remote_skus.intersection(skus), ALREADY_EXISTS_MESSAGE)

    def _search_barcodes(self, keys: list[str]) -> dict[str, str]:
        """Search by bisection, as a query matches any barcode of a variant but returns only the first."""
        if not keys:
            return {}
        nodes = self._fetch_nodes([text for key in keys for text in list_barcode_representations(key)])
        matched_keys = {get_barcode_key(node["barcode"] or "") for node in nodes}.intersection(keys)
        if matched_keys:
            remaining_keys = [key for key in keys if key not in matched_keys]
            return dict.fromkeys(matched_keys, ALREADY_EXISTS_MESSAGE) | self._search_barcodes(remaining_keys)
        if not (nodes and self._is_filter_supported):
            return {}
        if len(keys) == 1:
            return {keys[0]: SECONDARY_BARCODE_MESSAGE}
        middle = len(keys) // 2
        return self._search_barcodes(keys[:middle]) | self._search_barcodes(keys[middle:])

    @cached_property
    def _is_filter_supported(self) -> bool:
        """Whether Shopify applies the filter. If not, it returns unrelated rows and no error."""
        return not self._fetch_nodes(["shelfsync-no-such-barcode"])

    def _fetch_nodes(self, values: Collection[str]) -> list[JsonObject]:
        escaped_values = (value.replace("\\", "\\\\").replace('"', '\\"') for value in values)
        query = " OR ".join(f'{self._match_field}:"{value}"' for value in escaped_values)
        return list(self._shop.fetch_field("VariantSearch", search=query)["nodes"])

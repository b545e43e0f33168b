"""Assigns a product to the collection for its tax rate, according to `[products.tax_collections]`."""

from shelfsync.config.settings import Config
from shelfsync.core.errors import ParseError
from shelfsync.offers.listing import Listing


class TaxCollectionResolver:
    """Resolves tax rates to collections. Shopify charges a reduced rate through a collection's override."""

    def __init__(self, config: Config) -> None:
        self._default_tax_rate = config.get_default_tax_rate()
        self._collection_by_rate = config.products.get_collections_by_tax_rate()
        self.has_tax_collections = bool(self._collection_by_rate)
        self._config = config

    def list_default_collections(self, settings_feed: str | None) -> list[str]:
        """Return the collections that a new product joins whatever its tax rate, with a feed's overrides."""
        names = self._config.get_product_settings(settings_feed).collections
        return [name for name in names if name not in self._collection_by_rate.values()]

    def get_memberships(self, listing: Listing) -> dict[str, bool]:
        """Return whether `listing` belongs in each tax collection, keyed by collection name.

        Raise `ParseError` if there are tax collections and the listing has no valid tax rate.
        """
        if not self.has_tax_collections:
            return {}
        tax_rate = listing.get_number("tax_rate")
        if tax_rate is None:
            tax_rate = self._default_tax_rate
        if tax_rate is None:
            raise ParseError("the row has no tax rate: fill in its cell, or set prices.default_tax_rate")
        matching_name = self._collection_by_rate.get(tax_rate)
        return {name: name == matching_name for name in self._collection_by_rate.values()}

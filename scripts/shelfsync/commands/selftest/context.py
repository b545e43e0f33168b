"""The state that the checks of one selftest share."""

from collections.abc import Callable
from functools import cached_property

from shelfsync.commands.selftest import temporary_resources
from shelfsync.commands.selftest.mutation_senders import BulkMutationSender, MutationSender, wait_until
from shelfsync.model.orders import RemoteOrderLine
from shelfsync.resources.products.metafield_registry import MetafieldRegistry
from shelfsync.shopify import lookups
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject


class CheckSkippedError(Exception):
    """A precondition of a check is not met. The message names it."""


class CheckFailedError(Exception):
    """The assumption is false. The message names the cause and the remedy."""


class SelftestContext:
    """Gives checks the client, the mutation senders and the temporary objects.

    `prompt_user` shows an instruction to the user. If it is None, checks that need an order are skipped.
    """

    def __init__(
        self, shop: ShopifyClient, timeout_seconds: float, prompt_user: Callable[[str], None] | None
    ) -> None:
        self.shop, self.prompt_user = shop, prompt_user
        self.direct_sender, self.bulk_sender = MutationSender(shop), BulkMutationSender(shop)
        # The line of the order that the user placed, as it was last read.
        self.order_line: RemoteOrderLine | None = None
        # The id of the order that the user placed for the routing checks.
        self.routed_order_id: str | None = None
        self._timeout_seconds = timeout_seconds
        self._product: JsonObject | None = None
        self._write_count_at_fetch = -1

    def ensure_metafield_definition(self) -> None:
        """Create the definition of the metafield that identifies the temporary product."""
        MetafieldRegistry(self.shop).ensure_definition(temporary_resources.SELFTEST_METAFIELD_KEY, "id")

    @cached_property
    def collection_gid(self) -> str:
        """The id of the temporary collection, which is created on first use."""
        payload = self.direct_sender.send_mutation(
            "SelftestCollectionCreate", title=temporary_resources.SELFTEST_TITLE
        )
        return str(payload["collection"]["id"])

    @cached_property
    def location_gid(self) -> str:
        """The id of an active location. A fulfilment service's is excluded, as it would be notified."""
        for location in self.shop.fetch_all_pages("Locations"):
            if location["isActive"] and not location["isFulfillmentService"]:
                return str(location["id"])
        raise CheckSkippedError("the shop has no active location other than fulfilment services")

    @cached_property
    def online_store_publication_gid(self) -> str:
        """The id of the Online Store's publication."""
        return lookups.fetch_online_store_publication_id(self.shop)

    def fetch_product(self) -> JsonObject:
        """Return the temporary product, cached until the next mutation. Skip the check if there is none."""
        write_count = self.direct_sender.sent_count + self.bulk_sender.sent_count
        if write_count != self._write_count_at_fetch:
            self._product = temporary_resources.fetch_selftest_product(self.shop)
            self._write_count_at_fetch = write_count
        if self._product is None:
            raise CheckSkippedError("the temporary product does not exist")
        return self._product

    @cached_property
    def product_gid(self) -> str:
        """The id of the temporary product."""
        return str(self.fetch_product()["id"])

    def fetch_first_variant(self) -> JsonObject:
        """Return the first variant of the temporary product."""
        variant: JsonObject = self.fetch_product()["variants"]["nodes"][0]
        return variant

    def wait_until(self, condition: Callable[[], object]) -> bool:
        """Poll `condition`, and return whether it became true within the `--wait` timeout."""
        return wait_until(condition, self._timeout_seconds)

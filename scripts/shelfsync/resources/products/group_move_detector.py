"""Gathers the inputs of `find_leaving_skus` for the products of one mark batch."""

from collections.abc import Mapping
from contextlib import suppress

from shelfsync.core.errors import FeedConflictError
from shelfsync.db.sql import Db
from shelfsync.model.product_content import EMPTY_CONTENT
from shelfsync.model.products import Variant
from shelfsync.offers.listing import Listing
from shelfsync.resources.products.group_moves import GroupMember, find_leaving_skus
from shelfsync.store import product_contents, product_groups


class GroupMoveDetector:
    """Compares the stored group of each variant with that of its row, which is in `group_keys_by_sku`."""

    def __init__(
        self,
        db: Db,
        variants_by_product_id: Mapping[str, list[Variant]],
        group_keys_by_sku: Mapping[str, str],
        listings_by_sku: Mapping[str, Listing],
    ) -> None:
        self._db = db
        self._variants_by_product_id = variants_by_product_id
        self._group_keys_by_sku = group_keys_by_sku
        self._listings_by_sku = listings_by_sku
        self._leaving_skus_by_product_and_group: dict[tuple[str, str], set[str]] = {}

    def has_left_product(self, variant: Variant) -> bool:
        """Return whether the variant's row has moved to another group, and its product has not."""
        old_key, product_id = variant.group_key, variant.product_id or ""
        if not old_key or self._group_keys_by_sku.get(variant.sku, old_key) == old_key:
            return False
        cache = self._leaving_skus_by_product_and_group
        if (product_id, old_key) not in cache:
            members = self._list_members(product_id, old_key)
            group_keys = {member.group_key for member in members}
            product_ids_by_group = product_groups.get_product_ids_by_group(self._db, group_keys)
            cache[product_id, old_key] = find_leaving_skus(product_id, old_key, members, product_ids_by_group)
        return variant.sku in cache[product_id, old_key]

    def _list_members(self, product_id: str, group_key: str) -> list[GroupMember]:
        """Return the product's variants that are stored with `group_key`, and have a grouped row."""
        skus = sorted(
            variant.sku
            for variant in self._variants_by_product_id[product_id]
            if variant.group_key == group_key and variant.sku in self._group_keys_by_sku
        )
        contents_by_sku = product_contents.get_last_applied_by_sku(self._db, skus)
        members = []
        for sku in skus:
            old_identity = new_identity = contents_by_sku.get(sku, EMPTY_CONTENT).variant.identity
            with suppress(FeedConflictError):
                new_identity = old_identity.merge_newer(self._listings_by_sku[sku].get_identity())
            members.append(GroupMember(sku, self._group_keys_by_sku[sku], old_identity, new_identity))
        return members

"""Limits the size of a group before its contents are built, so that a wrong `group_by` costs little."""

from shelfsync.core.errors import ParseError
from shelfsync.core.plurals import format_count
from shelfsync.db.sql import Db
from shelfsync.model.product_content import FieldValues
from shelfsync.store import product_groups
from shelfsync.store.row_orders import RowOrderReader

# Shopify's highest limit of variants for one product.
MAX_GROUP_ROWS = 2048
# Any new variant may become the primary one, so each is stored with the product's fields.
MAX_SHARED_CHARACTERS = 50_000_000
TOO_MANY_ROWS_MESSAGE = (
    f"its group has more rows than Shopify's {MAX_GROUP_ROWS:,} variants: check products.group_by"
)

SkusByGroup = dict[str, list[str]]


class GroupMemberReader:
    """Reads the SKUs of groups, without the last unlinked ones of a group over `MAX_GROUP_ROWS`.

    Such a group spans many batches, so it is read once. Create a new reader when the group index changes.
    """

    def __init__(self, db: Db, row_order: RowOrderReader) -> None:
        self.row_order = row_order
        # The SKUs that were left out of the groups read so far.
        self.excess_skus: set[str] = set()
        self._db = db
        self._truncated_groups: dict[str, tuple[list[str], list[str]]] = {}

    def get_members(self, group_keys: set[str]) -> tuple[SkusByGroup, SkusByGroup]:
        """Return all SKUs of each group, and its unlinked ones."""
        new_keys = group_keys - self._truncated_groups.keys()
        skus_by_group = product_groups.get_skus_by_group(self._db, new_keys)
        unlinked_skus_by_group = product_groups.get_skus_by_group(self._db, new_keys, only_unlinked=True)
        for group_key, unlinked_skus in unlinked_skus_by_group.items():
            if len(skus_by_group[group_key]) > MAX_GROUP_ROWS:
                self._truncate_group(group_key, skus_by_group[group_key], unlinked_skus)
        for group_key in group_keys & self._truncated_groups.keys():
            skus_by_group[group_key], unlinked_skus_by_group[group_key] = self._truncated_groups[group_key]
        return skus_by_group, unlinked_skus_by_group

    def _truncate_group(self, group_key: str, skus: list[str], unlinked_skus: list[str]) -> None:
        positions_by_sku = self.row_order.get_positions_by_sku(unlinked_skus)
        unlinked_skus = sorted(unlinked_skus, key=lambda sku: positions_by_sku.get(sku, ()))
        excess_count = len(skus) - MAX_GROUP_ROWS
        self.excess_skus.update(unlinked_skus[-excess_count:])
        remaining_skus = [sku for sku in skus if sku not in self.excess_skus]
        self._truncated_groups[group_key] = remaining_skus, unlinked_skus[:-excess_count]


def validate_shared_size(shared_fields: FieldValues, row_count: int) -> None:
    """Raise `ParseError` if `row_count` copies of `shared_fields` exceed `MAX_SHARED_CHARACTERS`."""
    character_count = sum(
        len(value) if isinstance(value, str) else sum(map(len, value)) for value in shared_fields.values()
    )
    if character_count * row_count > MAX_SHARED_CHARACTERS:
        raise ParseError(
            f"its group's {row_count:,} rows share {format_count(character_count, 'character[s]')} of text, "
            f"which is over {MAX_SHARED_CHARACTERS:,} in all: "
            "check products.group_by, or have the description shortened",
            code="group_text_too_large",
        )

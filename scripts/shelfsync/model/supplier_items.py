"""Supplier items, and their matches with the shop's variants."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct, json

_decode_list = json.Decoder(list[str]).decode


class SupplierItem(NamedTuple):
    """One of the items that compete for a variant."""

    supplier: str
    # The article number. It is "" in a feed without matching, which has one item for each SKU.
    number: str = ""

    def __str__(self) -> str:
        return f"{self.supplier} {self.number}".rstrip()


class MatchMethod(StrEnum):
    """Why an item has its SKU. The first three are the values of `match_by`."""

    SKU = "sku"
    SKU_MAP = "sku_map"
    BARCODE = "barcode"
    SAME_BY = "same_by"
    RENUMBERED = "renumbered"
    # Nothing matched, so the SKU is generated.
    NEW = "new"


class MatchProblem(StrEnum):
    """Why an item is held without a SKU. The values are public, as `code` in `list unmatched`."""

    AMBIGUOUS = "ambiguous"
    UNKNOWN_CONDITION = "unknown_condition"
    SKU_CONFLICT = "sku_conflict"
    MAP_CONFLICT = "map_conflict"
    MAP_UNREADABLE = "map_unreadable"
    VARIANT_WITHOUT_SKU = "variant_without_sku"
    POSSIBLY_RENUMBERED = "possibly_renumbered"
    SECOND_ITEM = "second_item"
    INCOMPLETE = "incomplete"
    MOVING = "moving"


class ItemMatch(Struct, gc=False):
    """A row of `item_matches`. The schema describes the fields. Matching modifies it in place."""

    supplier: str
    number: str
    sku: str | None = None
    method: str | None = None
    problem: str | None = None
    candidates: str | None = None
    barcode: str | None = None
    condition: str = ""
    condition_text: str = ""
    identity: str = ""
    signature: str = ""
    listed_at: str = ""
    gone_at: str | None = ""
    former_numbers: str | None = None
    former_sku: str | None = None
    left_at: str | None = None
    written_number: str | None = None

    @property
    def item(self) -> SupplierItem:
        return SupplierItem(self.supplier, self.number)

    @property
    def article_number(self) -> str:
        """The number as the supplier writes it."""
        return self.written_number or self.number

    @property
    def is_listed(self) -> bool:
        return self.gone_at is None

    def list_candidates(self) -> list[str]:
        return _decode_list(self.candidates or "[]")

    def list_former_numbers(self) -> list[str]:
        return _decode_list(self.former_numbers or "[]")


class ShopVariant(NamedTuple):
    """What matching knows of a variant in the shop."""

    # The SKU under which it is linked, or "" if it has none.
    sku: str
    barcode: str | None
    condition: str | None

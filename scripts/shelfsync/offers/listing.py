"""Listings: the field values of a SKU, combined from the rows of all feeds."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from functools import reduce
from typing import TypeVar

from shelfsync.core.dates import Period
from shelfsync.core.errors import FeedConflictError, ParseError
from shelfsync.feeds.row import FeedRow
from shelfsync.model.product_identity import ProductIdentity, detect_identity_change
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.offers.feed_quantities import get_total_quantity
from shelfsync.offers.row_index import RowIndex
from shelfsync.offers.supplier_selection import SUPPLIER_SPECIFIC_FIELDS, RowsByFeed

FieldValueT = TypeVar("FieldValueT")
# If duplicate rows in one feed differ in one of these fields, using either could sell the wrong item.
_FIELDS_REQUIRING_AGREEMENT = {"title", "price", "compare_at", "list_price", "minimum_price", "tax_rate"}


class ListingBatch(RowIndex):
    """The listings of up to a few thousand SKUs, which share one index of their rows."""

    def list_listings(self) -> list["Listing"]:
        """Return a listing for each SKU of the batch."""
        return [Listing(self, sku) for sku in self._skus]


class Listing:
    """The field values of one SKU. Reading one can raise `ParseError` or `FeedConflictError`.

    A catalogue supplies the values that are blank or missing in the suppliers' rows.
    """

    __slots__ = ("_assumed_item", "_identity", "batch", "sku")

    def __init__(self, batch: ListingBatch, sku: str, assumed_item: SupplierItem | None = None) -> None:
        self.batch = batch
        self.sku = sku
        self._assumed_item = assumed_item
        self._identity: ProductIdentity | None = None

    def get_text(self, field: str) -> str | None:
        """Return the text of `field`: "" if it is blank, and None if no row provides the field."""
        if field in self.batch.unmapped_fields:
            return None
        if row := self.batch.get_single_rows_by_sku(field).get(self.sku):
            text = row.get_text(field)
        elif rows_by_feed := self._get_supplier_rows(field):
            text = self._resolve_text(field, rows_by_feed)
        else:
            text = self.sku if field == "sku" else None
        if not text and (records := self._get_catalog_rows(field)):
            return self._resolve_text(field, records)
        return text

    def get_number(self, field: str) -> Decimal | None:
        """Return the number in `field`, or None if it is blank or no row provides the field."""
        if field in self.batch.unmapped_fields:
            return None
        if row := self.batch.get_single_rows_by_sku(field).get(self.sku):
            number = row.get_number(field)
        else:
            number = self._resolve_value(field, self._get_supplier_rows(field), FeedRow.get_number)
        has_packs = "pack_size" not in self.batch.unmapped_fields
        if has_packs and field == "price":
            self._validate_pack_sizes()
        if number is None and (records := self._get_catalog_rows(field)):
            number = self._resolve_value(field, records, FeedRow.get_number)
            if number and has_packs and field == "list_price":
                # A catalogue describes one piece.
                price_rows = [row for rows in self._get_supplier_rows("price").values() for row in rows]
                return number * max(map(FeedRow.get_pack_size, price_rows), default=1)
            return number
        if number is None and field == "tax_rate":
            for feed_name in filter(self.is_removed_from_feed, self.batch.catalogs_by_field.get(field, ())):
                # The default rate would change the price of an item whose rate is known to differ.
                raise ParseError(
                    f"the record with the item's tax rate has left the catalogue {feed_name}: "
                    "give the supplier's feed a tax_rate",
                    code=f"catalog_record_removed:{feed_name}",
                )
        return number

    def _validate_pack_sizes(self) -> None:
        """Raise `ParseError` if one feed of the offer converts to packs, and another has no `pack_size`."""
        rows_by_feed = {**self._get_supplier_rows("quantity"), **self._get_supplier_rows("price")}
        for feed_name in rows_by_feed:
            if not self.batch.views[feed_name].config.has_field("pack_size") and any(
                row.get_pack_size() > 1 for rows in rows_by_feed.values() for row in rows
            ):
                raise ParseError(
                    f"the item is sold in packs, and feed {feed_name} has no pack_size: map it there too, "
                    "or set it to 1 if that feed counts packs",
                    code=f"pack_size_missing:{feed_name}",
                )

    def get_column_text(self, header: str) -> str | None:
        """Return the first non-blank cell under `header`: "" if all are blank, None if no row has one."""
        blank_result = None
        for row in self._iter_rows():
            cell = row.get_column_text(header)
            if cell:
                return cell
            if cell is not None:
                blank_result = ""
        return blank_result

    def get_column_number(self, header: str) -> Decimal | None:
        """Return the first non-blank cell under `header` as a number, or None if there is none."""
        for row in self._iter_rows():
            if row.get_column_text(header):
                return row.get_column_number(header)
        return None

    def get_decimal_separator(self) -> str | None:
        """Return the `decimal` setting of the feeds that list the SKU, or None unless they have just one."""
        separators = {
            view.config.decimal
            for feed_name, view in self.batch.views.items()
            if view.config.decimal and self.batch.get_rows_by_sku(feed_name).get(self.sku)
        }
        return separators.pop() if len(separators) == 1 else None

    def get_identity(self) -> ProductIdentity:
        """Return the listing's barcode and title."""
        if self._identity is None:
            self._identity = ProductIdentity(self.get_text("barcode"), self.get_text("title"))
        return self._identity

    def get_all_rows_by_feed(self, field: str) -> RowsByFeed:
        """Return the SKU's rows in all suppliers' feeds that provide `field`, whichever is selected."""
        return self.batch.get_feed_rows_by_sku(field).get(self.sku, {})

    def get_rows_by_feed(self, field: str) -> RowsByFeed:
        """Return the rows that determine `field`. A supplier-specific field excludes standby items."""
        return self._get_supplier_rows(field) or self._get_catalog_rows(field)

    def lacks_catalog_title(self) -> bool:
        """Return whether titles come from a catalogue, and the listing has none."""
        return "title" in self.batch.catalogs_by_field and not self.get_identity().title

    def _get_catalog_rows(self, field: str) -> RowsByFeed:
        """Return the SKU's records in the first catalogue that has a value for `field`, or else a blank.

        A record with a blank title does not count as one that provides the title.
        """
        blank_records: RowsByFeed = {}
        for feed_name in self.batch.catalogs_by_field.get(field, ()):
            rows = self.batch.get_rows_by_sku(feed_name).get(self.sku, [])
            texts = [row.get_text(field) for row in rows if not row.error_message]
            if any(texts):
                return {feed_name: rows}
            if "" in texts and field != "title":
                blank_records = {feed_name: rows}
        return blank_records

    def _get_supplier_rows(self, field: str) -> RowsByFeed:
        rows_by_feed = self.batch.get_feed_rows_by_sku(field).get(self.sku, {})
        selector = self.batch.supplier_selector
        if not (rows_by_feed and selector and field in SUPPLIER_SPECIFIC_FIELDS):
            return rows_by_feed
        item = self.get_selected_item()
        item_rows_by_feed = self.get_rows_by_item().get(item) if item else None
        if item_rows_by_feed and item_rows_by_feed.keys() == rows_by_feed.keys():
            # A fast path for the usual case, in which no other feed has the field.
            return item_rows_by_feed
        if item is None:
            # No stock feed lists the SKU, so the first item with a price stands in.
            feed_name, rows = next(iter((self.get_all_rows_by_feed("price") or rows_by_feed).items()))
            item = SupplierItem(selector.config.get_supplier_name(feed_name), rows[0].item)
        return selector.filter_item_rows(rows_by_feed, item)

    def get_source_feed(self, field: str) -> str | None:
        """Return the feed that determines `field`, or None. Raise `FeedConflictError` if several do."""
        rows_by_feed = self.get_rows_by_feed(field)
        if len(rows_by_feed) > 1:
            raise build_feed_conflict_error(field, list(rows_by_feed))
        return next(iter(rows_by_feed), None)

    def list_periods(self) -> list[Period]:
        """Return the periods at whose start and end a row of any supplier gives other values."""
        return [period for row in self._iter_rows() for period in row.list_periods()]

    def is_withdrawn(self) -> bool:
        """Return whether a feed without quantities has an inactive row for the SKU.

        In a feed with quantities, an inactive row has the quantity 0 instead.
        """
        rows_by_feed = self.get_rows_by_feed("active")
        return bool(rows_by_feed) and any(
            not row.is_active()
            for feed_name, rows in rows_by_feed.items()
            if not self.batch.views[feed_name].config.has_field("quantity")
            for row in rows
        )

    def is_removed_from_feed(self, feed_name: str) -> bool:
        """Return whether the feed had the SKU in an earlier load and no longer has it."""
        return self.batch.get_rows_by_sku(feed_name).get(self.sku) == []

    def has_ever_had_field(self, field: str) -> bool:
        """Return whether a feed that provides `field` has the SKU, or had it in an earlier load."""
        return self.sku in self.batch.get_feed_rows_by_sku(field)

    def is_price_missing(self) -> bool:
        """Return whether the SKU has a quantity, and a price only in an earlier load or for another item."""
        if self.get_rows_by_feed("price"):
            return False
        return self.has_ever_had_field("price") and bool(self.get_rows_by_feed("quantity"))

    def get_rows_by_item(self) -> Mapping[SupplierItem, RowsByFeed]:
        """Return the items that `[offers]` selects among, with their rows, or {} without `[offers]`."""
        return self.batch.item_rows_by_sku.get(self.sku, {})

    def get_selected_item(self) -> SupplierItem | None:
        """Return the selected item. If that has no row, return the best one by the feed rows alone."""
        if self._assumed_item:
            return self._assumed_item
        selector = self.batch.supplier_selector
        rows_by_item = self.get_rows_by_item()
        if len(rows_by_item) == 1:
            return next(iter(rows_by_item))
        selected_item = self.batch.selected_items.get(self.sku)
        if selector and rows_by_item and selected_item not in rows_by_item:
            return selector.select_item(rows_by_item, self.list_in_stock_items(), None)
        return selected_item

    def assume_item(self, item: SupplierItem) -> "Listing":
        """Return a copy of the listing in which `item` is selected."""
        listing = Listing(self.batch, self.sku, item)
        listing._identity = self._identity
        return listing

    def select_supplier(self, has_price: Callable[["Listing"], bool]) -> None:
        """Select, for this batch only, the item of a SKU for which `mark-stock` has not stored one.

        Prefer an item whose listing satisfies `has_price`.
        """
        selector = self.batch.supplier_selector
        rows_by_item = self.get_rows_by_item()
        if not selector or len(rows_by_item) < 2:
            return
        if in_stock_items := self.list_in_stock_items():
            self.batch.selected_items[self.sku] = selector.select_item(
                rows_by_item, in_stock_items, None, lambda item: has_price(self.assume_item(item))
            )

    def get_unit_cost(self) -> Decimal | None:
        """Return the unit cost by which `[offers]` ranks the selected item, or None without `[offers]`."""
        selector = self.batch.supplier_selector
        if selector is None:
            return None
        rows_by_feed = {**self.get_rows_by_feed("price"), **self.get_rows_by_feed("cost")}
        return selector.get_unit_cost({**rows_by_feed, **self.get_rows_by_feed("tax_rate")})

    def validate_supplier_identity(self, feed_name: str) -> None:
        """Raise `ParseError` if the SKU has several suppliers and `feed_name` offers a different product."""
        if not self.batch.supplier_selector or len(self.get_rows_by_item()) < 2:
            return
        item = SupplierItem(self.batch.supplier_selector.suppliers_by_feed[feed_name])
        identities = [rows[0].get_identity() for rows in self.get_rows_by_item().get(item, {}).values()]
        if not identities:
            # A matched item, which has a number, was compared when it was matched.
            return
        try:
            listing_identity = self.get_identity()
        except FeedConflictError:
            return
        supplier_identity = reduce(ProductIdentity.merge_newer, reversed(identities))
        if supplier_identity == listing_identity:
            return
        # Without two titles to compare, the barcode alone decides.
        lacks_title = not (listing_identity.title and supplier_identity.title)
        if differences := detect_identity_change(
            listing_identity, supplier_identity, is_suspicious=lacks_title
        ):
            raise ParseError(
                f"feed {feed_name} uses the SKU for another article, as {differences}: "
                f"set feeds.{feed_name}.sku_prefix",
                code=f"sku_collision:{feed_name}",
            )

    def list_in_stock_items(self) -> list[SupplierItem]:
        """Return the items that `[offers]` selects among and that have units for sale."""
        return [
            item
            for item, rows_by_feed in self.get_rows_by_item().items()
            if any(map(self._is_in_stock, rows_by_feed, rows_by_feed.values()))
            and not self.assume_item(item).is_withdrawn()
        ]

    def _is_in_stock(self, feed_name: str, rows: list[FeedRow]) -> bool:
        """Return whether the feed offers the right product, in a quantity above its `buffer`."""
        selector, feed = self.batch.supplier_selector, self.batch.views[feed_name].config
        if not selector or feed_name not in selector.offering_feeds:
            return False
        try:
            self.validate_supplier_identity(feed_name)
            return not feed.has_field("quantity") or get_total_quantity(rows, feed) > feed.buffer
        except ParseError:
            return False

    def _iter_rows(self) -> Iterator[FeedRow]:
        for feed_name in self.batch.views:
            yield from self.batch.get_rows_by_sku(feed_name).get(self.sku, ())

    def _resolve_text(self, field: str, rows_by_feed: RowsByFeed) -> str | None:
        if text := self._resolve_value(field, rows_by_feed, FeedRow.get_text):
            return text
        is_provided = any(row.get_text(field) is not None for rows in rows_by_feed.values() for row in rows)
        return "" if is_provided else None

    def _resolve_value(
        self, field: str, rows_by_feed: RowsByFeed, read_value: Callable[[FeedRow, str], FieldValueT | None]
    ) -> FieldValueT | None:
        """Return the first non-blank value of `field`. Raise `FeedConflictError` if another one conflicts."""
        first_value, first_feed_name, first_item = None, "", ""
        for feed_name, rows in rows_by_feed.items():
            for row in rows:
                value = read_value(row, field)
                if value is None or value in ("", first_value):
                    continue
                if first_value is None:
                    first_value, first_feed_name, first_item = value, feed_name, row.item
                elif feed_name != first_feed_name:
                    if self.batch.supplier_selector and field not in SUPPLIER_SPECIFIC_FIELDS:
                        # Suppliers may describe one product differently. The first feed wins.
                        break
                    if field != "sku":
                        raise build_feed_conflict_error(field, [first_feed_name, feed_name])
                elif field in _FIELDS_REQUIRING_AGREEMENT and row.item == first_item:
                    raise FeedConflictError(
                        f"the SKU's rows in feed {feed_name} differ in the {field}: "
                        f"{first_value} and {value}",
                        code=f"rows_differ:{feed_name}:{field}",
                    )
        return first_value


def build_feed_conflict_error(field: str, feed_names: list[str]) -> FeedConflictError:
    """Return the error for a SKU whose `field` is provided by each of `feed_names`."""
    return FeedConflictError(
        f"the feeds {' and '.join(feed_names)} both provide the SKU's {field}: "
        "map it in only one feed, set sku_prefix on one feed, or configure [offers]"
    )

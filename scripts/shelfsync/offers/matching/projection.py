"""Copies the rows of matched items to `feed_rows`, where the marks read them by SKU."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.db.sql import encode_json_list
from shelfsync.feeds.row_cells import FORMER_ITEMS_KEY, ITEM_KEY
from shelfsync.model.supplier_items import ItemMatch, SupplierItem
from shelfsync.offers.matching import rules
from shelfsync.offers.matching.items import SupplierFeeds
from shelfsync.store import item_matches, matched_rows
from shelfsync.store.context import RunContext
from shelfsync.store.feed_rows import Cells

# An item can return under another number for this long after it has left.
RENUMBERING_WINDOW_DAYS = 30


class RowProjector:
    """Writes the rows of one transaction. Each feed whose rows change gets one new load."""

    def __init__(
        self, run: RunContext, suppliers: Mapping[str, SupplierFeeds], loading_feed: str | None, now: str
    ) -> None:
        """Create the projector. The current load of `loading_feed` is part of the transaction."""
        self._db = run.db
        self._configured_names = run.config.list_item_suppliers()
        self._suppliers = [supplier for supplier in suppliers.values() if supplier.settings.is_matched]
        self._now = now
        self.new_load_ids = {
            name: feed.load_id
            for supplier in self._suppliers
            for name, feed in supplier.feeds.items()
            if name == loading_feed
        }

    def project_skus(self, skus: Sequence[str], returned_items: Collection[SupplierItem]) -> None:
        """Bring the rows of `skus` up to date. `returned_items` are listed again after an absence."""
        matches_by_supplier: dict[str, dict[str, list[ItemMatch]]] = defaultdict(lambda: defaultdict(list))
        for match in item_matches.list_matches_by_sku(self._db, skus):
            matches_by_supplier[match.supplier][match.sku or ""].append(match)
        # A removed supplier may continue under another name, and its items under other numbers.
        orphans_by_sku: dict[str, list[ItemMatch]] = defaultdict(list)
        for name in matches_by_supplier.keys() - self._configured_names:
            for sku, matches in matches_by_supplier[name].items():
                orphans_by_sku[sku] += [
                    replace(match, gone_at=match.gone_at or self._now) for match in matches
                ]
        for supplier in self._suppliers:
            matches_by_sku = matches_by_supplier[supplier.name]
            self._assign_former_numbers(matches_by_sku, orphans_by_sku, returned_items)
            for feed_name in supplier.feeds:
                self._project_feed(supplier, feed_name, skus, matches_by_sku)

    def _assign_former_numbers(
        self,
        matches_by_sku: Mapping[str, list[ItemMatch]],
        orphans_by_sku: Mapping[str, list[ItemMatch]],
        returned_items: Collection[SupplierItem],
    ) -> None:
        cutoff = clock.subtract_days(self._now, days=RENUMBERING_WINDOW_DAYS)
        changed_matches: list[ItemMatch] = []
        for sku, matches in matches_by_sku.items():
            added_matches = {
                match.number: match
                for match in matches
                if match.is_listed and (match.former_numbers is None or match.item in returned_items)
            }
            if added_matches:
                numbers = {match.number for match in matches}
                orphans = [match for match in orphans_by_sku.get(sku, ()) if match.number not in numbers]
                for number, former_numbers in rules.find_former_numbers(
                    [*matches, *orphans], added_matches, cutoff
                ).items():
                    added_matches[number].former_numbers = encode_json_list(former_numbers)
                changed_matches += added_matches.values()
        item_matches.save_former_numbers(self._db, changed_matches)

    def _project_feed(
        self,
        supplier: SupplierFeeds,
        feed_name: str,
        skus: Sequence[str],
        matches_by_sku: Mapping[str, list[ItemMatch]],
    ) -> None:
        db = self._db
        numbers = [match.number for matches in matches_by_sku.values() for match in matches]
        rows_by_number = matched_rows.get_rows_by_key(db, supplier.feeds[feed_name].store, numbers)
        rows_by_sku = {sku: _build_rows(matches_by_sku.get(sku, ()), rows_by_number) for sku in skus}
        if differing_rows := matched_rows.find_differing_rows(db, feed_name, rows_by_sku):
            if feed_name not in self.new_load_ids:
                self.new_load_ids[feed_name] = matched_rows.allocate_load_id(db, feed_name)
            matched_rows.save_feed_rows(
                db, feed_name, differing_rows, self.new_load_ids[feed_name], self._now
            )


def _build_rows(matches: Sequence[ItemMatch], rows_by_number: Mapping[str, list[Cells]]) -> list[Cells]:
    """Return one feed's rows of the listed items in `matches` or, if there is none, of the last one."""
    listed_numbers = {match.number for match in matches if match.is_listed}
    if listed_numbers:
        matches = [match for match in matches if match.is_listed]
    else:
        matches = [match for match in matches if match.number in rows_by_number]
        matches = sorted(matches, key=lambda match: match.gone_at or "")[-1:]
    rows = []
    for match in matches:
        added_cells = {ITEM_KEY: match.number}
        if former_numbers := [
            number for number in match.list_former_numbers() if number not in listed_numbers
        ]:
            added_cells[FORMER_ITEMS_KEY] = encode_json_list(former_numbers)
        rows += [cells | added_cells for cells in rows_by_number.get(match.number, ())]
    return rows

"""Finds the supplier items that have no variant and will get none, for `list unmatched` and `status`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfsync.config.settings import Config
from shelfsync.core.batching import iter_batches
from shelfsync.core.parsing.barcodes import get_barcode_key
from shelfsync.db.sql import Db
from shelfsync.model.supplier_items import ItemMatch, MatchProblem
from shelfsync.offers.conditions import get_lookup_key
from shelfsync.offers.view import open_feed_views
from shelfsync.store import item_matches, matched_rows
from shelfsync.store.feed_states import get_row_store

ITEMS_PER_BATCH = 2000
MAX_CANDIDATES = 5
NO_MATCH_CODE = "no_match"

_MAP_HINT = "name its SKU in the sku_map"
_MESSAGES_BY_PROBLEM: dict[str | None, str] = {
    None: "no variant matches, and its feeds create no products",
    MatchProblem.AMBIGUOUS: f"several variants match: {_MAP_HINT}",
    MatchProblem.UNKNOWN_CONDITION: (
        f"a variant has its barcode, but does not show the other fields of offers.same_by: {_MAP_HINT}"
    ),
    MatchProblem.SKU_CONFLICT: f"its number is a SKU that may stand for another article: {_MAP_HINT}",
    MatchProblem.MAP_CONFLICT: "the sku_map has several SKUs for it: remove all but one",
    MatchProblem.MAP_UNREADABLE: "the sku_map cannot be read",
    MatchProblem.VARIANT_WITHOUT_SKU: "the variant with its barcode has no SKU: give it one in the admin",
    MatchProblem.POSSIBLY_RENUMBERED: f"it resembles an item that left as it came: {_MAP_HINT}",
    MatchProblem.SECOND_ITEM: "another item of its supplier matches the same variant: configure [offers]",
    MatchProblem.INCOMPLETE: "no readable row has its barcode and the other values that it is matched by",
    MatchProblem.MOVING: "it changes its variant once the old one is off sale",
}


class UnmatchedItem(NamedTuple):
    """A row of `list unmatched`. With its blank `sku` filled in, the list is a `sku_map`."""

    sku: str
    title: str
    supplier: str
    supplier_sku: str
    barcode: str
    code: str
    reason: str
    candidates: str


def describe_problem(match: ItemMatch) -> str:
    """Return why `match` has no variant."""
    return _MESSAGES_BY_PROBLEM[match.problem]


def can_create_products(config: Config, supplier: str) -> bool:
    """Return whether the import creates a product for an item of `supplier` that matches no variant."""
    has_content = bool(config.get_feeds_with_field("price") and config.get_feeds_with_titles())
    return has_content and all(feed.create for feed in config.get_item_feeds(supplier).values())


def list_unmatched_matches(db: Db, config: Config) -> list[ItemMatch]:
    """Return the listed items that are held, or are not in the shop and are not to be created."""
    matches = []
    for supplier in config.list_item_suppliers():
        feeds = config.get_item_feeds(supplier)
        if config.get_match_settings(supplier).is_matched:
            is_creating = can_create_products(config, supplier)
            matches += item_matches.list_unmatched_items(db, supplier, only_held=is_creating)
        elif not all(feed.create for feed in feeds.values()):
            matches += [ItemMatch(supplier, sku) for sku in matched_rows.list_skus_without_variant(db, feeds)]
    return matches


def iter_unmatched_items(db: Db, config: Config, limit: int | None) -> Iterator[UnmatchedItem]:
    """Yield up to `limit` rows of `list unmatched`."""
    matches = list_unmatched_matches(db, config)[: limit or None]
    index = _CandidateIndex(db) if matches else None
    for batch in iter_batches(matches, ITEMS_PER_BATCH):
        assert index
        texts = _read_texts(db, config, batch)
        for match in batch:
            title = texts.get((match.item, "title"), "")
            barcode = match.barcode or texts.get((match.item, "barcode"), "")
            number = match.article_number
            candidates = match.list_candidates() or index.list_candidates(number, barcode, title)
            yield UnmatchedItem(
                "",
                title,
                match.supplier,
                number,
                barcode,
                match.problem or NO_MATCH_CODE,
                describe_problem(match),
                ", ".join(candidates[:MAX_CANDIDATES]),
            )


def _read_texts(db: Db, config: Config, matches: Sequence[ItemMatch]) -> dict[tuple[object, str], str]:
    """Return the first non-blank title and barcode of `matches`, by item and field."""
    texts: dict[tuple[object, str], str] = {}
    for feed_name, view in open_feed_views(db, config).items():
        supplier = config.get_supplier_name(feed_name)
        items = {match.number: match.item for match in matches if match.supplier == supplier}
        for number, rows in matched_rows.get_rows_by_key(db, get_row_store(config, feed_name), items).items():
            for field in ("title", "barcode"):
                if text := view.build_row(rows[0]).get_text(field):
                    texts.setdefault((items[number], field), text)
    return texts


class _CandidateIndex:
    """Finds the shop's SKUs that resemble an item. A person decides whether one is the same."""

    def __init__(self, db: Db) -> None:
        self._skus_by_key: dict[tuple[str, str], list[str]] = defaultdict(list)
        for sku, barcode, title in item_matches.iter_linked_identities(db):
            for key in _list_keys(sku, barcode or "", title or ""):
                self._skus_by_key[key].append(sku)

    def list_candidates(self, number: str, barcode: str, title: str) -> list[str]:
        """Return the SKUs with the same barcode, then with a similar SKU, and then with the same title."""
        keys = _list_keys(number, barcode, title)
        return list(
            dict.fromkeys(sku for key in keys for sku in self._skus_by_key.get(key, ())[:MAX_CANDIDATES])
        )


def _list_keys(sku: str, barcode: str, title: str) -> list[tuple[str, str]]:
    # Punctuation and the leading zeros of each number are ignored.
    sku_key = re.sub(r"(?<!\d)0+|[\W_]", "", sku.casefold())
    keys = [("barcode", get_barcode_key(barcode)), ("sku", sku_key), ("title", get_lookup_key(title))]
    return [key for key in keys if key[1]]

"""Finds the number under which a supplier knows the item that an order line took."""

from collections.abc import Mapping

from shelfsync.config.settings import Config
from shelfsync.db.sql import Db
from shelfsync.model.inventory import OrderLine
from shelfsync.model.supplier_items import ItemMatch
from shelfsync.offers.view import FeedView
from shelfsync.store import item_matches


def find_article_number(db: Db, config: Config, views: Mapping[str, FeedView], line: OrderLine) -> str | None:
    """Return the article number of `line` at the supplier of `line.feed`, or None if that is unknown."""
    supplier = config.get_supplier_name(line.feed)
    if line.item:
        return get_article_number(db, supplier, line.item)
    if line.feed in config.matched_feeds:
        matches = [
            match for match in item_matches.list_matches_by_sku(db, [line.sku]) if match.supplier == supplier
        ]
        # The line names no item without `[offers]`, or from before matching was set up.
        for candidates in (
            [match for match in matches if match.number == line.sku and match.is_listed],
            [match for match in matches if _was_listed_at(match, line.created_at)],
            [match for match in matches if match.is_listed],
            matches,
        ):
            if len(candidates) == 1:
                return candidates[0].article_number
        return None
    view = views.get(line.feed)
    return view.get_supplier_sku(line.sku) if view else None


def get_article_number(db: Db, supplier: str, number: str) -> str:
    """Return the key `number` of a matched item as its supplier writes it."""
    matches = item_matches.list_matches_by_number(db, [number])
    return next((match.article_number for match in matches if match.supplier == supplier), number)


def _was_listed_at(match: ItemMatch, timestamp: str) -> bool:
    return match.listed_at <= timestamp and (match.gone_at is None or timestamp < match.gone_at)

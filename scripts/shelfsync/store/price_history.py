"""The table `replaced_prices`, which a trigger on `variants` fills, and the periods that it lacks."""

from collections import defaultdict
from collections.abc import Collection

from shelfsync.core import clock
from shelfsync.core.dates import Period
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.prices import ReplacedPrice
from shelfsync.store import meta

_GAPS_KEY = "price_history_gaps"


def get_replaced_prices_by_sku(db: Db, skus: Collection[str], since: str) -> dict[str, list[ReplacedPrice]]:
    """Return the prices that each of `skus` had at any time after `since`, other than its current one."""
    query = f"SELECT sku, price, until FROM replaced_prices WHERE sku {IN_LIST} AND until > ?"
    prices_by_sku = defaultdict(list)
    for sku, price, until in sql.fetch_rows(db, query, encode_json_list(skus), since):
        prices_by_sku[sku].append(ReplacedPrice(price, until))
    return prices_by_sku


def record_creation(db: Db, sku: str) -> None:
    """Record that `sku` has had no price until now."""
    db.execute("INSERT INTO replaced_prices VALUES (?, 0, current_timestamp)", (sku,))


def record_gap(db: Db, start: str) -> None:
    """Record that the writes from `start` until now are lost. A blank `start` means all."""
    meta.append_value(db, _GAPS_KEY, [start, clock.get_now()])


def list_gaps(db: Db, since: str, until: str) -> list[Period]:
    """Return the unrecorded periods that end after `since`. The time up to a future `until` is one."""
    gaps = [Period(*gap) for gap in meta.get_value(db, _GAPS_KEY) or ()]
    if until > (now := clock.get_now()):
        gaps.append(Period(now, until))
    return [gap for gap in gaps if gap.end > since]

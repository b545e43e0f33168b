"""Summarizes a hold in a few lines: the number, direction and size of its changes, and the largest ones.

The product field table is slow to import, so only the functions for product changes import it.
"""

import heapq
import math
import random
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import median
from typing import Any

from shelfsync.commands.reports.change_formatting import ChangeFormatter
from shelfsync.commands.reports.sku_titles import get_titles_by_sku
from shelfsync.core.plurals import format_count
from shelfsync.db.sql import Db
from shelfsync.model.changes import Blocker, ChangeStatus, Hold, PendingChange, Reason
from shelfsync.model.collections import FIRST_CLASSIFICATION
from shelfsync.model.product_content import EMPTY_CONTENT
from shelfsync.store import held_changes, holds, product_contents, queue, variants
from shelfsync.store.context import RunContext
from shelfsync.store.held_changes import HeldValueColumns
from shelfsync.store.resource_types import PRICE, PRODUCT, RESOURCE_TYPES, STOCK
from shelfsync.store.run_log import sanitize_line

MAX_DISPLAYED_ROWS = 12
DISPLAYED_SAMPLE_SIZE = 40
MAX_COMPARED_CONTENTS = 2000
MAX_TITLE_LENGTH = 60


def format_hold_lines(
    run: RunContext, hold: Hold, change_count: int, changes: Sequence[PendingChange[Any]] | None = None
) -> Iterator[str]:
    """Yield a heading, statistics and example lines for `changes`, or for all `change_count` of `hold`."""
    db = run.db
    columns = _get_change_columns(db, hold, changes or ())
    row_count = len(columns.skus)
    yield sanitize_line(
        f"Hold {hold.id} ({max(change_count, row_count):,} {hold.resource_type}): {hold.message}"
    )
    statistics = _format_statistics(db, hold, columns) if row_count > 1 else ""
    if statistics:
        yield f"  {statistics}"

    example_keys = [
        (columns.skus[index], columns.locations[index]) for index in _select_examples(hold, columns)
    ]
    if not changes:
        changes = queue.list_changes(db, RESOURCE_TYPES[hold.resource_type], [sku for sku, _ in example_keys])
    changes_by_key = {change.level_key: change for change in changes if change.hold_id == hold.id}
    yield from _format_examples(run, hold, [changes_by_key[key] for key in example_keys])
    if row_count > len(example_keys):
        yield f"  and {row_count - len(example_keys):,} more: shelfsync list held --hold {hold.id}"


def format_price_statistics(old_prices: Sequence[int], new_prices: Sequence[int]) -> str:
    """Return how many prices rise and fall, and by what percentage. An old price of 0 means none."""
    pairs = zip(old_prices, new_prices, strict=True)
    percentages = sorted([(new - old) * 100 / old for old, new in pairs if old])
    parts = _format_deltas(percentages, "{:+.1f}%", "stay[s|], with another compare-at or cost")
    if unpriced_count := len(old_prices) - len(percentages):
        parts.append(format_count(unpriced_count, "[has|have] no price yet"))
    return "; ".join(parts)


def format_stock_statistics(old_quantities: Sequence[int], new_quantities: Sequence[int]) -> str:
    """Return how many quantities go to 0, and how many others rise and fall, and by how much."""
    deltas = sorted([new - old for old, new in zip(old_quantities, new_quantities, strict=True) if new])
    zeroed_quantities = [
        old for old, new in zip(old_quantities, new_quantities, strict=True) if old and not new
    ]
    parts = []
    if zeroed_quantities:
        units = format_count(sum(zeroed_quantities), "cop[y|ies]")
        parts.append(format_count(len(zeroed_quantities), f"go[es|] off sale, with {units}"))
    if already_zero_count := len(old_quantities) - len(deltas) - len(zeroed_quantities):
        parts.append(format_count(already_zero_count, "[is|are] already off sale"))
    return "; ".join(parts + _format_deltas(deltas, "{:+,.15g}", "stay[s|]"))


def _get_change_columns(db: Db, hold: Hold, changes: Sequence[PendingChange[Any]]) -> HeldValueColumns:
    """Return the old and new numbers of `changes` or, if there are none, of all changes of `hold`."""
    keys = {change.level_key for change in changes}
    columns = held_changes.get_held_value_columns(db, hold, [sku for sku, _ in keys])
    if not keys:
        return columns
    # The query selects by SKU alone, so it may include other locations.
    rows = [row for row in zip(*columns, strict=True) if row[:2] in keys]
    return HeldValueColumns(*zip(*rows, strict=True))


def _select_examples(hold: Hold, columns: HeldValueColumns) -> list[int]:
    """Return the indexes of the largest changes or, for the classifier's first run, of a random sample."""
    indexes = range(len(columns.skus))
    if hold.kind == FIRST_CLASSIFICATION:
        return sorted(random.Random(0).sample(indexes, min(len(indexes), DISPLAYED_SAMPLE_SIZE)))
    pairs = zip(columns.old, columns.new, strict=True)
    if hold.resource_type == PRICE.name:
        # The factor by which the price changes, in either direction.
        magnitudes = [new / (old or 1) if new > old else old / (new or 1) for old, new in pairs]
    else:
        magnitudes = [abs(new - old) for old, new in pairs]
    return heapq.nlargest(MAX_DISPLAYED_ROWS, indexes, magnitudes.__getitem__)


def _format_examples(run: RunContext, hold: Hold, changes: list[PendingChange[Any]]) -> Iterator[str]:
    resource_type = RESOURCE_TYPES[hold.resource_type]
    titles_by_sku = get_titles_by_sku(run, [change.sku for change in changes])
    for change, diff in ChangeFormatter(run.db).format_pending_changes(resource_type, changes):
        title = titles_by_sku[change.sku][:MAX_TITLE_LENGTH]
        line = f"  {change.sku}  {resource_type.name} {diff}  {title}".rstrip()
        is_message_redundant = (
            change.message in (None, hold.message)
            or change.reason == Reason.PRICE_JUMP
            or change.blocked_by == Blocker.PRICE_SCHEDULE
        )
        if not is_message_redundant:
            line += f"  ({change.message})"
        if change.is_in_bulk_hold and change.base_status == ChangeStatus.HELD:
            line += f"  (also under hold {holds.get_reason_hold_id(run.db, resource_type, change.reason)})"
        yield sanitize_line(line)


def _format_statistics(db: Db, hold: Hold, columns: HeldValueColumns) -> str:
    """Return the statistics for the hold's resource type, or "" if it has none."""
    if hold.resource_type == PRICE.name:
        return format_price_statistics(columns.old, columns.new)
    if hold.resource_type == STOCK.name:
        return format_stock_statistics(columns.old, columns.new)
    if hold.resource_type == PRODUCT.name:
        return _format_field_statistics(db, columns.skus)
    return ""


def _format_deltas(sorted_deltas: Sequence[float], delta_format: str, unchanged_template: str) -> list[str]:
    """Return the count, median and maximum of the increases and of the decreases, and the count of zeros."""
    increases = sorted_deltas[bisect_right(sorted_deltas, 0) :]
    decreases = sorted_deltas[: bisect_left(sorted_deltas, 0)][::-1]
    parts = []
    for direction, deltas in (("up", increases), ("down", decreases)):
        if deltas:
            median_text, largest_text = delta_format.format(median(deltas)), delta_format.format(deltas[-1])
            parts.append(f"{len(deltas):,} {direction}, median {median_text}, largest {largest_text}")
    if unchanged_count := len(sorted_deltas) - len(increases) - len(decreases):
        parts.append(format_count(unchanged_count, unchanged_template))
    return parts


def _format_field_statistics(db: Db, skus: Sequence[str]) -> str:
    """Return how many of `skus` change in each product field. For speed, a large hold is sampled evenly."""
    from shelfsync.resources.products.content_format import list_changed_names

    sample_skus = skus[:: math.ceil(len(skus) / MAX_COMPARED_CONTENTS)]
    variants_by_sku = variants.get_variants_by_sku(db, sample_skus)
    old_hashes_by_sku = {sku: variant.content_hash for sku, variant in variants_by_sku.items()}
    hash_pairs = [
        (old_hashes_by_sku.get(change.sku), change.value.product)
        for change in queue.list_changes(db, PRODUCT, sample_skus)
    ]
    contents_by_hash = product_contents.get_contents_by_hash(db, list(chain.from_iterable(hash_pairs)))
    counts_by_field: Counter[str] = Counter()
    for old_hash, new_hash in hash_pairs:
        old_content = contents_by_hash.get(old_hash, EMPTY_CONTENT)
        counts_by_field.update(list_changed_names(old_content, contents_by_hash.get(new_hash, EMPTY_CONTENT)))
    if not counts_by_field:
        return ""
    text = "changes " + ", ".join(f"{field} in {count:,}" for field, count in counts_by_field.most_common())
    if len(sample_skus) < len(skus):
        text += f" of a sample of {len(sample_skus):,}"
    return text

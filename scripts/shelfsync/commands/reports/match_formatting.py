"""Finds items by a supplier's article number, and formats their matches for `explain`."""

from collections.abc import Iterator

from shelfsync.commands.reports.unmatched_items import describe_problem
from shelfsync.config.settings import Config
from shelfsync.core.parsing.barcodes import get_barcode_key
from shelfsync.model.supplier_items import ItemMatch, MatchMethod
from shelfsync.store import item_matches, variants
from shelfsync.store.context import ReadContext


def search_matches(context: ReadContext, query: str) -> list[ItemMatch]:
    """Return the items with the article number `query`, and the held ones with that barcode."""
    config = context.config
    numbers = {query, query.upper(), query.lower()}
    matches = item_matches.list_matches_by_number(context.db, numbers)
    matches += [
        match
        for match in item_matches.list_matches_by_written_number(context.db, numbers)
        if match not in matches
    ]
    if barcode := get_barcode_key(query):
        similar = item_matches.list_matches_by_key(context.db, [barcode], [])
        matches += [match for match in similar if match.problem and match not in matches]
    return [match for match in matches if _is_matched(config, match) and (match.sku or match.is_listed)]


def format_held_match(match: ItemMatch) -> str:
    """Return why the item has no SKU, and its candidates."""
    candidates = ", ".join(match.list_candidates())
    suffix = f" (candidates: {candidates})" if candidates else ""
    return f"{match.supplier} {match.article_number}: unmatched, as {describe_problem(match)}{suffix}"


def format_matches(context: ReadContext, sku: str) -> Iterator[str]:
    """Yield a line for each item that is matched to `sku`."""
    config = context.config
    is_linked = bool(variants.get_linked_variants_by_sku(context.db, [sku]))
    matches = item_matches.list_matches_by_sku(context.db, [sku])
    for match in sorted(matches, key=lambda match: not match.is_listed):
        if not _is_matched(config, match):
            continue
        text = f"matched to {sku} by {match.method}"
        if match.method == MatchMethod.NEW:
            text = f"new to the shop; {sku} {'was' if is_linked else 'is not yet'} created"
        elif match.method == MatchMethod.RENUMBERED:
            text = f"matched to {sku} as a renumbered item"
        elif match.method == MatchMethod.SAME_BY:
            text = f"matched to {sku} by same_by ({', '.join(config.list_same_by_fields())})"
        if former_numbers := match.list_former_numbers():
            text += f"; may have been {', '.join(former_numbers)}"
        if match.gone_at:
            text += f"; not listed since {match.gone_at[:16]} UTC"
        yield f"{match.supplier} {match.article_number}: {text}"


def _is_matched(config: Config, match: ItemMatch) -> bool:
    return not config.matched_feeds.keys().isdisjoint(config.list_supplier_feeds(match.supplier))

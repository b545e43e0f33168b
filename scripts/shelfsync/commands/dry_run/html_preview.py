"""Writes a dry run's HTML preview: the products that it would change, as a customer would see them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, islice, zip_longest
from pathlib import Path

from shelfsync.commands.dry_run.card_model import PreviewChange
from shelfsync.commands.dry_run.outcomes import iter_sent_writes, iter_unsent_changes
from shelfsync.commands.dry_run.product_cards import ProductCardBuilder
from shelfsync.commands.dry_run.text_report import build_dry_run_summary
from shelfsync.commands.reports.change_formatting import ChangeFormatter
from shelfsync.commands.reports.html_templates import create_template_environment
from shelfsync.core import clock
from shelfsync.db.sql import Db
from shelfsync.store import dry_run_state
from shelfsync.store.context import ReadContext
from shelfsync.store.resource_types import RESOURCE_TYPES

MAX_CARDS = 240

# A resource type's name, and "sent" or an `UnsentStatus`.
Outcome = tuple[str, str]


def write_preview(context: ReadContext, output_path: Path) -> None:
    """Write the preview of the dry run whose state is in `context` to `output_path`."""
    outcomes_by_sku = _get_outcomes_by_sku(context.db)
    skus_by_product: dict[object, list[str]] = defaultdict(list)
    for sku, product_key in dry_run_state.list_target_product_keys(context.db, outcomes_by_sku):
        skus_by_product[product_key].append(sku)
    outcomes_by_product = {
        product_key: frozenset(outcome for sku in skus for outcome in outcomes_by_sku[sku])
        for product_key, skus in skus_by_product.items()
    }
    sample = [(key, skus_by_product[key]) for key in sample_products(outcomes_by_product, MAX_CARDS)]
    changes_by_sku = defaultdict(list)
    for change in _iter_preview_changes(context.db, {sku for _, skus in sample for sku in skus}):
        changes_by_sku[change.sku].append(change)
    cards = ProductCardBuilder(context, changes_by_sku).build_cards(sample)
    template = create_template_environment(__file__).get_template("html_preview.html")
    html = template.render(
        now=clock.get_now()[:16],
        summary=build_dry_run_summary(context.db),
        cards=cards,
        product_count=len(skus_by_product),
    )
    output_path.write_text(html, "utf-8")


def sample_products(outcomes_by_product: Mapping[object, frozenset[Outcome]], limit: int) -> list[object]:
    """Return up to `limit` product keys, those with the rarest set of outcomes first.

    Products are taken round-robin from each set of outcomes, so that a large import hides no held price.
    """
    keys_by_outcomes: dict[frozenset[Outcome], list[object]] = defaultdict(list)
    for product_key, outcomes in outcomes_by_product.items():
        if len(keys_by_outcomes[outcomes]) < limit:
            keys_by_outcomes[outcomes].append(product_key)
    interleaved_keys = chain.from_iterable(zip_longest(*keys_by_outcomes.values()))
    sampled_keys = set(islice((key for key in interleaved_keys if key is not None), limit))
    product_counts = Counter(outcomes_by_product.values())
    rarest_first = sorted(keys_by_outcomes, key=product_counts.__getitem__)
    return [key for outcomes in rarest_first for key in keys_by_outcomes[outcomes] if key in sampled_keys]


def _get_outcomes_by_sku(db: Db) -> dict[str, set[Outcome]]:
    outcomes_by_sku: dict[str, set[Outcome]] = defaultdict(set)
    for resource_type in RESOURCE_TYPES.values():
        for writes in iter_sent_writes(db, resource_type):
            outcomes_by_sku[writes[0].sku].add((resource_type.name, "sent"))
        for unsent in iter_unsent_changes(db, resource_type):
            outcomes_by_sku[unsent.change.sku].add((resource_type.name, unsent.status))
    return outcomes_by_sku


def _iter_preview_changes(db: Db, skus: set[str]) -> Iterator[PreviewChange]:
    """Yield the simulated writes and the unsent changes of `skus`."""
    formatter = ChangeFormatter(db)
    for resource_type in RESOURCE_TYPES.values():
        for write in chain.from_iterable(dry_run_state.iter_dry_run_write_groups(db, resource_type, skus)):
            yield PreviewChange(write.sku, resource_type, write.location_id, write.old_value, write.new_value)
        for unsent in iter_unsent_changes(db, resource_type):
            change = unsent.change
            if change.sku not in skus:
                continue
            old_value = formatter.get_last_known_value(resource_type, change.sku, change.location_id)
            if old_value is None and change.desired_value is not None:
                old_value = type(change.desired_value)()
            yield PreviewChange(
                change.sku,
                resource_type,
                change.location_id,
                old_value,
                change.desired_value,
                unsent.status,
                unsent.message,
            )

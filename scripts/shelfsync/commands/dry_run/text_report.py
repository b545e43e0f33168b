"""Formats the report that ends a dry run: one line for each change, then a summary."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from shelfsync.commands.dry_run.outcomes import (
    UnsentChange,
    UnsentStatus,
    iter_sent_writes,
    iter_unsent_changes,
)
from shelfsync.commands.reports.change_formatting import ChangeFormatter
from shelfsync.commands.reports.reason_groups import MAX_EXAMPLE_SKUS, ReasonItem, group_by_reason
from shelfsync.core import clock
from shelfsync.core.plurals import format_count
from shelfsync.db.sql import Db
from shelfsync.model.changes import Blocker, Priority
from shelfsync.shopify.ids import DRY_RUN_ID_PREFIX
from shelfsync.store import dry_run_state, meta
from shelfsync.store.context import ReadContext
from shelfsync.store.resource_types import PRODUCT, RESOURCE_TYPES, ResourceType
from shelfsync.store.run_log import sanitize_line

MAX_DISPLAYED_REASONS = 8


class SummarySection(NamedTuple):
    """The summary of one resource type."""

    heading: str
    details: list[str]


def format_dry_run_report(context: ReadContext, *, include_all_resource_types: bool = True) -> Iterator[str]:
    """Yield the lines of the report.

    Without `include_all_resource_types`, the summary covers only the resource types that the dry run
    applied, or of which the report lists a change.
    """
    db = context.db
    formatter = ChangeFormatter(db)
    applied_type_names = dry_run_state.list_dry_run_resource_type_names(db)
    sent_counts = dict.fromkeys(RESOURCE_TYPES if include_all_resource_types else applied_type_names, 0)
    for name, resource_type in RESOURCE_TYPES.items():
        for writes in iter_sent_writes(db, resource_type):
            sent_counts[name] = sent_counts.get(name, 0) + 1
            yield sanitize_line(f"{writes[0].sku}  {name} {formatter.format_writes(writes)}")
        for line in _format_unsent_changes(
            db, formatter, resource_type, is_applied=name in applied_type_names
        ):
            sent_counts.setdefault(name, 0)
            yield line
    for section in _build_summary_sections(db, sent_counts):
        yield f"Dry run: {section.heading}"
        for detail in section.details:
            yield f"  {detail}"


def build_dry_run_summary(db: Db) -> list[SummarySection]:
    """Return the report's summary alone, for all resource types."""
    sent_counts = {
        name: sum(1 for _ in iter_sent_writes(db, resource_type))
        for name, resource_type in RESOURCE_TYPES.items()
    }
    return _build_summary_sections(db, sent_counts)


def _format_unsent_changes(
    db: Db, formatter: ChangeFormatter, resource_type: ResourceType[Any], *, is_applied: bool
) -> Iterator[str]:
    """Yield a line for each held or waiting change. `is_applied` is whether the dry run applied this type."""

    def is_listed(unsent: UnsentChange) -> bool:
        change = unsent.change
        if not change.desired_value or unsent.status == UnsentStatus.QUARANTINED:
            return False
        if change.blocked_by == Blocker.PRICE_SCHEDULE and not change.is_in_bulk_hold:
            return False
        # Of another pipeline's changes, list only those that cannot wait for that pipeline.
        return is_applied or (change.priority == Priority.HIGH and resource_type is not PRODUCT)

    # A hold that predates the dry run is only sampled: this run did not cause it, and `approve` lists it.
    started_at = meta.get_value(db, meta.COPIED_AT_KEY) or ""
    unsent_by_key = {
        unsent.change.key: unsent
        for unsent in iter_unsent_changes(db, resource_type, sample_cutoff=started_at)
        if is_listed(unsent)
    }
    changes = (unsent.change for unsent in unsent_by_key.values())
    for change, diff in formatter.format_pending_changes(resource_type, changes):
        unsent = unsent_by_key[change.key]
        reason = change.anomaly_type or change.message or unsent.message
        yield sanitize_line(f"{change.sku}  {resource_type.name} {diff} ({unsent.status}: {reason})")


def _build_summary_sections(db: Db, sent_counts: dict[str, int]) -> list[SummarySection]:
    """Return a section for each resource type in `sent_counts` that was applied or has changes."""
    applied_type_names = dry_run_state.list_dry_run_resource_type_names(db)
    sections = []
    for name, resource_type in RESOURCE_TYPES.items():
        if name not in sent_counts:
            continue
        details = list(_format_creation_counts(db)) if resource_type is PRODUCT else []
        details += _format_unsent_counts(db, resource_type)
        if name in applied_type_names or sent_counts[name] or details:
            heading = format_count(sent_counts[name], f"{name} change[s] would be sent.")
            sections.append(SummarySection(heading, details))
    sections += [
        SummarySection(heading, []) for heading in meta.get_value(db, meta.DRY_RUN_SUMMARIES_KEY) or ()
    ]
    return sections or [SummarySection("nothing would be sent.", [])]


def _format_creation_counts(db: Db) -> Iterator[str]:
    """Yield the numbers of new products, and of variants that are added to existing products."""
    product_count, variant_count, added_variant_count = dry_run_state.count_created_since_id(
        db, DRY_RUN_ID_PREFIX
    )
    if product_count:
        line = format_count(product_count, "new product[s]")
        if variant_count > product_count:
            line += f", with {format_count(variant_count, 'variant[s]')}"
        yield line
    if added_variant_count:
        yield format_count(
            added_variant_count, "new [variant of a product|variants of products] that the shop has"
        )


def _format_unsent_counts(db: Db, resource_type: ResourceType[Any]) -> Iterator[str]:
    """Yield the number of unsent changes for each status and reason, with example SKUs."""
    unsent_changes = list(iter_unsent_changes(db, resource_type, sample_cutoff=clock.get_now()))
    omitted_counts = {
        unsent.message: unsent.omitted_count for unsent in unsent_changes if unsent.omitted_count
    }
    for status in UnsentStatus:
        groups = group_by_reason(
            ReasonItem(status, unsent.change.sku, unsent.message, unsent.group_code)
            for unsent in unsent_changes
            if unsent.status == status
        )
        for group in groups:
            group.item_count += omitted_counts.get(group.message, 0)
        groups.sort(key=lambda group: -group.item_count)
        for group in groups[:MAX_DISPLAYED_REASONS]:
            examples = ", ".join(group.example_skus)
            if len(group.example_skus) == MAX_EXAMPLE_SKUS and group.item_count > MAX_EXAMPLE_SKUS:
                examples += ", …"
            yield sanitize_line(f"{group.item_count:,} {status}: {group.message} ({examples})")
        if remaining_groups := groups[MAX_DISPLAYED_REASONS:]:
            remaining_count = sum(group.item_count for group in remaining_groups)
            reasons = format_count(len(remaining_groups), "other reason[s]")
            yield f"{remaining_count:,} more {status}, for {reasons}"

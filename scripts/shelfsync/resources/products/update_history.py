"""Records in an update's write what it replaces, and reads back the values that an update is to restore."""

from msgspec.structs import replace

from shelfsync.db.sql import Db
from shelfsync.model.product_content import FieldValue, UpdatePolicy
from shelfsync.model.products import ProductValue
from shelfsync.resources.products import content_diff, fields, shop_values
from shelfsync.resources.products.update import ContentUpdate, UpdateStep
from shelfsync.store import write_history


def build_write_values(
    update: ContentUpdate, step: UpdateStep, old_value: ProductValue, new_value: ProductValue
) -> tuple[ProductValue, ProductValue]:
    """Return `old_value` and `new_value` with the texts and shop values that `step` replaces and writes."""
    remaining_keys = content_diff.list_pending_keys(step.resulting_content, update.desired)
    keys = [key for key in update.list_pending_keys() if key not in remaining_keys]
    replaced_texts, written_texts = {}, dict(step.written_texts or {})
    replaced_values: dict[str, FieldValue] = dict(step.replaced_values or {})
    for spec in map(fields.get_field_spec, keys):
        if not spec.is_scalar:
            continue
        remote_value = update.remote.values.get(spec.key)
        replaced_texts[spec.key] = spec.format_value(remote_value)
        if not spec.are_values_equal(remote_value, spec.get_value(update.last_applied)):
            replaced_values[spec.key] = remote_value or ""
        if spec.key in update.shop_values:
            written_texts[spec.key] = spec.format_value(update.get_desired_value(spec.key))
    written_values = {key: update.shop_values[key] for key in keys if key in update.shop_values}
    return (
        replace(old_value, texts=replaced_texts or None, shop_values=replaced_values or None),
        replace(
            new_value,
            texts=written_texts or None,
            shop_values=written_values or None,
            expected_values=None,
            status=update.unarchived_status,
        ),
    )


def load_restored_values(db: Db, update: ContentUpdate, value: ProductValue) -> None:
    """Set the values that `update` restores: those that an undo put in `value`, or else from the history.

    An article that returns to its SKU gets the merchant's edits back, and a product that leaves the archive
    gets its previous status.
    """
    update.shop_values = value.shop_values or {}
    update.expected_values = value.expected_values or {}
    update.unarchived_status = value.status
    replaced_keys = [key for key in update.desired.policies if update.get_policy(key) is UpdatePolicy.REPLACE]
    if not (replaced_keys or update.last_applied.is_archived):
        return
    writes = write_history.list_product_writes(db, update.sku)
    if writes and update.last_applied.is_archived:
        update.unarchived_status = value.status or writes[-1].new.status
    if replaced_keys and not update.shop_values:
        content_writes = shop_values.load_content_writes(db, writes).values()
        edits = shop_values.find_edits_of_article(content_writes, update.desired.variant.identity)
        update.shop_values = {key: edits[key] for key in replaced_keys if key in edits}

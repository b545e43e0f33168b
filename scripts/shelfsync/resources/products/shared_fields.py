"""Chooses the value of each product field from the rows of the product's variants."""

from collections.abc import Mapping
from typing import NamedTuple

from shelfsync.core.hashing import compute_fingerprint
from shelfsync.model.product_content import FieldValue, FieldValues, ProductContent, SourceRow
from shelfsync.resources.products.fields import is_variant_field


class SharedFields(NamedTuple):
    """The product's part of a `FeedContent`."""

    fields: FieldValues
    sources: Mapping[str, SourceRow]


def resolve_shared_fields(
    fields_by_sku: Mapping[str, FieldValues], last_applied: ProductContent, primary_sku: str | None
) -> SharedFields:
    """Return the product fields that the rows in `fields_by_sku`, which are in feed order, provide.

    A field comes from the first row that has a value, and then stays with that row. If the row is removed,
    the next row becomes the source, but the field changes only when that row's own value does. A variant
    that sells out therefore changes no product field.
    """
    values: dict[str, FieldValue] = {}
    sources = dict(last_applied.sources)
    row_keys = {key for row_fields in fields_by_sku.values() for key in row_fields}
    for key in row_keys:
        if is_variant_field(key):
            continue
        last_value = last_applied.fields.get(key)
        last_source = sources.get(key, SourceRow(primary_sku or "")) if last_value else None
        candidates = {
            sku: row_fields[key] for sku, row_fields in fields_by_sku.items() if row_fields.get(key)
        }
        if not candidates:
            # Only a blank cell in the source row clears the field. The removal of that row does not.
            if last_source is None or key in fields_by_sku.get(last_source.sku, ()):
                values[key] = ""
                sources.pop(key, None)
            continue
        is_source_removed = last_source is not None and last_source.sku not in fields_by_sku
        source = _choose_source(candidates, last_source, last_value, is_source_removed=is_source_removed)
        values[key] = last_applied.fields[key] if source.inherited_at_fingerprint else candidates[source.sku]
        if source == (primary_sku, None):
            sources.pop(key, None)
        else:
            sources[key] = source
    return SharedFields(values, sources)


def _choose_source(
    candidates: Mapping[str, FieldValue],
    last_source: SourceRow | None,
    last_value: FieldValue | None,
    *,
    is_source_removed: bool,
) -> SourceRow:
    """Return the source of one field. `candidates` has the value of each row that has one, by SKU."""
    if last_source and last_source.sku in candidates:
        fingerprint = last_source.inherited_at_fingerprint
        if fingerprint and fingerprint != compute_fingerprint(candidates[last_source.sku]):
            return SourceRow(last_source.sku)
        return last_source
    sku, value = next(iter(candidates.items()))
    if is_source_removed and value != last_value:
        return SourceRow(sku, compute_fingerprint(value))
    return SourceRow(sku)

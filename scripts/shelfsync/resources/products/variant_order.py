"""Preserves the order of a product's variants, which Shopify resets when option values are reordered."""

from collections.abc import Collection, Sequence

from shelfsync.resources.products.remote_product import RemoteProduct
from shelfsync.resources.products.variant_options import remove_counter
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid


def get_custom_order(remote_product: RemoteProduct, unsorted_ids: Collection[str]) -> list[str]:
    """Return the variant ids in their current order, or [] if that is the order of the option values.

    Variants in `unsorted_ids` and values with a counter are ignored, as Shopify has appended them.
    """
    indexes_by_value = [
        {value: index for index, value in enumerate(option.value_ids_by_name)}
        for option in remote_product.options
    ]
    sort_keys = [
        [indexes[value] for indexes, value in zip(indexes_by_value, values, strict=True)]
        for variant_id, values in remote_product.option_values_by_variant_id.items()
        if variant_id not in unsorted_ids and all(remove_counter(value) == value for value in values)
    ]
    return [] if sort_keys == sorted(sort_keys) else list(remote_product.option_values_by_variant_id)


def build_position_inputs(remote_product: RemoteProduct, variant_order: Sequence[str]) -> list[JsonObject]:
    """Return the `positions` input that restores `variant_order`, or [] if the product has that order."""
    current_ids = list(remote_product.option_values_by_variant_id)
    indexes_by_id = {variant_id: index for index, variant_id in enumerate(variant_order)}
    sorted_ids = sorted(current_ids, key=lambda variant_id: indexes_by_id.get(variant_id, len(indexes_by_id)))
    if sorted_ids == current_ids:
        return []
    return [
        {"id": format_gid("ProductVariant", variant_id), "position": position}
        for position, variant_id in enumerate(sorted_ids, start=1)
    ]

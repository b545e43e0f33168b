"""Compares contents, and derives one content from another."""

from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import TypeVar

from msgspec.structs import replace

from shelfsync.model.product_content import (
    EMPTY_CONTENT,
    FeedContent,
    FieldValue,
    ProductContent,
    SkuContent,
    UpdatePolicy,
    VariantContent,
)
from shelfsync.resources.products.fields import is_variant_field

ValueT = TypeVar("ValueT")


class Command(StrEnum):
    """An operation that a difference in a content's flags calls for. Reports show the values."""

    # Archive the product, or make it active again.
    SET_ARCHIVED = "archived"
    # Rename the variant, to free its SKU.
    RETIRE_VARIANT = "retired"
    # Move the variant's option values to their positions.
    SORT_OPTION_VALUES = "unsorted"
    RESTORE_VARIANT_ORDER = "variant order"
    REMOVE_REPLACED_IMAGES = "replaced images"


# The commands that complete an earlier write.
CLEANUP_COMMANDS = frozenset(
    {Command.SORT_OPTION_VALUES, Command.RESTORE_VARIANT_ORDER, Command.REMOVE_REPLACED_IMAGES}
)


def list_changed_keys(last_applied: SkuContent, desired: SkuContent) -> list[str]:
    """Return the sorted keys of the fields whose values differ."""
    old_values, new_values = last_applied.fields, desired.fields
    if old_values == new_values:
        return []
    return sorted(key for key in {*old_values, *new_values} if old_values.get(key) != new_values.get(key))


def get_keys_to_recheck(last_applied: SkuContent, desired: SkuContent) -> set[str]:
    """Return the keys whose policy calls for a comparison with the shop even if the value is unchanged."""
    old_policies = last_applied.policies
    keys = {
        key for key, policy in old_policies.items() if policy in (UpdatePolicy.RESYNC, UpdatePolicy.RESTORE)
    }
    for key, policy in desired.policies.items():
        is_new_policy = policy not in (UpdatePolicy.NEVER, old_policies.get(key))
        if is_new_policy and (desired.get_value(key) or policy.startswith(UpdatePolicy.REPLACE)):
            keys.add(key)
    return keys


def list_pending_keys(last_applied: SkuContent, desired: SkuContent) -> list[str]:
    """Return the sorted keys of the fields that must be compared with the shop, and written if need be."""
    return sorted(get_keys_to_recheck(last_applied, desired).union(list_changed_keys(last_applied, desired)))


def list_pending_commands(last_applied: SkuContent, desired: SkuContent) -> list[Command]:
    """Return the commands that bring the flags of `last_applied` to those of `desired`."""
    commands = []
    if last_applied.is_archived != desired.is_archived:
        commands.append(Command.SET_ARCHIVED)
    if last_applied.variant.is_retired != desired.variant.is_retired:
        commands.append(Command.RETIRE_VARIANT)
    if last_applied.variant.is_unsorted != desired.variant.is_unsorted:
        commands.append(Command.SORT_OPTION_VALUES)
    if last_applied.variant.variant_order and not desired.variant.variant_order:
        commands.append(Command.RESTORE_VARIANT_ORDER)
    if last_applied.variant.has_replaced_images and not desired.variant.has_replaced_images:
        commands.append(Command.REMOVE_REPLACED_IMAGES)
    return commands


def has_pending_work(last_applied: SkuContent, desired: SkuContent) -> bool:
    """Return whether any field or command is pending."""
    return bool(list_pending_keys(last_applied, desired) or list_pending_commands(last_applied, desired))


def get_field_policy(key: str, last_applied: SkuContent, desired: SkuContent) -> UpdatePolicy | None:
    """Return the policy for this update of the field `key`. A resync counts as `ALWAYS`."""
    if last_applied.policies.get(key) == UpdatePolicy.RESTORE:
        return UpdatePolicy.RESTORE
    if policy := desired.policies.get(key):
        return UpdatePolicy(policy.split()[0])
    return UpdatePolicy.ALWAYS if last_applied.policies.get(key) == UpdatePolicy.RESYNC else None


def apply_feed_content(feed_content: FeedContent, base: SkuContent = EMPTY_CONTENT) -> SkuContent:
    """Return `base` patched with `feed_content`, without creation settings and with sorted option values."""
    settings = feed_content.settings
    product_fields, variant_fields = _split_by_scope({**base.fields, **feed_content.fields})
    product_policies, variant_policies = _split_by_scope(settings.policies)
    variant = VariantContent(
        feed_content.identity,
        variant_fields,
        variant_policies,
        settings.rules_fingerprint,
        settings.options_fingerprint,
        is_retired=base.variant.is_retired,
    )
    product = base.product
    if feed_content.sources is not None:
        product = ProductContent(
            product_fields, product_policies, settings.rules_fingerprint, feed_content.sources
        )
    elif product:
        product = replace(product, policies=product_policies, rules_fingerprint=settings.rules_fingerprint)
    return SkuContent(variant, product)


def replace_fields(content: SkuContent, values: Mapping[str, FieldValue | None]) -> SkuContent:
    """Return `content` with the given field values. A blank value removes its field."""
    product_fields, variant_fields = _split_by_scope({**content.fields, **values})
    variant = replace(content.variant, fields=variant_fields)
    if content.product is None and not product_fields:
        return SkuContent(variant)
    return SkuContent(variant, replace(content.product or ProductContent(), fields=product_fields))


def replace_policies(content: SkuContent, policies: Mapping[str, str | None]) -> SkuContent:
    """Return `content` with the given policies. None removes a field's policy."""
    product_policies, variant_policies = _split_by_scope({**content.policies, **policies})
    variant = replace(content.variant, policies=variant_policies)
    return SkuContent(variant, content.product and replace(content.product, policies=product_policies))


def replace_variant(content: SkuContent, **attributes: object) -> SkuContent:
    """Return `content` with the given attributes of its `VariantContent` replaced."""
    return SkuContent(replace(content.variant, **attributes), content.product)


def set_archived(content: SkuContent, is_archived: bool) -> SkuContent:
    """Return `content` with the given value of `ProductContent.is_archived`."""
    return SkuContent(content.variant, replace(content.product or ProductContent(), is_archived=is_archived))


def flag_fields_for_resync(last_applied: SkuContent, keys: Iterable[str]) -> SkuContent:
    """Return `last_applied` with the `RESYNC` policy on `keys`, so that the next update overwrites them."""
    return replace_policies(last_applied, dict.fromkeys(keys, UpdatePolicy.RESYNC))


def copy_applied_fields(
    last_applied: SkuContent, desired: SkuContent, keys: Collection[str], commands: Collection[Command] = ()
) -> SkuContent:
    """Return `last_applied` with the fields `keys` and the flags of `commands` as in `desired`.

    The identity is not copied: it changes only when the whole of `desired` has been applied.
    """
    content = last_applied
    if keys:
        policies = desired.policies
        content = replace_fields(content, {key: desired.get_value(key) for key in keys})
        content = replace_policies(content, {key: policies.get(key) for key in keys})
    if Command.SET_ARCHIVED in commands:
        content = set_archived(content, desired.is_archived)
    if Command.RETIRE_VARIANT in commands:
        content = replace_variant(content, is_retired=desired.variant.is_retired)
    if Command.SORT_OPTION_VALUES in commands:
        content = replace_variant(content, is_unsorted=desired.variant.is_unsorted)
    if Command.RESTORE_VARIANT_ORDER in commands:
        content = replace_variant(content, variant_order=[])
    if Command.REMOVE_REPLACED_IMAGES in commands:
        content = replace_variant(content, has_replaced_images=False)
    return content


def _split_by_scope(values: Mapping[str, ValueT | None]) -> tuple[dict[str, ValueT], dict[str, ValueT]]:
    """Return the entries of product fields and those of variant fields, both without blank values."""
    product_values: dict[str, ValueT] = {}
    variant_values: dict[str, ValueT] = {}
    for key, value in values.items():
        if value:
            (variant_values if is_variant_field(key) else product_values)[key] = value
    return product_values, variant_values

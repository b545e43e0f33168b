"""Decides whether each pending field and command of an update is written.

This module applies the update policies. Whether a manual override wins is decided in `engine/merge.py`.
"""

from collections.abc import Callable, Mapping
from typing import Any, cast

from shelfsync.engine.merge import MergeAction, merge_scalar
from shelfsync.model.product_content import UpdatePolicy
from shelfsync.resources.products import fields
from shelfsync.resources.products.content_diff import Command
from shelfsync.resources.products.field_spec import FieldKind, FieldSpec
from shelfsync.resources.products.mutation_inputs import format_retired_sku
from shelfsync.resources.products.update import ContentUpdate


def merge_field(update: ContentUpdate, key: str) -> MergeAction:
    """Return the action for the pending field `key`.

    A field of a deleted product or variant is written, so that Shopify's error reports the deletion.
    """
    spec = fields.get_field_spec(key)
    return _MERGE_FUNCTIONS[spec.kind](update, spec)


def is_command_needed(update: ContentUpdate, command: Command) -> bool:
    """Return whether the pending `command` needs a write."""
    remote = update.remote
    if command is Command.SET_ARCHIVED and remote.status is not None:
        # Any other status is the merchant's. A draft that was archived would later come back as active.
        last_status = update.get_product_status(update.last_applied)
        desired_status = update.get_product_status(update.desired)
        return merge_scalar(last_status, desired_status, remote.status) is MergeAction.WRITE
    if command is Command.RETIRE_VARIANT and remote.sku is not None:
        return (remote.sku == format_retired_sku(update.variant)) != update.desired.variant.is_retired
    return True


def _merge_scalar_field(update: ContentUpdate, spec: FieldSpec[Any]) -> MergeAction:
    if spec.key not in update.remote.values:
        return MergeAction.WRITE
    remote_value = update.remote.values[spec.key]
    is_remote_blank = spec.is_blank_value(remote_value)
    return _merge_value(update, spec, remote_value, spec.are_values_equal, is_remote_blank=is_remote_blank)


def _merge_options(update: ContentUpdate, spec: FieldSpec[Any]) -> MergeAction:
    mapper = update.remote.option_mapper
    if mapper is None:
        return MergeAction.WRITE
    desired_pairs = spec.get_value(update.desired) or []
    names = update.list_changed_option_names()
    return _merge_value(
        update,
        spec,
        update.variant,
        lambda variant, pairs: mapper.has_option_values(variant, pairs or [], desired_pairs, names),
        is_remote_blank=False,
    )


def _merge_value(
    update: ContentUpdate,
    spec: FieldSpec[Any],
    remote: object,
    is_equal: Callable[[Any, Any], bool],
    *,
    is_remote_blank: bool,
) -> MergeAction:
    """Merge a field that is replaced as a whole. `is_equal` takes `remote` and a value of the field."""
    policy = update.get_policy(spec.key)
    if _is_write_forbidden(policy, is_remote_blank=is_remote_blank):
        return MergeAction.UNCHANGED
    desired = update.get_desired_value(spec.key)
    is_forced = _is_write_forced(policy, is_remote_blank=is_remote_blank)
    last_applied = update.expected_values.get(spec.key, spec.get_value(update.last_applied))
    action = merge_scalar(last_applied, desired, remote, is_equal=is_equal, is_forced=is_forced)
    if action is MergeAction.KEEP_OVERRIDE:
        # An override ends when the merchant restores the value that it replaced.
        return merge_scalar(update.overridden_values.get(spec.key), desired, remote, is_equal=is_equal)
    return action


def _merge_set_field(update: ContentUpdate, spec: FieldSpec[Any]) -> MergeAction:
    """Apply only the policy, because the update step merges the individual members."""
    if spec.key not in update.remote.values:
        return MergeAction.WRITE
    is_remote_blank = not update.remote.values[spec.key]
    if _is_write_forbidden(update.get_policy(spec.key), is_remote_blank=is_remote_blank):
        return MergeAction.UNCHANGED
    return MergeAction.WRITE


def _merge_images(update: ContentUpdate, spec: FieldSpec[Any]) -> MergeAction:
    """Keep the images as a manual override if the shop has images, but none that shelfsync added."""
    remote = update.remote
    usable_nodes = remote.usable_media_nodes
    usable_ids = {node["id"] for node in usable_nodes}
    if remote.variant_image:
        remote_image_id, ids_by_url = remote.variant_image
        remote_image_ids = {remote_image_id} if remote_image_id else set()
        failed_ids = {node["id"] for node in remote.media_nodes} - usable_ids
        managed_ids = {*ids_by_url.values(), *failed_ids}
        is_remote_blank = not remote_image_ids and usable_ids <= set(ids_by_url.values())
        has_baseline = bool(remote_image_ids)
    else:
        remote_image_ids = usable_ids
        managed_ids = {image.media_id for image in update.managed_images if image.is_ready}
        is_remote_blank = not remote_image_ids
        has_baseline = bool(managed_ids)

    policy = update.get_policy(spec.key)
    if _is_write_forbidden(policy, is_remote_blank=is_remote_blank):
        return MergeAction.UNCHANGED
    # The desired images have no ids yet, so they never equal the remote ones.
    return merge_scalar(
        managed_ids,
        set(),
        remote_image_ids,
        is_equal=lambda remote_ids, media_ids: not remote_ids.isdisjoint(media_ids),
        is_forced=not has_baseline or _is_write_forced(policy, is_remote_blank=is_remote_blank),
    )


def _merge_tax_collections(update: ContentUpdate, spec: FieldSpec[Any]) -> MergeAction:
    """Write any membership that differs. The tax rate is never left to a manual override."""
    remote_memberships = update.remote.values.get(spec.key)
    desired_memberships = cast(dict[str, bool], update.get_desired_value(spec.key) or {})
    if isinstance(remote_memberships, Mapping) and desired_memberships.items() <= remote_memberships.items():
        return MergeAction.UNCHANGED
    return MergeAction.WRITE


def _is_write_forbidden(policy: UpdatePolicy | None, *, is_remote_blank: bool) -> bool:
    return policy is UpdatePolicy.NEVER or (policy is UpdatePolicy.IF_EMPTY and not is_remote_blank)


def _is_write_forced(policy: UpdatePolicy | None, *, is_remote_blank: bool) -> bool:
    return is_remote_blank or policy in (UpdatePolicy.ALWAYS, UpdatePolicy.REPLACE)


_MERGE_FUNCTIONS: dict[FieldKind, Callable[[ContentUpdate, FieldSpec[Any]], MergeAction]] = {
    FieldKind.PLAIN: _merge_scalar_field,
    FieldKind.METAFIELD: _merge_scalar_field,
    FieldKind.TAGS: _merge_set_field,
    FieldKind.CHANNELS: _merge_set_field,
    FieldKind.CREATION_ONLY: lambda _update, _spec: MergeAction.UNCHANGED,
    FieldKind.IMAGES: _merge_images,
    FieldKind.OPTIONS: _merge_options,
    FieldKind.TAX_COLLECTIONS: _merge_tax_collections,
}

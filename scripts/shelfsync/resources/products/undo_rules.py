"""Decides how a run's product writes are reverted, and keeps undone values out of a mark. Pure functions."""

from collections.abc import Collection, Mapping, Sequence, Set
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.model.product_content import FeedContent, FieldValue, SkuContent, UpdatePolicy
from shelfsync.model.product_identity import ProductIdentity, detect_identity_change
from shelfsync.model.undo import UndoneKey, UndoneValue
from shelfsync.resources.products import content_diff, fields
from shelfsync.resources.products.shop_values import ContentWrite


class ContentRevert(NamedTuple):
    """The inverse of the writes that one run made to one SKU."""

    # The content before the run, and the last applied one.
    original: SkuContent
    current: SkuContent
    # The fields to restore.
    keys: list[str]
    # The values that the shop had before and after the run, where they differ from the contents.
    shop_values: Mapping[str, FieldValue]
    expected_values: Mapping[str, FieldValue]
    identity: ProductIdentity
    is_archived: bool
    undone_values: list[UndoneValue]

    @property
    def is_replacement(self) -> bool:
        """Whether the run replaced the article with another."""
        return any(value.key == UndoneKey.REPLACEMENT for value in self.undone_values)

    def build_last_applied(self) -> SkuContent:
        """Return the last applied content with the `RESTORE` policy on `keys`, which makes them pending."""
        return content_diff.replace_policies(self.current, dict.fromkeys(self.keys, UpdatePolicy.RESTORE))

    def build_desired(self) -> SkuContent:
        """Return the last applied content once the revert is complete."""
        values = {key: self.original.get_value(key) for key in self.keys}
        content = content_diff.replace_fields(self.current, values)
        # A configured policy must not count as new afterwards, or it would overwrite a restored edit.
        policies = {key: _get_lasting_policy(self.original, key) for key in self.keys}
        content = content_diff.replace_policies(content, policies)
        if self.is_archived != content.is_archived:
            content = content_diff.set_archived(content, self.is_archived)
        return content_diff.replace_variant(content, identity=self.identity)


def plan_creation_revert(
    created: SkuContent, current: SkuContent, *, should_archive: bool
) -> ContentRevert | None:
    """Return the revert of a variant's creation, or None if the SKU has become another article since."""
    identity = current.variant.identity
    if detect_identity_change(created.variant.identity, identity, is_suspicious=False):
        return None
    undone_values = [UndoneValue.from_value(UndoneKey.CREATION, identity)]
    is_archived = should_archive or current.is_archived
    return ContentRevert(current, current, [], {}, {}, identity, is_archived, undone_values)


def plan_update_revert(writes: Sequence[ContentWrite], current: SkuContent) -> ContentRevert | None:
    """Return the revert of one run's `writes`, without the fields that have had another value applied since.

    Return None if the SKU has become another article since.
    """
    original, written = writes[0].old_content, writes[-1].new_content
    shop_values: dict[str, FieldValue] = {}
    expected_values: dict[str, FieldValue] = {}
    written_keys: set[str] = set()
    for write in writes:
        shop_values = {**write.old_shop_values, **shop_values}
        expected_values |= write.new_shop_values
        written_keys.update(write.list_written_keys())
    if current.product is None:
        written_keys = set(filter(fields.is_variant_field, written_keys))
    keys = sorted(key for key in written_keys if current.get_value(key) == written.get_value(key))

    identity, written_identity = current.variant.identity, written.variant.identity
    has_identifying_key = not {fields.TITLE.key, fields.BARCODE.key}.isdisjoint(keys)
    if written_identity == original.variant.identity and has_identifying_key:
        # The identity is applied last, and without a write if the remaining fields need none.
        written_identity = identity
    if detect_identity_change(written_identity, identity, is_suspicious=False):
        return None

    replacement_fingerprints = {
        policy.split()[1]
        for write in writes
        for key, policy in write.new_content.policies.items()
        if policy.startswith(UpdatePolicy.REPLACE) and policy != original.policies.get(key)
    }
    if replacement_fingerprints:
        # Whatever has been applied since describes the other article too.
        changed_keys = {*written_keys, *content_diff.list_changed_keys(original, current)}
        keys = sorted(key for key in changed_keys if current.product or fields.is_variant_field(key))
        undone_values = [UndoneValue(UndoneKey.REPLACEMENT, value) for value in replacement_fingerprints]
        identity = original.variant.identity
    else:
        undone_values = [
            UndoneValue.from_value(key, written.get_value(key))
            for key in written_keys
            if written.get_value(key) != original.get_value(key)
        ]
        if identity == written_identity != original.variant.identity:
            undone_values.append(UndoneValue.from_value(UndoneKey.IDENTITY, identity))
            identity = original.variant.identity

    is_archived = current.is_archived
    if original.is_archived != written.is_archived == is_archived and current.product:
        is_archived = original.is_archived
        undone_key = UndoneKey.CREATION if is_archived else UndoneKey.ARCHIVING
        undone_values.append(UndoneValue.from_value(undone_key, current.variant.identity))
    return ContentRevert(
        original, current, keys, shop_values, expected_values, identity, is_archived, undone_values
    )


def is_row_undone(
    undone_values: Set[UndoneValue], last_applied: SkuContent, feed_content: FeedContent
) -> bool:
    """Return whether the creation or the replacement that a row with this identity caused was undone."""
    identities = {feed_content.identity, last_applied.variant.identity.merge_newer(feed_content.identity)}
    return any(
        UndoneValue.from_value(key, identity) in undone_values
        for key in (UndoneKey.CREATION, UndoneKey.REPLACEMENT)
        for identity in identities
    )


def remove_undone_values(
    undone_values: Collection[UndoneValue], last_applied: SkuContent, feed_content: FeedContent
) -> FeedContent:
    """Return `feed_content` without the undone values, so that those fields keep their last applied ones."""
    last_identity = last_applied.variant.identity
    identity = last_identity.merge_newer(feed_content.identity)
    if identity != last_identity and UndoneValue.from_value(UndoneKey.IDENTITY, identity) in undone_values:
        feed_content = replace(feed_content, identity=last_identity)
    elif detect_identity_change(last_identity, identity, is_suspicious=False):
        # The values were wrong for the previous article only.
        return feed_content
    values = {
        key: value
        for key, value in feed_content.fields.items()
        if (value or None) == last_applied.get_value(key)
        or UndoneValue.from_value(key, value) not in undone_values
    }
    return replace(feed_content, fields=values)


def _get_lasting_policy(content: SkuContent, key: str) -> str | None:
    """Return the policy of the field `key` if it is from `[products.update]`."""
    policy = content.policies.get(key)
    return policy if policy in (UpdatePolicy.ALWAYS, UpdatePolicy.NEVER, UpdatePolicy.IF_EMPTY) else None
